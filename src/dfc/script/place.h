// Places in a text that a user wrote, and messages that point at them.
#pragma once

#include "base/reporter.h"
#include "base/typed_character.h"

namespace headrace {

// Its views must outlive it.
struct TextPlace {
  std::string_view file;
  std::string_view text;
  size_t offset = 0;
  size_t length = 1;

  // "model.alls:3:17". Columns count characters.
  std::string position() const;
  // The same message, with the position, the line, and carets under the place.
  Diagnostic locate(Diagnostic diagnostic) const;
  Error error(std::string code, std::string message, std::string help = {}) const;
};

// Passes messages on, located.
class PlacedReporter final : public Reporter {
 public:
  PlacedReporter(const TextPlace& place, Reporter& reporter) : place_(place), reporter_(reporter) {}
  void report(const Diagnostic& diagnostic) override { reporter_.report(place_.locate(diagnostic)); }

 private:
  TextPlace place_;
  Reporter& reporter_;
};

// "did you mean `x`?", or nothing if no candidate is near.
std::string suggestion(std::string_view wanted, std::span<const std::string> candidates);

}  // namespace headrace
