headrace_folder(ir USES program)
