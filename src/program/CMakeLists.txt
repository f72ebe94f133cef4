headrace_folder(program OPTIMIZE USES ops)
