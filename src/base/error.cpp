#include "base/error.h"

#include <algorithm>
#include <utility>

namespace headrace {

std::string to_string(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

std::string to_string(const Diagnostic& diagnostic) {
  std::string text = cat(diagnostic.severity, "[", diagnostic.code, "]: ", diagnostic.message);
  for (const std::string& detail : diagnostic.details) text += cat("\n  ", detail);
  if (!diagnostic.help.empty()) text += cat("\n  help: ", diagnostic.help);
  // Messages escape the names in them. This is for any that one has missed.
  std::string safe;
  for (size_t at = 0; at <= text.size();) {
    const size_t end = std::min(text.find('\n', at), text.size());
    safe += cat(at > 0 ? "\n" : "", printable(std::string_view(text).substr(at, end - at)));
    at = end + 1;
  }
  return safe;
}

Error::Error(Diagnostic diagnostic) : diagnostic_(std::move(diagnostic)), text_(to_string(diagnostic_)) {}

Error::Error(std::string code, std::string message, std::string help)
    : Error(Diagnostic{.code = std::move(code), .message = std::move(message), .help = std::move(help)}) {}

Error Error::with_detail(std::string detail) const {
  Diagnostic extended = diagnostic_;
  extended.details.push_back(std::move(detail));
  return Error(std::move(extended));
}

}  // namespace headrace
