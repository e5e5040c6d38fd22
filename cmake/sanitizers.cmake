# The build that MI_SANITIZERS asks for. It is made often and run briefly, so it favours compile time.
if(MI_SANITIZERS)
  add_compile_options(-fsanitize=${MI_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${MI_SANITIZERS})
  # Tensors share arenas, where only the checks in std::span notice a stray index.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  # Line numbers take a sixth of the time to compile. Without them a report still names functions.
  if(DEFINED ENV{MI_NO_LINE_NUMBERS})
    add_compile_options(-g0)
  endif()
endif()

function(mi_tune_for_sanitizers name)
  if(NOT MI_SANITIZERS MATCHES address)
    return()
  endif()
  if(name MATCHES "^(core|graph|kernels)$")
    # Nearly all of the running time is spent in these.
    target_compile_options(${name} PRIVATE -O1)
  endif()
  if(name STREQUAL kernels AND MI_SANITIZERS MATCHES fuzzer)
    # Their branches depend on sizes only, so tracing comparisons would just slow the fuzzers.
    target_compile_options(${name} PRIVATE -fno-sanitize-coverage=trace-cmp)
  endif()
  if(name STREQUAL kernels)
    # Optimising their unrolled tiles, once they are instrumented, takes minutes.
    file(GLOB instruction_sets src/isa/*.cpp)
    set_source_files_properties(${instruction_sets} PROPERTIES COMPILE_FLAGS -O0)
  endif()
endfunction()
