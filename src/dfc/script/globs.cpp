#include "dfc/script/globs.h"

#include <fnmatch.h>

#include "dfc/script/call.h"

namespace headrace {

std::vector<std::string> glob_patterns(std::string_view text) {
  std::vector<std::string> patterns = words_of(text);
  for (std::string& pattern : patterns) std::erase(pattern, ' ');
  return patterns;
}

bool has_wildcard(const std::string& pattern) { return pattern.find_first_of("*?[") != std::string::npos; }

bool glob_matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace headrace
