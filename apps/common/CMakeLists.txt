include(${PROJECT_SOURCE_DIR}/third_party/cli11.cmake)
include(${PROJECT_SOURCE_DIR}/third_party/spdlog.cmake)

# What the tools share. It is static, and compiles in the little of spdlog that it uses, because
# every shared library adds to the time that a process takes to start.
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(cli STATIC ${sources})
target_include_directories(cli PUBLIC include)
target_link_libraries(cli PUBLIC driver PRIVATE CLI11::CLI11 spdlog::spdlog_header_only)
target_link_options(cli INTERFACE LINKER:--gc-sections LINKER:--as-needed)

# These run once, so what counts is how many pages they take.
set_source_files_properties(src/parse.cpp src/log.cpp PROPERTIES
  COMPILE_OPTIONS "-Os;-ffunction-sections;-fvisibility=hidden")

# The flags of the tools that read a model's inputs.
add_library(cli_inputs INTERFACE)
target_include_directories(cli_inputs INTERFACE inputs/include)
target_link_libraries(cli_inputs INTERFACE cli records)
