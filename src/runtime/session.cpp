#include "runtime/session.h"

#include <algorithm>

namespace headrace {
namespace {

Shape with_varying_axes(Shape shape, Dim dim) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!shape.dim(axis).fixed) shape.set(axis, dim);
  }
  return shape;
}

}  // namespace

void check_inputs(const Function& function, std::span<const View> inputs) {
  if (inputs.size() != function.inputs.size()) {
    throw Error("input-shape", cat("the model takes ", count_of(std::ssize(function.inputs), "input"),
                                   ", not ", inputs.size()));
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = function.inputs[index];
    const Type& type = function.type(port.value);
    const View& given = inputs[index];
    if (given.dtype != type.dtype || !type.shape.admits(given.shape) || !given.is_dense()) {
      throw Error("input-shape",
                  cat("input ", ticked(port.name), " must be ", type, ", not ", given.dtype, given.shape));
    }
  }
}

// One function's memory, and the frame of whichever of its layers is running. Functions do not recurse.
class Session::Invocation final : public Frame {
 public:
  Invocation(Session& session, int index)
      : session_(session),
        function_(session.program().functions[index]),
        prepared_(session.executable().prepared(index)),
        arena_(prepared_.plan.arena_bytes),
        unbounded_(function_.values.size()),
        outputs_(function_.outputs.size()) {
    for (int value = 0; value < std::ssize(function_.values); ++value) {
      const Type& type = function_.type(value);
      views_.push_back({type.dtype, type.shape, nullptr, prepared_.plan.placements[value].pitch});
    }
  }

  std::span<const View> run(std::span<const View> inputs, Observer observer) {
    accept(inputs);
    locate_values();
    for (int index = 0; index < std::ssize(function_.layers); ++index) {
      layer_ = &function_.layers[index];
      try {
        const bool sized = !prepared_.dynamic[index] || size_outputs();
        if (!sized || has_work()) prepared_.steps[index](*this);
      } catch (const Error& error) {
        throw error.with_detail(cat("while running layer ", describe(*layer_)));
      }
      if (observer) observer(index, *this);
    }
    for (size_t index = 0; index < outputs_.size(); ++index)
      outputs_[index] = views_[function_.outputs[index].value];
    return outputs_;
  }

  int input_count() const override { return static_cast<int>(layer_->inputs.size()); }
  const View& input(int index) const override { return views_[layer_->inputs[index]]; }
  const View& output(int index) const override { return views_[layer_->outputs[index]]; }
  Workers& workers() const override { return session_.workers_; }

  const View& resize_output(int index, const Shape& shape) override {
    const int value = layer_->outputs[index];
    const Type& type = function_.type(value);
    expect(type.shape.admits(shape), "an output of shape ", shape, " does not fit its type, ", type);
    View& view = views_[value];
    if (!type.shape.is_bounded()) {
      unbounded_[value].reserve(shape.elements() * size_of(type.dtype));
      view.data = unbounded_[value].data();
    }
    return view = View::dense(type.dtype, shape, view.data);
  }

  Operands operands() override {
    actual_types_.clear();
    operands_.clear();
    for (const int value : layer_->inputs) {
      actual_types_.push_back({views_[value].dtype, views_[value].shape, function_.type(value).quantization});
    }
    for (int index = 0; index < input_count(); ++index)
      operands_.push_back({&actual_types_[index], input(index).data});
    return {operands_};
  }

  std::span<const View> call(int body, std::span<const View> arguments) override {
    return session_.invocation(layer_->bodies[body]).run(arguments, {});
  }

 private:
  void accept(std::span<const View> inputs) {
    check_inputs(function_, inputs);
    for (size_t index = 0; index < inputs.size(); ++index)
      views_[function_.inputs[index].value] =
          View::dense(inputs[index].dtype, inputs[index].shape, inputs[index].data);
  }

  const std::byte* root_address(int root) const {
    const ProgramValue& value = function_.values[root];
    switch (value.storage) {
      case Storage::constant: return session_.program().constants[value.index].bytes().data();
      case Storage::state: return session_.states_[value.index].data();
      case Storage::slot: return session_.slots_[value.index].bytes().data();
      case Storage::input: return views_[root].data;
      case Storage::computed: break;
    }
    return arena_.data() + prepared_.plan.arena_offsets[root];
  }

  void locate_values() {
    for (size_t value = 0; value < views_.size(); ++value) {
      const Placement& placement = prepared_.plan.placements[value];
      views_[value].data = const_cast<std::byte*>(root_address(placement.root)) + placement.offset;
      if (const ProgramValue& held = function_.values[value]; held.storage == Storage::slot)
        views_[value] = View::of(session_.slots_[held.index]);
    }
  }

  // Types the layer again, on the tensors that it has this time. False if its step must size an output.
  bool size_outputs() {
    const std::vector<Type> types = infer(layer_->op, operands());
    bool all_sized = true;
    for (int index = 0; index < std::ssize(types); ++index) {
      if (types[index].shape.is_fixed()) resize_output(index, types[index].shape);
      all_sized = all_sized && types[index].shape.is_fixed();
    }
    return all_sized;
  }

  // Steps may count on an output that is not empty.
  bool has_work() const {
    return std::ranges::any_of(layer_->outputs,
                               [this](int value) { return views_[value].shape.elements() > 0; });
  }

  Session& session_;
  const Function& function_;
  const Executable::Prepared& prepared_;
  Buffer arena_;
  std::vector<Buffer> unbounded_;  // by value
  std::vector<View> views_;        // by value
  std::vector<View> outputs_;
  const Layer* layer_ = nullptr;
  std::vector<Type> actual_types_;
  std::vector<Operand> operands_;
};

Session::Session(std::shared_ptr<const Executable> executable, int threads)
    : executable_(std::move(executable)), workers_(threads), invocations_(program().functions.size()) {
  for (const Variable& state : program().states) states_.emplace_back(state.type.bytes());
  for (const Variable& slot : program().slots)
    slots_.push_back(Tensor::zeros(slot.type.dtype, with_varying_axes(slot.type.shape, 0)));
}

Session::~Session() = default;

Session::Invocation& Session::invocation(int function) {
  if (!invocations_[function]) invocations_[function] = std::make_unique<Invocation>(*this, function);
  return *invocations_[function];
}

std::span<const View> Session::run(std::span<const View> inputs, Observer observer, std::string_view entry) {
  return invocation(program().entry_index(entry)).run(inputs, observer);
}

std::span<const View> Session::run(std::span<const Tensor> inputs, Observer observer,
                                   std::string_view entry) {
  input_views_.clear();
  for (const Tensor& input : inputs) input_views_.push_back(View::of(input));
  return run(input_views_, observer, entry);
}

void Session::bind(std::string_view slot, Tensor weights) {
  const std::vector<Variable>& slots = program().slots;
  const auto found = std::ranges::find(slots, slot, &Variable::name);
  if (found == slots.end()) throw Error("slot", cat("the program has no weight slot ", ticked(slot)));
  if (weights.dtype() != found->type.dtype ||
      !with_varying_axes(found->type.shape, Dim::unbounded()).admits(weights.shape())) {
    throw Error("slot", cat("slot ", ticked(slot), " takes ", found->type, ", not ", Type::of(weights)));
  }
  slots_[found - slots.begin()] = std::move(weights);
}

}  // namespace headrace
