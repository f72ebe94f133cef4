headrace_folder(runtime OPTIMIZE USES program)
