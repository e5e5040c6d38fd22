mi_tool(mi-run cli_inputs diagnose)
