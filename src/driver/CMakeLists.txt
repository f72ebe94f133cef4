headrace_folder(driver USES formats quant allocate)
