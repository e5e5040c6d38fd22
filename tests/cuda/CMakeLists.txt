# The stand-in for a GPU: libraries with the names and symbol versions of NVIDIA's.
# scripts/on-emulated-gpu makes a program use them.
include(${PROJECT_SOURCE_DIR}/third_party/cuda.cmake)

add_library(stand_in_cudart SHARED
  blocks.cpp devices.cpp fiber.cpp graphs.cpp launches.cpp matrix.cpp memory.cpp streams.cpp)
add_library(stand_in_cublas SHARED cublas.cpp)
target_link_libraries(stand_in_cublas PRIVATE stand_in_cudart)

foreach(name cudart cublas)
  target_include_directories(stand_in_${name} SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  # Whole models run through it.
  target_compile_options(stand_in_${name} PRIVATE -O2 -ffp-contract=fast -fno-sanitize=all)
  target_link_options(stand_in_${name} PRIVATE LINKER:--default-symver LINKER:-Bsymbolic-functions)
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${CUDAToolkit_VERSION_MAJOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda)
endforeach()
target_compile_options(stand_in_cublas PRIVATE -O3)

# A test that links this has the stand-in loaded before any module asks for the real libraries.
add_library(stand_in INTERFACE)
target_link_libraries(stand_in INTERFACE cuda_host_form stand_in_cublas stand_in_cudart)
target_link_options(stand_in INTERFACE LINKER:--no-as-needed)

add_dependencies(emulated_gpu cuda_host_form stand_in_cublas)
