# shellcheck shell=bash
# Sourced after environment.sh, and after scripts/build has installed the libraries.

require_clang() {
  require_packages clang-22 libclang-rt-22-dev llvm-22
}

# build_preset PRESET TARGET...: builds with the sanitizers of a preset, into build-PRESET/.
build_preset() {
  require_clang
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build "build-$1" --parallel "$(nproc)" --target "${@:2}"
}
