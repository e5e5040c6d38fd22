mi_static_library(tables PUBLIC graph PRIVATE io)
mi_vectorize(tables)
