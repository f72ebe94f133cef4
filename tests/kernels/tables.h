#pragma once

#include <gmock/gmock.h>

#include <string>

#include "kernels/kernels.h"
#include "support/numbers.h"

namespace headrace::testing {

// A test of this suite runs once for each table that this CPU has.
class Table : public ::testing::TestWithParam<const Kernels*> {
 protected:
  static const Kernels& kernels() { return *GetParam(); }
  static const Kernels& scalar() { return *available_kernels().front(); }

  Numbers numbers;
};

template <class Items>
auto* bytes_of(Items& items) {
  using Byte = std::conditional_t<std::is_const_v<Items>, const std::byte, std::byte>;
  return reinterpret_cast<Byte*>(items.data());
}

}  // namespace headrace::testing
