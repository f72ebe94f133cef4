// Element-wise ops on plain tensors: integer arithmetic, comparison, selection and casts.
#include <algorithm>
#include <cstring>

#include "runtime/copy.h"
#include "runtime/steps/plain.h"

namespace headrace {
namespace {

constexpr int64_t kPlainBlock = 1024;

// Calls `combine(a, b)` on widened pairs of the two inputs, and narrows the results into the output.
template <class Wide, class Combine>
void combine_pairs(Frame& frame, Combine combine) {
  const View& out = frame.output(0);
  const int rank = out.shape.rank();
  const DType dtype = frame.input(0).dtype;
  const int64_t bytes = size_of(dtype);
  const Walk walk(out.shape, {Strided::broadcast(frame.input(0), rank),
                              Strided::broadcast(frame.input(1), rank), Strided::of(out)});
  walk.for_each_block(
      frame.workers(), kPlainBlock, 3 * kPlainBlock * 8, [&](const Block& block, std::byte* scratch) {
        auto* a = reinterpret_cast<Wide*>(scratch + kPlainBlock * 8);
        Wide* b = a + kPlainBlock;
        for (const int input : {0, 1}) {
          copy_block(
              {block.rows, block.columns, 0, {block.tiles[input], {scratch, block.columns * bytes, bytes}}},
              bytes);
          widen(dtype, scratch, input == 0 ? a : b, block.size());
        }
        for (int64_t i = 0; i < block.size(); ++i) a[i] = combine(a[i], b[i]);
        // The output is dense, so a block of it is too.
        narrow(a, out.dtype, block.tiles[2].data, block.size());
      });
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? integer_power(base, exponent & 1) : 0;
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_multiply(base, base)) {
    if (exponent % 2 == 1) result = wrapping_multiply(result, base);
  }
  return result;
}

// T is uint64_t for uint64 tensors, whose upper half would otherwise be negative.
template <class T>
int64_t integer_math(IntegerMath function, T a, T b) {
  const bool negates = std::is_signed_v<T> && b == T(-1);  // the one division that can overflow
  const auto remainder = [&] { return b == 0 || negates ? T{0} : a % b; };
  const auto shift = static_cast<uint64_t>(b);
  switch (function) {
    case IntegerMath::add: return wrapping_add(int64_t(a), int64_t(b));
    case IntegerMath::subtract: return static_cast<uint64_t>(a) - b;
    case IntegerMath::multiply: return wrapping_multiply(int64_t(a), int64_t(b));
    case IntegerMath::divide: return b == 0 ? 0 : negates ? 0 - static_cast<uint64_t>(a) : a / b;
    case IntegerMath::remainder: return remainder();
    case IntegerMath::modulo:
      return remainder() != 0 && (remainder() > 0) != (b > 0) ? remainder() + b : remainder();
    case IntegerMath::minimum: return std::min(a, b);
    case IntegerMath::maximum: return std::max(a, b);
    case IntegerMath::pow: return integer_power(a, b);
    case IntegerMath::and_: return a & b;
    case IntegerMath::or_: return a | b;
    case IntegerMath::xor_: return a ^ b;
    case IntegerMath::shift_left: return shift < 64 ? static_cast<uint64_t>(a) << shift : 0;
    case IntegerMath::shift_right: return shift < 64 ? a >> shift : a >> 63 >> 1;
  }
  return 0;
}

template <class T>
bool compare_values(Comparison comparison, T a, T b) {
  return comparison == Comparison::equal ? a == b : comparison == Comparison::less ? a < b : a <= b;
}

}  // namespace

template <>
Step make_step(const IntegerBinary& op, const Setup& setup) {
  return [function = op.function, is_unsigned = setup.input(0).dtype == DType::uint64](Frame& frame) {
    combine_pairs<int64_t>(frame, [=](int64_t a, int64_t b) {
      return is_unsigned ? integer_math<uint64_t>(function, a, b) : integer_math(function, a, b);
    });
  };
}

template <>
Step make_step(const Compare& op, const Setup& setup) {
  return [comparison = op.comparison, dtype = setup.input(0).dtype](Frame& frame) {
    visit_wide(dtype, [&]<class Wide>(Wide) {
      combine_pairs<Wide>(frame, [=](Wide a, Wide b) { return compare_values(comparison, a, b); });
    });
  };
}

template <>
Step make_step(const Where& /*op*/, const Setup& /*setup*/) {
  return [](Frame& frame) {
    const View& out = frame.output(0);
    const auto input = [&](int index) { return Strided::broadcast(frame.input(index), out.shape.rank()); };
    const Walk walk(out.shape, {input(0), input(1), input(2), Strided::of(out)});
    walk.for_each_block(frame.workers(), kPlainBlock, 0, [&](const Block& block, std::byte*) {
      visit_dtype(out.dtype, [&](auto element) {
        for (int64_t row = 0; row < block.rows; ++row) {
          for (int64_t column = 0; column < block.columns; ++column) {
            const auto at = [&](int t) {
              return block.tiles[t].data + row * block.tiles[t].pitch + column * block.tiles[t].stride;
            };
            std::memcpy(at(3), *at(0) != std::byte{0} ? at(1) : at(2), sizeof element);
          }
        }
      });
    });
  };
}

template <>
Step make_step(const Cast& /*op*/, const Setup& /*setup*/) {
  return [](Frame& frame) {
    const View& in = frame.input(0);
    const View& out = frame.output(0);
    const Walk walk(out.shape, {Strided::of(in), Strided::of(out)});
    walk.for_each_block(frame.workers(), 16 * kPlainBlock, 0, [&](const Block& block, std::byte*) {
      convert_elements(in.dtype, block.tiles[0].data, out.dtype, block.tiles[1].data, block.size());
    });
  };
}

}  // namespace headrace
