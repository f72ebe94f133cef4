// Ops that move elements to places that other tensors name.
#include "formats/onnx/operators.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

Results import_gather(OnnxNode& n) {
  const ValueId x = n.input();
  const int axis = n.axis(x, 0);
  const ValueId indices = n.indices(1);
  const Tensor* known = n.constant(indices);
  const Dim length = n.shape(x).dim(axis);
  if (known == nullptr || !length.fixed) return n.add(Gather{axis}, {x, indices});
  std::vector<int64_t> positions = known->to_vector<int64_t>();
  for (int64_t& position : positions) {
    expect(position >= -length.size && position < length.size, "it takes position ", position, " of ",
           length.size);
    if (position < 0) position += length.size;
  }
  if (known->shape().rank() == 0)
    return squeezed(n, n.slice(x, axis, positions[0], positions[0] + 1), {axis});
  return n.add(Gather{axis}, {x, n.add_constant(Tensor::of(known->shape(), positions))});
}

Results import_gather_elements(OnnxNode& n) {
  return n.add(GatherElements{n.axis(n.input(), 0)}, {n.input(), n.indices(1)});
}

Results import_gather_nd(OnnxNode& n) {
  return n.add(GatherND{axis_from_front(n.integer("batch_dims", 0), kMaxRank)}, {n.input(), n.indices(1)});
}

Results import_scatter(OnnxNode& n) {
  const auto scattered = [&](Scattering scattering, ValueId data, ValueId updates) {
    const std::vector<ValueId> inputs = {data, n.indices(1), updates};
    return n.op() == "ScatterND" ? n.add(ScatterND{scattering}, inputs)
                                 : n.add(ScatterElements{n.axis(data, 0), scattering}, inputs);
  };
  const ValueId data = n.input(0);
  const ValueId updates = n.input(2);
  const std::string_view reduction = n.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mul") return scattered(Scattering::multiply, data, updates);
  if (reduction != "mean")
    return scattered(parse_enum<Scattering>(reduction).value_or(Scattering::replace), data, updates);

  const auto ones_like = [&](ValueId x) {
    return n.add(DynamicExpand{}, {number(n, 1, n.dtype(x)), n.add(ShapeOf{}, {x})});
  };
  const ValueId sums = scattered(Scattering::add, data, updates);
  const ValueId counts = scattered(Scattering::add, ones_like(data), ones_like(updates));
  if (is_float(n.dtype(data))) return over(n, sums, counts);
  // A mean of integers rounds down.
  return over(n, minus(n, sums, n.add(IntegerBinary{IntegerMath::modulo}, {sums, counts})), counts);
}

Results import_non_zero(OnnxNode& n) {
  return n.add(NonZero{}, {with_rank(n, n.cast(n.input(), DType::bool_), 1)});
}

Results import_compress(OnnxNode& n) {
  const ValueId x = n.has("axis") ? n.input() : regrouped(n, n.input(), {0, n.rank(n.input())});
  return n.add(Gather{n.axis(x, 0)}, {x, n.reshape(n.add(NonZero{}, {n.input(1)}), {-1})});
}

Results import_one_hot(OnnxNode& n) {
  const int64_t depth = n.known_integer(1);
  const int rank = n.rank(n.input()) + 1;
  const int axis = axis_from_front(n.integer("axis", -1), rank);
  const ValueId indices = unsqueezed(n, n.indices(0), {axis});
  const auto matches = [&](int64_t first) {
    return equal(n, indices, along_axis(n, integers(n, counting(depth, first)), axis, rank));
  };
  const ValueId hot =
      n.opset() < 11 ? matches(0) : n.add(IntegerBinary{IntegerMath::or_}, {matches(0), matches(-depth)});
  return where(n, hot, n.slice(n.input(2), 0, 1, 2), n.slice(n.input(2), 0, 0, 1));
}

Results import_reverse_sequence(OnnxNode& n) {
  const ValueId x = n.input();
  const std::vector<int64_t> sizes = fixed_sizes(n, x);
  const int time_axis = axis_from_front(n.integer("time_axis", 0), n.rank(x));
  const int batch_axis = axis_from_front(n.integer("batch_axis", 1), n.rank(x));
  const ValueId steps = along_axis(n, integers(n, counting(sizes[time_axis])), time_axis, n.rank(x));
  const ValueId last =
      minus(n, along_axis(n, n.indices(1), batch_axis, n.rank(x)), number(n, 1, DType::int64));
  const ValueId sources = where(n, at_most(n, steps, last), minus(n, last, steps), steps);
  return n.add(GatherElements{time_axis}, {x, n.add(Expand{sizes}, {sources})});
}

Results import_tensor_scatter(OnnxNode& n) {
  const ValueId cache = n.input(0);
  const std::vector<int64_t> sizes = fixed_sizes(n, n.input(1));
  const int axis = n.axis(cache, -2);
  expect(std::ssize(sizes) == n.rank(cache), "its update has the shape ", n.shape(n.input(1)));
  ValueId positions = along_axis(n, integers(n, counting(sizes[axis])), axis, n.rank(cache));
  if (n.has_input(2)) positions = plus(n, positions, along_axis(n, n.indices(2), 0, n.rank(cache)));
  if (n.choice("mode", {"linear", "circular"}) == "circular") {
    positions =
        n.add(IntegerBinary{IntegerMath::modulo}, {positions, integers(n, {fixed_sizes(n, cache)[axis]})});
  }
  return n.add(ScatterElements{axis}, {cache, n.add(Expand{sizes}, {positions}), n.input(1)});
}

const std::vector<ValueId>& sequence_input(OnnxNode& n) {
  expect(n.binding(0).is_sequence, "its input is no sequence");
  return n.binding(0).values;
}

Results import_sequence_item(OnnxNode& n) {
  const std::vector<ValueId>& items = sequence_input(n);
  return items[axis_from_front(n.known_integer(1), static_cast<int>(items.size()))];
}

Results import_sequence_insert(OnnxNode& n) {
  std::vector<ValueId> items = sequence_input(n);
  const int length = static_cast<int>(items.size());
  const int64_t position = n.has_input(2) ? n.known_integer(2) : length;
  items.insert(items.begin() + (position == length ? length : axis_from_front(position, length)), n.input(1));
  return Binding{items, true};
}

Results import_sequence_concat(OnnxNode& n) {
  const std::vector<ValueId>& items = sequence_input(n);
  expect(!items.empty(), "its sequence is empty");
  return n.flag("new_axis") ? stacked(n, items, axis_from_front(n.integer("axis"), n.rank(items[0]) + 1))
                            : n.concat(items, n.axis(items[0], 0));
}

Results import_sequence_length(OnnxNode& n) {
  return n.add_constant(Tensor::scalar<int64_t>(std::ssize(sequence_input(n))));
}

}  // namespace

std::vector<Operator> indexing_operators() {
  using enum Device;
  constexpr std::string_view kInside = "inside the graph";
  return {
      {"Compress", import_compress, host},
      {"ConcatFromSequence", import_sequence_concat, npu, kInside},
      {"Gather", import_gather, npu, "on the host if the indices depend on the data"},
      {"GatherElements", import_gather_elements, host},
      {"GatherND", import_gather_nd, host},
      {"NonZero", import_non_zero, host},
      {"OneHot", import_one_hot, host},
      {"ReverseSequence", import_reverse_sequence, host},
      {"Scatter", import_scatter, host},
      {"ScatterElements", import_scatter, host},
      {"ScatterND", import_scatter, host},
      {"SequenceAt", import_sequence_item, npu, kInside},
      {"SequenceConstruct", [](OnnxNode& n) -> Results { return Binding{n.inputs(), true}; }, npu, kInside},
      {"SequenceEmpty", [](OnnxNode&) -> Results { return Binding{{}, true}; }, npu, kInside},
      {"SequenceInsert", import_sequence_insert, npu, kInside},
      {"SequenceLength", import_sequence_length, host, kInside},
      {"TensorScatter", import_tensor_scatter, host},
  };
}

}  // namespace headrace
