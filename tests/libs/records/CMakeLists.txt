mi_test(records records ops)
target_include_directories(records_test PRIVATE ${PROJECT_SOURCE_DIR}/libs/records/src)
