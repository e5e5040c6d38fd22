# One program holds every libFuzzer target; scripts/fuzz builds and runs it.
include(${PROJECT_SOURCE_DIR}/third_party/xxhash.cmake)

file(GLOB sources CONFIGURE_DEPENDS fuzzer/*.cpp)
add_executable(fuzzer ${sources})
target_include_directories(fuzzer PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(fuzzer PRIVATE driver records text)
# The sanitizer's own operator new aborts where the real one throws, which the tools handle.
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -fno-sanitize-link-c++-runtime)
foreach(module onnx_importer pnnx_importer image_codecs regex zip tokenizers chat_templates)
  if(TARGET ${module})
    add_dependencies(fuzzer ${module})
  endif()
endforeach()
