mi_test(tables tables)
