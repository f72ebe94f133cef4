#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

namespace headrace::testing {

// Matches a callable that throws an Error with this code and with `text` somewhere in its message.
inline auto fails_with(const std::string& code, const std::string& text) {
  return ::testing::Throws<Error>(
      ::testing::AllOf(::testing::Property(&Error::code, code),
                       ::testing::Property(&Error::what, ::testing::HasSubstr(text))));
}

}  // namespace headrace::testing
