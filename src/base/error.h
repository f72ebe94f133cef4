// Messages for users, and the two kinds of failure: theirs to fix, and ours.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/text.h"

namespace headrace {

enum class Severity { note, warning, error };

std::string to_string(Severity severity);

// Says what happened, where, and what to do next. `code` is stable and has an entry in docs/errors.md.
// Names from files go through `ticked` or `printable`.
struct Diagnostic {
  Severity severity = Severity::error;
  std::string code;
  std::string message;
  std::vector<std::string> details;
  std::string help;
};

// "error[code]: message", then the details and the help, indented. No final newline.
std::string to_string(const Diagnostic& diagnostic);

// Bad input or usage: something that the user can fix.
class Error : public std::exception {
 public:
  explicit Error(Diagnostic diagnostic);
  Error(std::string code, std::string message, std::string help = {});

  const std::string& code() const { return diagnostic_.code; }
  const Diagnostic& diagnostic() const { return diagnostic_; }
  const char* what() const noexcept override { return text_.c_str(); }

  // The same error with one more line of detail, for a caller that knows where it happened.
  Error with_detail(std::string detail) const;

 private:
  Diagnostic diagnostic_;
  std::string text_;
};

// A broken invariant: a bug in headrace.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// Throws InternalError unless `condition` holds. The message is built only on failure.
template <class... Parts>
void ensure(bool condition, const Parts&... message) {
  if (!condition) [[unlikely]] {
    throw InternalError(cat(message...));
  }
}

}  // namespace headrace
