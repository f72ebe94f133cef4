#include "base/error.h"

#include <utility>

namespace headrace {

std::string to_string(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

std::string to_string(const Diagnostic& diagnostic) {
  std::string text = cat(diagnostic.severity, "[", diagnostic.code, "]: ", diagnostic.message);
  for (const std::string& detail : diagnostic.details) text += cat("\n  ", detail);
  if (!diagnostic.help.empty()) text += cat("\n  help: ", diagnostic.help);
  return text;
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
