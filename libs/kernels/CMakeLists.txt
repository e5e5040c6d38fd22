mi_library(kernels PUBLIC core)
mi_vectorize(kernels)
mi_unify_by_folder(kernels)

# Only these files may use wider instructions than the baseline. They come last on the link line, in
# order of width, so that of an inline function that several files emit the plainest copy is kept.
get_target_property(sources kernels SOURCES)
list(FILTER sources EXCLUDE REGEX /isa/)
set(avx2_sources src/isa/avx2.cpp src/isa/avx2_reduced.cpp src/isa/avx2_decoder.cpp)
set(avx512_sources src/isa/avx512.cpp src/isa/avx512_reduced.cpp src/isa/amx.cpp
  src/isa/avx512_decoder.cpp)
list(APPEND sources src/isa/neon.cpp src/isa/neon_reduced.cpp src/isa/neon_decoder.cpp
  ${avx2_sources} ${avx512_sources})
set_target_properties(kernels PROPERTIES SOURCES "${sources}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(${avx2_sources} PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
  set_source_files_properties(${avx512_sources} PROPERTIES
    COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mfma;-mpopcnt")
endif()
