#include "driver/edits/output_layers.h"

#include <algorithm>

#include "driver/layer_lookup.h"
#include "lower/lower.h"

namespace headrace {
namespace {

bool only_finishes(const Graph& graph, const Node& node) {
  if (graph.producer(node.input()) == nullptr) return false;
  if (const auto* unary = node.as<Unary>())
    return node.device == Device::host && !unary->activation.is(Math::affine);
  if (node.is<Gather>()) return node.device == Device::host && node.origins.empty();  // an edit's
  return node.is<Reshape, Transpose>() || (node.is<Cast>() && is_float(graph.dtype(node.output())));
}

OutputLayer output_layer_of(const Graph& graph, int port) {
  const ValueId value = graph.outputs()[port].value;
  OutputLayer output = {port, graph.producer(value)};
  for (; output.layer != nullptr && only_finishes(graph, *output.layer);
       output.layer = graph.producer(output.layer->input()))
    output.tail.push_back(output.layer);
  if (output.layer == nullptr || graph.rank(value) < 3) return output;

  // A map of one pixel changes its layout by a Reshape.
  const Shape& own = graph.shape(output.layer->output());
  const Shape& given = graph.shape(value);
  const Op to_front = Transpose{order_moving_axis(given.rank(), given.rank() - 1, 1)};
  output.channels_first = std::ranges::count(output.tail, to_front, &Node::op) > 0 ||
                          (given[1] == own.channels() && given.channels() != own.channels());
  return output;
}

}  // namespace

OutputLayers::OutputLayers(const Network& network, const SourceModel& source)
    : graph_(network.graph()), nodes_(graph_.nodes()), program_(lower(graph_, source.node_names())) {
  program_.findings = network.findings;
  for (int port = 0; port < std::ssize(graph_.outputs()); ++port) {
    if (OutputLayer output = output_layer_of(graph_, port); output.layer != nullptr)
      outputs_.push_back(std::move(output));
  }
}

std::vector<OutputLayer> OutputLayers::find(const std::string& name) const {
  const std::vector<int> named = find_layers(program_, name);
  std::vector<OutputLayer> found;
  for (const OutputLayer& output : outputs_) {
    const auto gives_it = [&](int index) {
      return nodes_[index] == output.layer || std::ranges::count(output.tail, nodes_[index]) > 0;
    };
    if (name.empty() || graph_.outputs()[output.port].name == name || std::ranges::any_of(named, gives_it))
      found.push_back(output);
  }
  return found;
}

std::vector<OutputLayer> OutputLayers::get(const std::string& name, std::string_view purpose) const {
  std::vector<OutputLayer> found = find(name);
  if (!found.empty()) return found;
  std::vector<std::string> names;
  for (const OutputLayer& output : outputs_) names.push_back(printable(output.layer->name));
  throw Error("model-edit",
              cat(purpose, " names ", ticked(name),
                  find_layers(program_, name).empty() ? ", which is no layer of the model"
                                                      : ", which gives none of the model's outputs"),
              cat("the outputs come from ", join(names), "; --end-node-names chooses others"));
}

}  // namespace headrace
