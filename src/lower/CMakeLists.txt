headrace_folder(lower USES ir runtime)
