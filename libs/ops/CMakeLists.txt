mi_library(ops PUBLIC graph kernels)
mi_vectorize(ops)
mi_unify_by_folder(ops)
set_source_files_properties(src/nn/wide_product.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
