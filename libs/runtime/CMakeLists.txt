mi_library(runtime PUBLIC ops PRIVATE fusion)
