headrace_folder(ops USES base kernels)
