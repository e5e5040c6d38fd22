include(${PROJECT_SOURCE_DIR}/third_party/googletest.cmake)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# Tests spend their time in the libraries, so optimising them would only slow the build.
add_compile_options(-O0)
if(MI_SANITIZERS MATCHES address)
  add_compile_options(-fno-sanitize=all)
endif()

# Assertions on statuses and tensors, for every test.
add_library(test_support STATIC support/status.cpp support/tensors.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC core GTest::gtest GTest::gtest_main)

# Runs nodes and graphs in every way that a user can.
add_library(operator_case STATIC support/operator_case.cpp)
target_link_libraries(operator_case PUBLIC test_support runtime passes format)

# tests/api builds the examples against an installation. This tells the linter how they compile.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/api/*.cpp)
add_library(api_examples OBJECT EXCLUDE_FROM_ALL ${examples})
target_link_libraries(api_examples PRIVATE driver)
set_target_properties(api_examples PROPERTIES UNITY_BUILD OFF)

add_custom_target(emulated_gpu)
if(TARGET cuda_host_form)
  add_subdirectory(cuda)
endif()

add_custom_target(unit_tests)

# mi_test(NAME targets...): the program NAME_test, from every *_test.cpp under the folder.
# It is neither built nor run if the environment's MI_SKIPPED_TESTS, a pattern, matches the name.
function(mi_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE test_support ${ARGN})
  if(name MATCHES "^($ENV{MI_SKIPPED_TESTS})$")
    set_target_properties(${name}_test PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  add_dependencies(unit_tests ${name}_test)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS libs/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# It links only in the sanitize and fuzz presets; elsewhere it is there for scripts/lint.
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
