mi_test(diagnose diagnose)
