mi_test(io io)
add_dependencies(io_test zip)
