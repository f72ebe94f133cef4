#pragma once

#include <string>
#include <string_view>

#include "target/target.h"

namespace headrace {

// Reads and validates a YAML description. `origin` is for messages. Throws Error `target-invalid`.
Target parse_target(std::string_view yaml, const std::string& origin);

}  // namespace headrace
