# Only the runtime uses it, so it is linked into that shared library.
mi_static_library(fusion PUBLIC ops)
set_target_properties(fusion PROPERTIES POSITION_INDEPENDENT_CODE ON)
mi_vectorize(fusion)
