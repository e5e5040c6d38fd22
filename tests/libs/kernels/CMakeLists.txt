mi_test(kernels kernels)
target_sources(kernels_test PRIVATE guarded_floats.cpp tested_kernels.cpp tested_reduced_kernels.cpp
  wild_operands.cpp)
# The portable instruction sets are made from the library's private templates.
target_include_directories(kernels_test PRIVATE ${PROJECT_SOURCE_DIR}/libs/kernels/src)
target_compile_options(kernels_test PRIVATE -Wno-psabi)
