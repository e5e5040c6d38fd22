# The kinds of target. Each takes every source file under its folder, so adding a file needs no
# edit here. The build tree has the shape of an installation: bin/ and lib/mini-infer/.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/mini-infer)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)

# The programs and the modules that they load.
add_custom_target(tools)

# mi_unify_by_folder(NAME): one translation unit for each folder of a large library.
function(mi_unify_by_folder name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${name} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# mi_find_libraries_in(NAME FOLDER): the same search path before and after installing. CMake would
# otherwise pad the first with empty entries, which the loader takes for the current folder.
function(mi_find_libraries_in name folder)
  set_property(TARGET ${name} PROPERTY INSTALL_RPATH ${folder} ${CMAKE_INSTALL_RPATH})
  set_property(TARGET ${name} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# A target sees its own headers, and those in include/ of the targets that it links. PUBLIC is for
# the targets that its own include/ mentions.
function(mi_compile_folder name kind)
  cmake_parse_arguments(ARG "" COMPONENT "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(${name} ${kind} ${sources})
  target_include_directories(${name} PUBLIC include PRIVATE src)
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  mi_tune_for_sanitizers(${name})
endfunction()

function(mi_shared_object name kind)
  cmake_parse_arguments(ARG "" COMPONENT "PUBLIC;PRIVATE" COMPONENT runtime ${ARGN})
  mi_compile_folder(${name} ${kind} ${ARGN})
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-Bsymbolic-functions)
  if(NOT MI_SANITIZERS)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
  mi_find_libraries_in(${name} $ORIGIN)
  install(TARGETS ${name} LIBRARY DESTINATION lib/mini-infer COMPONENT ${ARG_COMPONENT})
endfunction()

# mi_library(NAME [PUBLIC targets...] [PRIVATE targets...]): a shared library.
function(mi_library name)
  mi_shared_object(${name} SHARED ${ARGN})
  if(SKBUILD)
    # A process has one library of each name, and another Python package may have a libcore.so.
    set_target_properties(${name} PROPERTIES PREFIX libmini_infer_)
  endif()
endfunction()

# mi_static_library(NAME [PUBLIC targets...] [PRIVATE targets...]): a library that only the tools
# use. It is linked into them, because every shared library adds to the time that a process takes
# to start. The linker drops a file that nothing calls, so nothing in it may register itself.
function(mi_static_library name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  mi_compile_folder(${name} STATIC ${ARGN})
  # CMake refuses a cycle among shared libraries by itself, but among static ones only with this.
  add_dependencies(${name} ${ARG_PUBLIC} ${ARG_PRIVATE})
endfunction()

# mi_module(NAME [COMPONENT package] [PRIVATE targets...]): NAME.so, which is opened on first use.
function(mi_module name)
  mi_shared_object(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "")
  add_dependencies(tools ${name})
endfunction()

# mi_tool(NAME targets...): a program in bin/.
function(mi_tool name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(tools ${name})
  mi_find_libraries_in(${name} $ORIGIN/../lib/mini-infer)
  install(TARGETS ${name} RUNTIME DESTINATION bin COMPONENT runtime)
endfunction()

# Lets the compiler vectorise plain loops in a target that does arithmetic.
function(mi_vectorize name)
  if(NOT MI_SANITIZERS)
    target_compile_options(${name} PRIVATE
      $<$<CONFIG:Release>:$<IF:$<CXX_COMPILER_ID:GNU>,-fvect-cost-model=dynamic,-O3>>)
  endif()
endfunction()
