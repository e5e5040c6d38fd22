mi_module(pnnx_importer PRIVATE importers io)
