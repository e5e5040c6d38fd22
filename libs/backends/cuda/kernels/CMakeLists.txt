# The GPU's kernels, as a library that has two forms with one name. nvcc compiles the device form.
# The host form lies beside the stand-in of tests/cuda, and takes its place under LD_LIBRARY_PATH.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS src/*.cu)
set(folders ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/libs/kernels/include
  ${PROJECT_SOURCE_DIR}/libs/runtime/include)

function(mi_cuda_kernels name runtime)
  add_library(${name} SHARED src/layer/launch.cpp ${ARGN})
  target_include_directories(${name} PUBLIC ${folders} PRIVATE src)
  target_link_libraries(${name} PUBLIC ${runtime})
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-Bsymbolic-functions)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda_kernels)
endfunction()

if(MI_BUILD_TESTS AND MI_SANITIZERS)
  # The sanitizers cannot follow the stand-in's fibers, so the release build's library serves.
  add_library(cuda_host_form SHARED IMPORTED GLOBAL)
  set_target_properties(cuda_host_form PROPERTIES
    IMPORTED_LOCATION ${PROJECT_SOURCE_DIR}/build/tests/cuda/libcuda_kernels.so)
  target_include_directories(cuda_host_form INTERFACE ${folders})
  target_link_libraries(cuda_host_form INTERFACE stand_in_cudart)
elseif(MI_BUILD_TESTS)
  mi_cuda_kernels(cuda_host_form stand_in_cudart)
  mi_host_form(cuda_host_form ${kernels})
  set_target_properties(cuda_host_form PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda)
  mi_find_libraries_in(cuda_host_form $ORIGIN)
endif()

mi_check_nvcc(has_nvcc)
if(has_nvcc)
  mi_nvcc(objects SOURCES ${kernels} FOLDERS ${folders} ${CMAKE_CURRENT_SOURCE_DIR}/src)
  add_custom_target(cuda_device_code DEPENDS ${objects})
  mi_cuda_kernels(cuda_kernels CUDA::cudart ${objects})
  add_dependencies(cuda_kernels cuda_device_code)
  mi_find_libraries_in(cuda_kernels $ORIGIN)
  install(TARGETS cuda_kernels LIBRARY DESTINATION lib/mini-infer COMPONENT cublas)
elseif(MI_BUILD_TESTS)
  add_library(cuda_kernels ALIAS cuda_host_form)
endif()
