mi_tool(mi-bench cli_inputs bench)
