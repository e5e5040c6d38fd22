# shellcheck shell=bash
# Runs the unit tests, and each of the fuzzer's seeds once, under ASan and UBSan. Run scripts/build first.
# shellcheck source=scripts/lib/sanitizers.sh
source scripts/lib/sanitizers.sh

build_sanitized unit_tests fuzzer
scripts/fuzz 0 &
seeds=$!
# Whole programs, since starting one for each test would take longer than the tests.
printf '%s\0' build-sanitize/tests/*_test | xargs -0 -P "$(nproc)" -I{} env {} --gtest_brief=1
wait "$seeds"
