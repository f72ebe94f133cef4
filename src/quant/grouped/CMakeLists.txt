headrace_folder(grouped OPTIMIZE USES quant)
