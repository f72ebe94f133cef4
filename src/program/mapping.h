// Where a program's NPU layers sit on a dataflow device.
#pragma once

#include <string>
#include <vector>

#include "base/fields.h"

namespace headrace {

struct Mapping {
  std::string target;
  HEADRACE_FIELDS(target)
};

}  // namespace headrace
