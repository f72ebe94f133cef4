// Ops that make a tensor from attributes or from another's shape. With fixed shapes they all fold away.
#include "formats/onnx/operators.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

Results import_constant(OnnxNode& n) {
  if (n.has("value_float")) return number(n, n.number("value_float", 0));
  if (n.has("value_int")) return n.add_constant(Tensor::scalar(n.integer("value_int")));
  if (n.has("value_ints")) return integers(n, n.integers("value_ints"));
  if (n.has("value_floats"))
    return n.add_constant(Tensor::of(n.attribute<std::vector<float>>("value_floats")));
  if (n.has("value_string") || n.has("value_strings"))
    refuse("it holds strings, which headrace does not have");
  return n.add_constant(n.attribute<Tensor>(n.has("sparse_value") ? "sparse_value" : "value"));
}

Results import_constant_of_shape(OnnxNode& n) {
  const ValueId given =
      n.has("value") ? n.importer().widened(n.add_constant(n.attribute<Tensor>("value"))) : number(n, 0);
  const ValueId value = n.reshape(given, {});
  if (const auto sizes = n.if_known(0)) return n.add(Expand{sizes->to_vector<int64_t>()}, {value});
  return n.add(DynamicExpand{}, {value, n.input()});
}

Results import_shape(OnnxNode& n) {
  return n.slice(n.add(ShapeOf{}, {n.stored(0)}), 0, n.integer("start", 0), n.integer("end", kMaxRank));
}

Results import_size(OnnxNode& n) {
  return n.reshape(reduced(n, Reduction::product, n.add(ShapeOf{}, {n.stored(0)}), {0}), {});
}

Results import_range(OnnxNode& n) {
  std::vector<ValueId> bounds;
  for (int index = 0; index < 3; ++index) bounds.push_back(n.reshape(n.constant_if_known(index), {}));
  return n.add(Range{}, bounds);
}

// column - row, for the last two axes of `matrices`.
ValueId diagonal_numbers(OnnxNode& n, ValueId matrices) {
  const std::vector<int64_t> sizes = fixed_sizes(n, matrices);
  expect(sizes.size() >= 2, "it needs a matrix, not ", n.shape(matrices));
  return minus(n, integers(n, counting(sizes.back())),
               unsqueezed(n, integers(n, counting(sizes[sizes.size() - 2])), {1}));
}

Results import_eye_like(OnnxNode& n) {
  const DType dtype = n.has("dtype") ? n.data_type("dtype") : n.dtype(n.input());
  return n.cast(equal(n, diagonal_numbers(n, n.stored(0)), n.add_constant(Tensor::scalar(n.integer("k", 0)))),
                dtype);
}

Results import_triangle(OnnxNode& n) {
  const ValueId x = n.input();
  const ValueId diagonals = diagonal_numbers(n, x);
  const ValueId k = n.has_input(1) ? n.reshape(n.indices(1), {}) : number(n, 0, DType::int64);
  return where(n, n.flag("upper", true) ? at_most(n, k, diagonals) : at_most(n, diagonals, k), x,
               number(n, 0, n.dtype(x)));
}

}  // namespace

std::vector<Operator> constant_operators() {
  using enum Device;
  return {
      {"Constant", import_constant, host},
      {"ConstantOfShape", import_constant_of_shape, host, "the shape may depend on the data"},
      {"EyeLike", import_eye_like, host},
      {"Range", import_range, host, "the bounds may depend on the data"},
      {"Shape", import_shape, host},
      {"Size", import_size, host},
      {"Trilu", import_triangle, host},
  };
}

}  // namespace headrace
