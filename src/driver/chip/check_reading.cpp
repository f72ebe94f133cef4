#include "driver/chip/check_reading.h"

#include <algorithm>
#include <ranges>

#include "dfc/surgery/nodes.h"
#include "driver/chip/subject.h"
#include "formats/onnx/operators.h"

namespace headrace {
namespace {

constexpr Problem kOpenShape = {
    .code = "dynamic-shape",
    .title = "An input has sizes that are not fixed",
    .dfc_error = "A parse error, unless it is given `net_input_shapes`",
    .fix = "Pass --input-shape, here and to `export`",
    .source =
        "https://github.com/ktomanek/huggingface_whisper_to_hailo_conversion/blob/HEAD/notes/summary.md"};

constexpr Problem kUnreadableNode = {
    .code = "unreadable-node",
    .title = "The model has a custom op, or a node that not even headrace can read",
    .dfc_error = "\"UnsupportedOperationError\"",
    .fix =
        "Export the model with standard ops, or leave the node out with --end-node-names or "
        "--start-node-names",
    .source = "Public user reports of ops that DFC's parser lacks"};

// The usual strides and patch sizes, 14 among them, divide it.
constexpr int64_t kAssumedSize = 448;

// A recurrent state has the batch on a later axis, under the name that it has on another input's first.
bool names_batch(const SourceGraph& graph, const SourceDim& dim) {
  return !dim.symbol.empty() && std::ranges::any_of(graph.inputs, [&](const SourcePort& port) {
    return port.shape && !port.shape->empty() && port.shape->front().symbol == dim.symbol;
  });
}

// Gives each input with open sizes some, and says so.
Finding assume_open_sizes(Archive& archive) {
  Finding finding = {&kOpenShape};
  auto& given = archive.parse_options.input_shapes;
  if (given.contains("")) return finding;
  for (const SourcePort& port : archive.source.graph.inputs) {
    if (given.contains(port.name)) continue;
    if (!port.shape) {
      finding.details.push_back(cat("input ", ticked(port.name), " has no shape"));
      continue;
    }
    std::vector<int64_t> sizes;
    bool is_open = false;
    for (const SourceDim& dim : *port.shape) {
      const bool is_channels = sizes.size() == 1 && port.shape->size() == 4 && !port.shape->back().size;
      const bool is_batch = sizes.empty() || names_batch(archive.source.graph, dim);
      is_open = is_open || (!dim.size && !sizes.empty());
      sizes.push_back(dim.size.value_or(is_batch ? 1 : is_channels ? 3 : kAssumedSize));
    }
    if (!is_open) continue;
    given[port.name] = sizes;
    finding.details.push_back(cat("input ", ticked(port.name), " is ", printable(to_string(*port.shape)),
                                  ", and any other finding assumes ", Shape(sizes)));
  }
  return finding;
}

// The importer gives a line for each, which starts with its op and name.
Finding refused_nodes(const SourceGraph& graph, const Error& refusal) {
  Finding finding = {.problem = &kUnreadableNode, .details = refusal.diagnostic().details};
  for (const SourceNode& node : graph.nodes) {
    const auto is_about_it = [start = cat(qualified_op(node), " ", ticked(node.name), ": ")](
                                 const std::string& line) { return line.starts_with(start); };
    if (std::ranges::any_of(finding.details, is_about_it)) finding.onnx_nodes.push_back(node.name);
  }
  return finding;
}

std::optional<PartedModel> model_if_readable(const Archive& archive) {
  try {
    return parted_model(archive);
  } catch (const Error&) {
    return std::nullopt;
  }
}

class Detour {
 public:
  Detour(const Archive& archive, const std::vector<std::string>& refused)
      : archive_(archive), graph_(archive.source.graph), refused_(refused.begin(), refused.end()) {
    for (const SourcePort& port : graph_.inputs) data_.insert(port.name);
    for (const SourceNode& node : graph_.nodes) {
      if (refused_.contains(node.name)) lost_.insert(node.outputs.begin(), node.outputs.end());
    }
    data_ = tensors_after(graph_, data_);
    lost_ = tensors_after(graph_, lost_);
  }

  // With a Relu in the place of each refused node. That is worth the guess only if layers follow one.
  std::optional<PartedModel> through() const {
    const auto is_lost_layer = [this](const SourceNode& node) {
      return (node.op == "Conv" || node.op == "Gemm" || node.op == "MatMul") && is_lost(node);
    };
    if (std::ranges::none_of(graph_.nodes, is_lost_layer)) return std::nullopt;
    Archive bridged = archive_;
    for (SourceNode& node : bridged.source.graph.nodes) {
      if (!refused_.contains(node.name)) continue;
      const auto input =
          std::ranges::find_if(node.inputs, [this](const auto& name) { return data_.contains(name); });
      if (input == node.inputs.end() || node.outputs.size() != 1) return std::nullopt;
      node = {node.name, "Relu", {}, std::min(archive_.source.opset, kNewestOpset), {*input}, node.outputs};
    }
    return model_if_readable(bridged);
  }

  // Up to the refused nodes.
  std::optional<PartedModel> before() const {
    std::set<std::string> wanted(archive_.parse_options.end_nodes.begin(),
                                 archive_.parse_options.end_nodes.end());
    if (wanted.empty()) {
      for (const SourcePort& port : graph_.outputs) wanted.insert(port.name);
    }
    const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
    Archive front = archive_;
    std::vector<std::string>& ends = front.parse_options.end_nodes = {};
    for (const SourceNode& node : std::views::reverse(graph_.nodes)) {
      if (!is_wanted(node.name) && std::ranges::none_of(node.outputs, is_wanted)) continue;
      if (is_lost(node)) {
        for (const std::string& tensor : node.tensors_read()) wanted.insert(tensor);
      } else if (!node.outputs.empty() && data_.contains(node.outputs[0])) {
        ends.insert(ends.begin(), node.name);
      }
    }
    return ends.empty() ? std::nullopt : model_if_readable(front);
  }

 private:
  bool is_lost(const SourceNode& node) const {
    return std::ranges::any_of(node.outputs,
                               [this](const std::string& tensor) { return lost_.contains(tensor); });
  }

  const Archive& archive_;
  const SourceGraph& graph_;
  std::set<std::string> refused_;
  std::set<std::string> data_;  // the tensors that depend on an input
  std::set<std::string> lost_;  // and on a refused node
};

ReadableModel round_refused_nodes(const Archive& archive, Finding refused) {
  const Detour detour(archive, refused.onnx_nodes);
  std::optional<PartedModel> model = detour.through();
  const bool is_whole = model.has_value();
  if (!is_whole) model = detour.before();
  refused.details.emplace_back(is_whole
                                   ? "any other finding assumes that these nodes keep their input's shape"
                               : model ? "only what comes before these nodes is checked"
                                       : "nothing else can be checked");
  return {std::move(model), {std::move(refused)}};
}

bool has_unknown_op(const SourceNode& node) {
  try {
    find_operator(node);
    return false;
  } catch (const Error&) {
    return true;
  }
}

// Only an unknown op is a fault of the model's. Any other node may be refused just for the sizes that were
// assumed.
ReadableModel read_with_assumed_sizes(const Archive& archive) {
  if (std::optional<PartedModel> model = model_if_readable(archive)) return {std::move(model)};
  Finding unknown = {&kUnreadableNode};
  for (const SourceNode& node : archive.source.graph.nodes) {
    if (!has_unknown_op(node)) continue;
    unknown.onnx_nodes.push_back(node.name);
    unknown.details.push_back(
        cat(qualified_op(node), " ", ticked(node.name), ": headrace does not have this op"));
  }
  return unknown.onnx_nodes.empty() ? ReadableModel{} : round_refused_nodes(archive, std::move(unknown));
}

ReadableModel read_with_fixed_sizes(const Archive& archive) {
  try {
    return {parted_model(archive)};
  } catch (const Error& error) {
    Finding refused = refused_nodes(archive.source.graph, error);
    if (error.code() != "unsupported" || refused.onnx_nodes.empty()) throw;
    return round_refused_nodes(archive, std::move(refused));
  }
}

}  // namespace

ReadableModel readable_model(Archive archive) {
  Finding open_sizes;
  try {
    return read_with_fixed_sizes(archive);
  } catch (const Error& error) {
    open_sizes = assume_open_sizes(archive);
    if (error.code() != "input-shape" || open_sizes.details.empty()) throw;
  }
  ReadableModel readable = read_with_assumed_sizes(archive);
  if (!readable.model && readable.obstacles.empty())
    open_sizes.details.emplace_back("the model does not take those sizes, so nothing else is checked");
  readable.obstacles.insert(readable.obstacles.begin(), std::move(open_sizes));
  return readable;
}

std::vector<const Problem*> reading_problems() { return {&kOpenShape, &kUnreadableNode}; }

}  // namespace headrace
