#include "driver/arrays.h"

#include <algorithm>
#include <cstring>

#include "base/file.h"
#include "driver/preprocessing.h"
#include "io/npy.h"
#include "lower/evaluate.h"

namespace headrace {
namespace {

std::vector<PortType> types_of(const Function& function, const std::vector<Port>& ports) {
  std::vector<PortType> types;
  for (const Port& port : ports) types.push_back({port.name, function.type(port.value)});
  return types;
}

// The same images with their channels on the other side, and the Transpose that brings them back.
std::optional<std::pair<Shape, std::vector<int>>> other_layout(const Shape& shape) {
  if (shape.rank() != 4 || !shape.is_fixed()) return std::nullopt;
  if (has_image_channels_last(shape).value_or(false))
    return {{{shape[0], shape[3], shape[1], shape[2]}, {0, 2, 3, 1}}};
  return {{{shape[0], shape[2], shape[3], shape[1]}, {0, 3, 1, 2}}};
}

// Floats may round, but integers must neither drop a fraction nor wrap around.
bool holds_values_of(DType dtype, const Tensor& array) {
  if (is_float(dtype) || dtype == array.dtype()) return true;
  if (dtype == DType::bool_ && !is_float(array.dtype())) return true;  // a mask may be of 0 and 255
  constexpr int64_t kPartSize = 1 << 16;
  const Tensor flat = array.reshaped({array.size()});
  for (int64_t first = 0; first < flat.size(); first += kPartSize) {
    const Tensor part = flat.slice(first, std::min(kPartSize, flat.size() - first));
    if (part.cast(dtype).to_vector<double>() != part.to_vector<double>()) return false;
  }
  return true;
}

}  // namespace

std::vector<PortType> input_types(const Program& program) {
  return types_of(program.main(), program.main().inputs);
}
std::vector<PortType> output_types(const Program& program) {
  return types_of(program.main(), program.main().outputs);
}

std::vector<NamedTensor> read_arrays(const std::string& path) {
  const Bytes file = read_file(path);
  return is_npz(file) ? parse_npz(file, path) : std::vector<NamedTensor>{{"", parse_npy(file, path)}};
}

std::vector<Tensor> by_input(std::span<const PortType> inputs, std::span<const NamedTensor> arrays) {
  std::vector<std::string> expected;
  for (const PortType& input : inputs) expected.push_back(cat(ticked(input.name), " ", input.type));
  const std::string help = cat("the model takes ", expected.empty() ? "no input" : join(expected));
  std::vector<std::optional<Tensor>> matched(inputs.size());
  for (size_t index = 0; index < arrays.size(); ++index) {
    const std::string& name = arrays[index].name;
    size_t position = std::ranges::find(inputs, name, &PortType::name) - inputs.begin();
    if (position == inputs.size() && (name.empty() || name == cat("arr_", index))) position = index;
    if (position >= inputs.size())
      throw Error(
          "input-name",
          name.empty() ? "there are more arrays than inputs" : cat("the model has no input ", ticked(name)),
          help);
    if (matched[position])
      throw Error("input-name", cat("there are two arrays for input ", ticked(inputs[position].name)), help);
    matched[position] = arrays[index].tensor;
  }
  std::vector<Tensor> ordered;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::optional<Tensor>& array = matched[index];
    if (!array)
      throw Error("input-name", cat("there is no array for input ", ticked(inputs[index].name)), help);
    ordered.push_back(*array);
  }
  return ordered;
}

Tensor fit_input(const PortType& input, const Tensor& array) {
  const Shape& wanted = input.type.shape;
  Tensor fitted = array;
  if (array.shape().rank() + 1 == wanted.rank()) fitted = array.reshaped(Shape{1}.followed_by(array.shape()));
  if (wanted.rank() == 0 && array.shape() == Shape{1}) fitted = array.reshaped({});
  const bool loses_fractions = is_float(array.dtype()) && !is_float(input.type.dtype);
  if (wanted.admits(fitted.shape()) && !loses_fractions) {
    if (holds_values_of(input.type.dtype, fitted)) return fitted.cast(input.type.dtype);
    throw Error("input-shape",
                cat("input ", ticked(input.name), " takes ", input.type.dtype, ", but its array of ",
                    array.dtype(), " has numbers beyond that"),
                "check the array's range, and convert it");
  }

  const auto other = other_layout(wanted);
  throw Error(
      "input-shape", cat("input ", ticked(input.name), " must be ", input.type, ", not ", Type::of(array)),
      loses_fractions ? "convert the array to integers"
      : other && other->first == fitted.shape()
          ? cat("its channels are on the other side: transpose its axes to ", join(other->second, ","))
          : "shapes are fixed when a model is compiled; --input-shape chooses them");
}

SampleStack::SampleStack(const PortType& input, Tensor array)
    : array_(std::move(array)), shape_(input.type.shape) {
  const Shape given = array_.shape();
  if (!holds_values_of(input.type.dtype, array_)) {
    throw Error("calib-shape",
                cat("input ", ticked(input.name), " takes ", input.type.dtype,
                    ", but its calibration data has other numbers"),
                "convert the array");
  }
  if (stacks(shape_)) return;
  if (const auto other = other_layout(shape_); other && stacks(other->first)) {
    order_ = other->second;
    return;
  }
  // Grey images often come without their channel axis.
  if (const auto last = has_image_channels_last(shape_);
      last && shape_[*last ? 3 : 1] == 1 && stacks({shape_[0], shape_[*last ? 1 : 2], shape_[*last ? 2 : 3]}))
    return;
  const Shape one = shape_.rank() > 0 && shape_[0] == 1 ? shape_.slice(1, shape_.rank()) : shape_;
  throw Error("calib-shape",
              cat("input ", ticked(input.name), " is ", shape_, ", but its calibration data is ", given),
              cat("stack N samples as [N", one.rank() > 0 ? "," : "", join(one.sizes(), ","), "]"));
}

bool SampleStack::stacks(const Shape& sample) {
  const Shape& given = array_.shape();
  stored_ = sample;
  axis_ = 0;
  count_ = sample.elements() == 0 ? 1 : given.elements() / sample.elements();
  if (given.rank() > 0 && given.slice(1, given.rank()) == sample) return true;
  if (given == sample || Shape{1}.followed_by(given) == sample) return true;
  for (; given.rank() == sample.rank() && axis_ < sample.rank(); ++axis_) {
    // Images are stacked only along their batch: a grey one with more channels is a mistake.
    const bool can_stack = axis_ == 0 || (sample[axis_] == 1 && sample.rank() != 4);
    if (can_stack && given.with(axis_, sample[axis_]) == sample && given[axis_] >= sample[axis_]) return true;
  }
  return false;
}

Tensor SampleStack::sample(int64_t index) const {
  const int64_t runs = stored_.elements(0, axis_);
  const int64_t run_bytes = stored_.elements(axis_, stored_.rank()) * size_of(array_.dtype());
  const Tensor stored = Tensor::build(array_.dtype(), stored_, [&](std::byte* data) {
    for (int64_t run = 0; run < runs; ++run)
      std::memcpy(data + run * run_bytes, array_.bytes().data() + (run * count_ + index) * run_bytes,
                  run_bytes);
  });
  // Otherwise a large file would come to count as memory.
  array_.bytes().evict();
  if (order_.empty()) return stored.reshaped(shape_);
  Graph graph;
  graph.add_output("sample", graph.transpose(graph.add_input("stored", Type::of(stored)), order_));
  return evaluate(graph, {stored})[0];
}

}  // namespace headrace
