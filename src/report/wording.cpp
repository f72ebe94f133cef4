#include "report/wording.h"

#include <algorithm>
#include <vector>

namespace headrace {

std::string_view severity_word(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

std::string first_names(std::span<const std::string> names, size_t most) {
  std::vector<std::string> shown;
  for (const std::string& name : names.first(std::min(names.size(), most))) shown.push_back(ticked(name));
  return cat(join(shown), names.size() > most ? cat(" and ", names.size() - most, " more") : "");
}

}  // namespace headrace
