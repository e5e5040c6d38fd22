# shellcheck shell=bash
# Cross-compiles the kernels and their tests for 64-bit Arm, and runs them under qemu.

exit_unless_x86
require_packages g++-aarch64-linux-gnu googletest qemu-user

cmake -S tests/emulated -B build-neon -G Ninja --log-level=WARNING >/dev/null
cmake --build build-neon --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
ctest --test-dir build-neon --parallel "$(nproc)" --output-on-failure
