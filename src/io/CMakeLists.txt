headrace_folder(io OPTIMIZE USES base LIBRARIES JPEG::JPEG PNG::PNG WebP::webp ZLIB::ZLIB)
