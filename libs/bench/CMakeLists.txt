include(${PROJECT_SOURCE_DIR}/third_party/nlohmann_json.cmake)

mi_library(bench PUBLIC driver io PRIVATE report records tables vendor nlohmann_json::nlohmann_json)

# These only lay out results, so optimising them would only slow the build.
set_source_files_properties(src/fields.cpp src/json.cpp src/plot.cpp src/table.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
