headrace_folder(allocate USES program target)
