mi_static_library(records PUBLIC io runtime tables PRIVATE importers ops)
