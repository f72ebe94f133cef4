#include "driver/edits/edits.h"

#include <algorithm>
#include <set>

#include "driver/edits/input_steps.h"
#include "driver/edits/output_layers.h"
#include "driver/preprocessing.h"
#include "ir/algebra.h"
#include "lower/evaluate.h"
#include "quant/kept_scales.h"
#include "runtime/preprocess.h"

namespace headrace {
namespace {

Activation activation_for(OutputActivation activation) {
  switch (activation) {
    case OutputActivation::sigmoid: return Activation::of(Math::sigmoid);
    case OutputActivation::tanh: return Activation::of(Math::tanh);
    case OutputActivation::relu: return Activation::relu();
    case OutputActivation::relu6: return Activation::of(Math::clip, 0, 6);
    case OutputActivation::exp: return Activation::of(Math::exp);
    case OutputActivation::linear: break;
  }
  return {};
}

// Where it is no image, ONNX's habit decides, unless the normalization fits only the last axis.
int input_channel_axis(const Shape& shape, std::span<const InputEdit> steps) {
  const int last = shape.rank() - 1;
  if (const std::optional<bool> channels_last = has_image_channels_last(shape)) return *channels_last ? 3 : 1;
  const auto misfits_second_axis = [&](const InputEdit& step) {
    return step.mean.size() > 1 && std::ssize(step.mean) != shape[1];
  };
  return shape.rank() < 3 || std::ranges::any_of(steps, misfits_second_axis) ? last : 1;
}

Shape with_axis_moved(const Shape& shape, int from, int to) {
  Shape moved;
  for (const int axis : order_moving_axis(shape.rank(), from, to)) moved.push_back(shape.dim(axis));
  return moved;
}

// Copies a graph, with the edits. What it adds runs on the host.
class EndEditor {
 public:
  EndEditor(const Network& network, const Archive& archive)
      : source_(network.graph()), edits_(archive.directives.edits), outputs_(network, archive.source) {
    for (const Node* node : source_.nodes()) names_.insert(node->name);
    for (const LayerAlias& alias : network.findings.aliases) names_.insert(alias.name);
  }

  Graph run() {
    check_input_names();
    for (const ActivationEdit& edit : edits_.activations) plan_activation(edit);
    for (const GraphPort& port : source_.inputs()) add_input(port);
    for (const Node* node : source_.nodes()) copy_node(*node);
    for (const GraphPort& port : source_.outputs()) results_.push_back(copy_of(port.value));
    if (edits_.detector && edits_.detector->head == Head::ssd) put_x_first(*edits_.detector);
    for (const LogitsEdit& edit : edits_.logits) add_logits(edit);
    for (size_t port = 0; port < results_.size(); ++port)
      graph_.add_output(source_.outputs()[port].name, results_[port]);
    graph_.remove_unused();
    for (const Node* node : graph_.nodes()) {
      if (node->name.empty()) name_producer(node->output(), {}, op_name(node->op));
    }
    return std::move(graph_);
  }

 private:
  // As the user wishes if that name is free, or else by the next number of its kind.
  void name_producer(ValueId value, std::string name, std::string_view kind) {
    for (int number = 1; name.empty() || !names_.insert(name).second; ++number) name = cat(kind, number);
    graph_.annotate(graph_.producer(value)->id).name = std::move(name);
  }

  void check_input_names() const {
    std::vector<std::string> names;
    for (const GraphPort& port : source_.inputs()) names.push_back(ticked(port.name));
    for (const InputEdit& edit : edits_.inputs) {
      if (edit.input.empty() || std::ranges::count(source_.inputs(), edit.input, &GraphPort::name) > 0)
        continue;
      throw Error("model-edit",
                  cat("the model has no input ", ticked(edit.input), " for the step ", edit.step),
                  cat("its inputs are ", join(names)));
    }
  }

  void add_input(const GraphPort& port) {
    const Type& type = source_.type(port.value);
    const std::vector<InputEdit> steps = steps_before(edits_, port.name);
    if (steps.empty()) {
      copies_[port.value] = graph_.add_input(port.name, type);
      return;
    }
    if (!is_float(type.dtype) || type.shape.rank() == 0) {
      throw Error("model-edit", cat("input ", ticked(port.name), " is ", type, ", so it cannot be edited"),
                  "edits need a tensor of floats; a model that takes bytes normalizes them itself");
    }
    const int last = type.shape.rank() - 1;
    const int channels = input_channel_axis(type.shape, steps);
    std::vector<Shape> shapes(steps.size() + 1, with_axis_moved(type.shape, channels, last));
    for (size_t step = steps.size(); step-- > 0;) shapes[step] = shape_before(steps[step], shapes[step + 1]);

    ValueId value = graph_.add_input(port.name, {type.dtype, with_axis_moved(shapes[0], last, channels)});
    value = graph_.move_axis(graph_.cast(value, DType::float32), channels, last);
    for (size_t step = 0; step < steps.size(); ++step) {
      value = add_input_step(graph_, steps[step], value, shapes[step + 1]);
      name_producer(value, steps[step].name,
                    steps[step].step == InputStep::normalize ? "normalization" : to_string(steps[step].step));
    }
    value = graph_.cast(value, type.dtype);
    copies_[port.value] = graph_.move_axis(value, last, channels);
    // The model's own change of layout is done already.
    const Op to_back = Transpose{order_moving_axis(last + 1, channels, last)};
    for (const NodeId user : source_.value(port.value).users) {
      if (source_.node(user).op == to_back) copies_[source_.node(user).output()] = value;
    }
  }

  void plan_activation(const ActivationEdit& edit) {
    if (is_already_quantized(source_)) {
      throw Error("model-edit",
                  "the model is already quantized, so its scales would not fit another activation",
                  "start from the float model");
    }
    for (const OutputLayer& output : outputs_.get(edit.layer, "a change of activation")) {
      const auto has_other_readers = [&](const Node* node) {
        const size_t readers = source_.value(node->output()).users.size();
        return node->output() == source_.outputs()[output.port].value
                   ? readers > 0
                   : source_.sole_user(node->output()) == nullptr;
      };
      if (has_other_readers(output.layer) || std::ranges::any_of(output.tail, has_other_readers) ||
          source_.dtype(output.layer->output()) != DType::float32) {
        throw Error("model-edit",
                    cat("the activation of ", printable(output.layer->name),
                        " cannot change: it must give floats, to one output and no other layer"),
                    "name the layers whose activations are to change");
      }
      activations_[output.layer->id] = activation_for(edit.activation);
      for (const Node* node : output.tail) {
        if (node->is<Unary>()) dropped_.insert(node->id);
      }
    }
  }

  ValueId copy_of(ValueId value) {
    if (!copies_.contains(value)) copies_[value] = graph_.add_value(source_.value(value));
    return copies_.at(value);
  }

  void copy_node(const Node& node) {
    if (dropped_.contains(node.id)) copies_[node.output()] = copy_of(node.input());
    if (copies_.contains(node.output())) return;
    Node copy = node;
    copy.position = static_cast<int>(graph_.node_count());
    for (ValueId& input : copy.inputs) input = copy_of(input);
    std::vector<Type> types;
    for (const ValueId output : node.outputs) types.push_back(source_.type(output));
    const Node& added = graph_.insert(std::move(copy), std::move(types));
    for (size_t index = 0; index < node.outputs.size(); ++index)
      copies_[node.outputs[index]] = added.outputs[index];
    if (activations_.contains(node.id)) copies_[node.output()] = activated(added, activations_.at(node.id));
  }

  ValueId activated(const Node& layer, const Activation& activation) {
    if (Activation* own = final_activation(graph_.annotate(layer.id).op, layer.inputs.size())) {
      // A scale and a shift are the layer's work, not its activation.
      *own = own->is(Math::affine) ? own->then(activation) : activation;
      return layer.output();
    }
    if (activation.empty()) return layer.output();
    const ValueId result = graph_.apply(activation, layer.output());
    graph_.annotate(graph_.producer(result)->id).device = layer.device;
    name_producer(result, {}, "activation");
    return result;
  }

  // TensorFlow's SSD gives y, x, height and width, and the decoder reads x, y, width and height.
  void put_x_first(const DetectorSettings& detector) {
    for (const DetectorLevel& level : detector.levels) {
      if (level.boxes.empty()) continue;
      const OutputLayer output = outputs_.get(level.boxes, "the detector")[0];
      ValueId& boxes = results_[output.port];
      if (graph_.rank(boxes) != 4 || !graph_.shape(boxes).is_fixed()) continue;
      const int axis = output.channels_first ? 1 : 3;
      std::vector<int64_t> channels = counting(graph_.shape(boxes)[axis]);
      for (size_t pair = 0; pair + 1 < channels.size(); pair += 2)
        std::swap(channels[pair], channels[pair + 1]);
      boxes = take(graph_, boxes, axis, channels);
    }
  }

  void add_logits(const LogitsEdit& edit) {
    for (const OutputLayer& output : outputs_.get(edit.layer, "a logits layer")) {
      ValueId value = results_[output.port];
      const int rank = graph_.rank(value);
      if (edit.axis < -rank || edit.axis >= rank) {
        throw Error("model-edit",
                    cat("a logits layer has the axis ", edit.axis, ", but ", printable(output.layer->name),
                        " gives ", graph_.shape(value)),
                    "-1 is the channels");
      }
      int axis = axis_from_front(edit.axis, rank);
      if (output.channels_first) axis = order_moving_axis(rank, 1, rank - 1)[axis];
      value = graph_.move_axis(graph_.cast(value, DType::float32), axis, rank - 1);
      value = edit.function == LogitsFunction::softmax
                  ? graph_.add(Softmax{}, {value})
                  : graph_.add_node(TopK{rank - 1}, {value, number(graph_, 1, DType::int64)})[1];
      name_producer(value, edit.name, to_string(edit.function));
      results_[output.port] = graph_.move_axis(value, rank - 1, axis);
    }
  }

  const Graph& source_;
  const ModelEdits& edits_;
  OutputLayers outputs_;
  std::map<NodeId, Activation> activations_;
  std::set<NodeId> dropped_;
  std::set<std::string> names_;
  Graph graph_;
  std::map<ValueId, ValueId> copies_;
  std::vector<ValueId> results_;  // by port
};

}  // namespace

bool edits_need_cut(const Network& network, const Archive& archive) {
  const ModelEdits& edits = archive.directives.edits;
  std::vector<std::string> names;
  for (const ActivationEdit& edit : edits.activations) names.push_back(edit.layer);
  for (const LogitsEdit& edit : edits.logits) {
    if (!edit.layer.empty()) names.push_back(edit.layer);
  }
  if (edits.detector) {
    for (const DetectorLevel& level : edits.detector->levels) names.push_back(level.boxes);
  }
  if (names.empty() || !archive.parse_options.end_nodes.empty() || network.findings.end_nodes.empty())
    return false;
  const OutputLayers outputs(network, archive.source);
  return std::ranges::any_of(names, [&](const std::string& name) {
    const std::vector<OutputLayer> found = outputs.find(name);
    const auto is_decoded = [](const OutputLayer& output) { return output.layer->device == Device::host; };
    return name.empty() ? std::ranges::any_of(found, is_decoded) : found.empty();
  });
}

void apply_edits(Network& network, const Archive& archive) {
  Graph edited = EndEditor(network, archive).run();
  network.imported.graph = std::move(edited);
}

FrameMaker frame_maker(const Network& network, const Archive& archive) {
  if (network.graph().inputs().empty()) return {};
  const GraphPort& port = network.graph().inputs()[0];
  std::vector<InputEdit> steps = steps_before(archive.directives.edits, port.name);
  // A frame with all its channels in every pixel has the same form before a resize.
  if (steps.size() > 1 && steps[0].step == InputStep::resize &&
      (steps[1].step == InputStep::yuv_to_rgb || steps[1].step == InputStep::rgbx_to_rgb))
    steps.erase(steps.begin());
  if (steps.empty() || !takes_raw_frames(steps[0].step)) return {};

  const Type& type = network.graph().type(port.value);
  const int channels = input_channel_axis(network.own_input, steps);
  const Shape frame = with_axis_moved(type.shape, channels, 3);
  Graph layout;
  const ValueId packed = layout.add_input("frame", {DType::float32, frame});
  layout.add_output("input", layout.cast(layout.move_axis(packed, 3, channels), type.dtype));
  const std::optional<Preprocessing> stated = preprocessing_in_metadata(archive.source.metadata);
  const Preprocessing how = {
      .resize_mode = archive.image_options.resize_mode.value_or(stated.value_or(Preprocessing{}).resize_mode),
      .mean = {0, 0, 0},
      .std = {1, 1, 1},
      .channels_last = true};
  return [steps, frame, layout, how](const Image& image) {
    const Tensor pixels = prepare_image(image, how, {DType::float32, image_in_frame(steps, frame)}).input;
    return evaluate(layout, {frame_of_image(steps, pixels, frame)})[0];
  };
}

std::vector<InputEdit> steps_before(const ModelEdits& edits, const std::string& input) {
  std::vector<InputEdit> steps = edits.inputs;
  std::erase_if(steps, [&](const InputEdit& edit) { return !edit.input.empty() && edit.input != input; });
  return steps;
}

}  // namespace headrace
