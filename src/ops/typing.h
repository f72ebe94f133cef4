// What every op's typing rule is written with.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/type.h"

namespace headrace {

// What an op does with its numbers, which decides how it is quantized.
enum class Role {
  arithmetic,  // takes and gives float or quantized tensors, in any mix
  movement,    // copies elements, so its output has the type and scales of its data
  host,        // takes plain tensors only
};

// An op is a struct of attributes. Its `infer` checks the inputs and gives the outputs' real types, and is
// the only typing rule: the IR, the program validator and tensors sized at run time all use it.
#define HEADRACE_OP(op_name, op_role, ...)           \
  static constexpr std::string_view kName = op_name; \
  static constexpr Role kRole = Role::op_role;       \
  std::vector<Type> infer(const Operands& in) const; \
  HEADRACE_FIELDS(__VA_ARGS__)

struct Operand {
  const Type* type;
  const std::byte* data = nullptr;  // dense, if the values are known
};

class Operands {
 public:
  Operands(std::span<const Operand> operands) : operands_(operands) {}

  int count() const { return static_cast<int>(operands_.size()); }
  const Type& type(int index) const { return *operands_[index].type; }
  const Shape& shape(int index) const { return type(index).shape; }
  DType dtype(int index) const { return type(index).real_dtype(); }

  // An empty operand always is, though it may have no address.
  bool is_known(int index) const;
  // The values of a known operand.
  template <class T>
  std::vector<T> values(int index) const {
    std::vector<T> converted(shape(index).elements());
    convert_elements(type(index).dtype, operands_[index].data, kDTypeOf<T>, converted.data(),
                     std::ssize(converted));
    return converted;
  }

  // Each throws Error `shape` unless it holds.
  void expect_count(int least, int most) const;
  void expect_count(int exactly) const { expect_count(exactly, exactly); }
  void expect_dtype(int index, DType dtype) const;
  void expect_floats() const;
  void expect_rank(int index, int rank) const;
  void expect_axis(int index, int64_t axis) const;
  // An axis that is not fixed passes for now, and is checked again at run time.
  void expect_shape(int index, const Shape& shape) const;
  void expect_scalar(int index, DType dtype) const;

 private:
  std::span<const Operand> operands_;
};

// Throws Error `shape` unless `condition` holds.
template <class... Parts>
void expect(bool condition, const Parts&... message) {
  if (!condition) [[unlikely]] {
    throw Error("shape", cat(message...));
  }
}

// False only if the two can never be equal.
inline bool may_equal(Dim a, Dim b) { return a.fixed ? b.admits(a.size) : !b.fixed || a.admits(b.size); }

// NumPy's rule.
Shape broadcast(const Shape& a, const Shape& b);

// The number of elements in axes [first, last), as a dimension.
Dim merged_dim(const Shape& shape, int first, int last);

}  // namespace headrace
