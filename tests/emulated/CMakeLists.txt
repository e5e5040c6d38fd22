# A cross build, for 64-bit Arm, of core, the kernels and the kernels' tests. It needs no library
# for the target: fmt is used header-only, and GoogleTest is built from its sources.
cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
project(mini-infer-neon VERSION 0 LANGUAGES CXX)

# The libraries' own CMake files expect the root of the repository here.
cmake_path(SET PROJECT_SOURCE_DIR NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(MI_WARNINGS_AS_ERRORS $ENV{MI_WARNINGS_AS_ERRORS})
include(${PROJECT_SOURCE_DIR}/cmake/compiler.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/sanitizers.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/targets.cmake)

# Debian's cross compiler searches /usr/include after the target's own headers.
add_library(fmt::fmt INTERFACE IMPORTED)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
add_subdirectory(${PROJECT_SOURCE_DIR}/libs/core core)
add_subdirectory(${PROJECT_SOURCE_DIR}/libs/kernels kernels)

set(googletest /usr/src/googletest/googletest)
add_library(test_support STATIC ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc
  ../support/status.cpp ../support/tensors.cpp)
target_include_directories(test_support SYSTEM PRIVATE ${googletest})
target_include_directories(test_support PUBLIC ..)
target_compile_options(test_support PUBLIC -O0)
target_link_libraries(test_support PUBLIC core)

enable_testing()

function(mi_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE test_support ${ARGN})
  foreach(shard RANGE 3)
    # The portable instruction sets are the same everywhere, and slow to emulate.
    add_test(NAME ${name}_${shard} COMMAND ${name}_test --gtest_filter=-*portable*)
    set_tests_properties(${name}_${shard} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=4;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

add_subdirectory(../libs/kernels kernel_tests)
