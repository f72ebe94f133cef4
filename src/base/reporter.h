#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace headrace {

// Where long work sends its notes, warnings and progress. This base class drops them.
// Calls come from the thread that started the work, and may throw to cancel it.
class Reporter {
 public:
  virtual ~Reporter() = default;

  virtual void report(const Diagnostic& /*diagnostic*/) {}
  // A task is over when `done` reaches `total`. One with no name shows nothing: it is only a chance to
  // cancel.
  virtual void progress(std::string_view /*task*/, int64_t /*done*/, int64_t /*total*/) {}

  void note(std::string code, std::string message, std::string help = {}) {
    report({Severity::note, std::move(code), std::move(message), {}, std::move(help)});
  }
  void warn(std::string code, std::string message, std::string help = {}) {
    report({Severity::warning, std::move(code), std::move(message), {}, std::move(help)});
  }
};

}  // namespace headrace
