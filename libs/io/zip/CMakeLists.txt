include(${PROJECT_SOURCE_DIR}/third_party/libzip.cmake)

mi_module(zip PRIVATE io PkgConfig::libzip)
