# The two ways to compile a .cu file. CMake's own CUDA language knows C++20 only from 3.25.2 on, and
# cannot compile one file in both ways.
include_guard(GLOBAL)

option(MI_WITH_NVCC "Compile the kernels for real GPUs, and not only for the tests' stand-in" ON)
set(MI_CUDA_TARGETS "sm_90a;sm_80;compute_80;compute_75" CACHE STRING
  "Machine code (sm_) and PTX (compute_) to build. The environment's variable comes first.")

macro(mi_take_cuda_targets_from_environment)
  if(DEFINED ENV{MI_CUDA_TARGETS})
    set(MI_CUDA_TARGETS "$ENV{MI_CUDA_TARGETS}")
  endif()
endmacro()

# mi_check_nvcc(RESULT): whether there is to be code for real GPUs. Each release of nvcc refuses
# host compilers that are newer than itself, and its headers clash with those of a newer C library.
# Neither must stop the rest of the build.
function(mi_check_nvcc result)
  set(${result} OFF PARENT_SCOPE)
  mi_take_cuda_targets_from_environment()
  if(NOT MI_WITH_NVCC OR NOT MI_CUDA_TARGETS OR MI_SANITIZERS OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  execute_process(
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 -include span
      -ptx -x cu /dev/null -o ${CMAKE_CURRENT_BINARY_DIR}/nvcc_check.ptx
    RESULT_VARIABLE failure ERROR_VARIABLE complaint OUTPUT_QUIET)
  if(failure)
    message(WARNING "nvcc does not work with ${CMAKE_CXX_COMPILER} or with this C library, so the "
      "cuda and cublas backends will not run on a real GPU. Install a newer CUDA toolkit, or set "
      "CXX to a compiler that this one takes.\n${complaint}")
  else()
    set(${result} ON PARENT_SCOPE)
  endif()
endfunction()

# mi_nvcc(RESULT SOURCES files... FOLDERS of headers...): sets RESULT to the objects. A kernel that
# spills registers draws a warning.
function(mi_nvcc result)
  cmake_parse_arguments(ARG "" "" "SOURCES;FOLDERS" ${ARGN})
  mi_take_cuda_targets_from_environment()
  if(sm_90a IN_LIST MI_CUDA_TARGETS)
    set(definitions -DMI_BUILDS_FOR_HOPPER)
  endif()
  list(TRANSFORM MI_CUDA_TARGETS REPLACE "^([a-z]+)_(.+)$" "-gencode=arch=compute_\\2,code=\\1_\\2")
  list(TRANSFORM ARG_FOLDERS PREPEND -I)
  set(flags -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 -O2 --expt-relaxed-constexpr -Xcompiler=-fPIC
    -Xptxas=--warn-on-spills -Xfatbin=-compress-all ${MI_CUDA_TARGETS} ${ARG_FOLDERS}
    ${definitions})
  if(MI_WARNINGS_AS_ERRORS)
    list(APPEND flags --Werror=all-warnings)
  endif()
  foreach(source IN LISTS ARG_SOURCES)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE name)
    string(REPLACE / _ name ${name})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} ${flags}
        -MD -MF ${object}.d -c ${source} -o ${object}
      WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMENT "Compiling ${name} with nvcc" VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  set(${result} ${objects} PARENT_SCOPE)
endfunction()

# mi_host_form(TARGET files...): adds them as C++ that runs on the stand-in. Kernels read memory as
# vectors, whatever type it was written as.
function(mi_host_form name)
  target_sources(${name} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE -O2 -fno-strict-aliasing)
endfunction()
