# mi/mini_infer.h includes headers of all four.
mi_library(driver PUBLIC format importers passes runtime PRIVATE ${CMAKE_DL_LIBS})
