mi_static_library(diagnose PUBLIC driver io records runtime PRIVATE format ops passes)
