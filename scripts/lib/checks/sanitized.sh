# shellcheck shell=bash
# Runs the unit tests, and each of the fuzzer's seeds once, under ASan and UBSan.

scripts/build tools emulated_gpu
build_preset sanitize unit_tests fuzzer
scripts/fuzz 0 &
seeds=$!
# A share of each program for each core, since starting one for each test would take longer than the tests.
for program in build-sanitize/tests/*_test; do
  [[ ! $program =~ /(${MI_SKIPPED_TESTS:-})_test$ ]] || continue
  for ((shard = 0; shard < $(nproc); ++shard)); do
    echo "GTEST_SHARD_INDEX=$shard $program --gtest_brief=1"
  done
done | GTEST_TOTAL_SHARDS=$(nproc) xargs -P "$(nproc)" -L 1 env
wait "$seeds"
