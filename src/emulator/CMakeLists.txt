headrace_folder(emulator OPTIMIZE USES runtime allocate)
