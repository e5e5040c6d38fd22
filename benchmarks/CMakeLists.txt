# These are not part of the default build. scripts/compare builds and runs them.
add_executable(replay_benchmark EXCLUDE_FROM_ALL replay.cpp)
target_link_libraries(replay_benchmark PRIVATE driver records)

add_library(many_cores MODULE EXCLUDE_FROM_ALL many_cores.cpp ../libs/core/src/thread_ranges.cpp)
target_link_libraries(many_cores PRIVATE core)

set_target_properties(replay_benchmark many_cores PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
