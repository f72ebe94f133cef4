headrace_folder(passes USES lower)
