# Not part of the default build; scripts/compare graphs builds and runs it.
add_executable(replay_benchmark EXCLUDE_FROM_ALL replay.cpp)
target_link_libraries(replay_benchmark PRIVATE driver records)
set_target_properties(replay_benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
