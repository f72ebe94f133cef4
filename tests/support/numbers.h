#pragma once

#include <cstdint>
#include <vector>

namespace headrace::testing {

// Test data that is the same on every run and with every standard library.
class Numbers {
 public:
  explicit Numbers(uint64_t seed = 1) : state_(seed) {}

  // Both ends are included.
  int64_t integer(int64_t least, int64_t most) { return least + next() % (most - least + 1); }
  float real(float least = -1, float most = 1) {
    return least + (most - least) * (static_cast<float>(next() >> 8U) * 0x1p-24F);
  }

  template <class T>
  std::vector<T> integers(int64_t count, int64_t least, int64_t most) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(integer(least, most));
    return values;
  }
  std::vector<float> reals(int64_t count, float least = -1, float most = 1) {
    std::vector<float> values(count);
    for (float& value : values) value = real(least, most);
    return values;
  }

 private:
  // A linear congruential generator, of which only the good upper half is used.
  uint32_t next() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return state_ >> 32U;
  }

  uint64_t state_;
};

}  // namespace headrace::testing
