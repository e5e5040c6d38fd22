mi_tool(mi-import cli_inputs diagnose)
