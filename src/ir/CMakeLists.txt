headrace_folder(ir USES program LIBRARIES fmt::fmt)
