// The checksums of a HEF's header versions, each as the bytes that the header has.
#pragma once

#include <string>
#include <string_view>

namespace headrace {

std::string md5_digest(std::string_view bytes);
std::string crc32_digest(std::string_view bytes);
std::string xxh3_digest(std::string_view bytes);

}  // namespace headrace
