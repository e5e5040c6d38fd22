include(${PROJECT_SOURCE_DIR}/third_party/flatbuffers.cmake)
include(${PROJECT_SOURCE_DIR}/third_party/xxhash.cmake)

mi_library(format PUBLIC graph)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/graph_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/graph.fbs
  DEPENDS graph.fbs)
target_sources(format PRIVATE ${generated}/graph_generated.h)
target_include_directories(format SYSTEM PRIVATE
  ${generated} ${FLATBUFFERS_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(src/checksum_avx2.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx2;-O3" SKIP_PRECOMPILE_HEADERS ON)
endif()
