# shellcheck shell=bash
# Runs the unit tests, and each of the fuzzer's seeds once, under ASan and UBSan. Run scripts/build first.
# With "no-kernels", it leaves out the kernels' own tests, which take most of the time.
# shellcheck source=scripts/lib/sanitizers.sh
source scripts/lib/sanitizers.sh

build_sanitized unit_tests fuzzer
scripts/fuzz 0 &
seeds=$!
# A share of each program for each core, since starting one for each test would take longer than the tests.
for program in build-sanitize/tests/*_test; do
  [[ ${1:-} != no-kernels || $program != */kernels_test ]] || continue
  for ((shard = 0; shard < $(nproc); ++shard)); do
    echo "GTEST_SHARD_INDEX=$shard $program --gtest_brief=1"
  done
done | GTEST_TOTAL_SHARDS=$(nproc) xargs -P "$(nproc)" -L 1 env
wait "$seeds"
