headrace_folder(base OPTIMIZE LIBRARIES Threads::Threads)
