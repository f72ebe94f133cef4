#include "formats/onnx/layer_names.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

namespace headrace {
namespace {

// Followed by a node's name, a key of the model's metadata.
constexpr std::string_view kStatedLayerKey = "layer:";

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

// "ReduceSum" gives "reduce_sum".
std::string snake_case(std::string_view op) {
  std::string text;
  for (size_t i = 0; i < op.size(); ++i) {
    const auto letter = static_cast<unsigned char>(op[i]);
    if (i > 0 && std::isupper(letter) != 0 && std::islower(static_cast<unsigned char>(op[i - 1])) != 0)
      text += '_';
    text += static_cast<char>(std::tolower(letter));
  }
  return text;
}

std::string usual_kind(const std::string& op) {
  static const std::map<std::string_view, std::string_view> kKinds = {
      {"Add", "ew_add"},
      {"Sum", "ew_add"},
      {"Sub", "ew_sub"},
      {"Mul", "ew_mult"},
      {"Div", "ew_mult"},
      {"Max", "ew_max"},
      {"Min", "ew_min"},
      {"AveragePool", "avgpool"},
      {"GlobalAveragePool", "avgpool"},
      {"MaxPool", "maxpool"},
      {"GlobalMaxPool", "maxpool"},
      {"BatchNormalization", "batch_norm"},
      {"ConvTranspose", "deconv"},
      {"GroupNormalization", "layer_normalization"},
      {"InstanceNormalization", "layer_normalization"},
      {"RMSNormalization", "layer_normalization"},
      {"IsNaN", "is_nan"},
      {"Gemm", "matmul"},
      {"MatMul", "matmul"},
      {"Split", "feature_splitter"},
      {"Upsample", "resize"}};
  const auto found = kKinds.find(op);
  return found == kKinds.end() ? snake_case(op) : std::string(found->second);
}

// A source node that computes data. It starts a layer of some kind, or has none and joins its producer's.
struct Vertex {
  int node;
  std::vector<int> inputs;
  std::vector<int> users;
  bool reads_model_input = false;
  std::string kind;
  int number = 0;
};

class Numbering {
 public:
  Numbering(const SourceModel& model, const ImportedModel& imported, const std::vector<bool>& included)
      : graph_(model.graph), metadata_(model.metadata), imported_(imported) {
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      if (included[index] && computes_data(imported, graph_.nodes[index])) add_vertex(index);
    }
    has_convolutions_ =
        std::ranges::any_of(vertices_, [this](const Vertex& vertex) { return source(vertex).op == "Conv"; });
    for (Vertex& vertex : vertices_) vertex.kind = classify(vertex);
  }

  std::vector<SourceLayer> layers() {
    const auto stated = metadata_.lower_bound(std::string(kStatedLayerKey));
    if (stated != metadata_.end() && stated->first.starts_with(kStatedLayerKey)) return stated_layers();
    number_in(breadth_first());
    number_in(by_current_names());
    const std::vector<int> order = by_current_names();
    number_in(order);
    return gather(order);
  }

 private:
  const SourceNode& source(const Vertex& vertex) const { return graph_.nodes[vertex.node]; }
  int rank(const std::string& tensor) const {
    return carries_data(imported_, tensor) ? imported_.tensors.at(tensor).type.shape.rank() : 0;
  }

  std::vector<std::string> data_inputs(const Vertex& vertex) const {
    std::vector<std::string> tensors = source(vertex).tensors_read();
    std::erase_if(tensors, [this](const std::string& tensor) { return !carries_data(imported_, tensor); });
    return tensors;
  }

  void add_vertex(int node) {
    const int id = static_cast<int>(vertices_.size());
    Vertex vertex = {node};
    for (const std::string& tensor : data_inputs(vertex)) {
      const auto producer = vertex_of_.find(tensor);
      if (producer == vertex_of_.end()) {
        vertex.reads_model_input = true;
      } else if (std::ranges::count(vertex.inputs, producer->second) == 0) {
        vertex.inputs.push_back(producer->second);
        vertices_[producer->second].users.push_back(id);
      }
    }
    for (const std::string& tensor : graph_.nodes[node].outputs) vertex_of_[tensor] = id;
    vertices_.push_back(std::move(vertex));
  }

  // The one tensor that `tensor` is an element-wise function of.
  std::string formula_input(const std::string& tensor) const {
    const auto found = formula_inputs_.find(tensor);
    return found == formula_inputs_.end() ? tensor : found->second;
  }

  // The nearest vertex before this one that starts a layer, along first inputs.
  Vertex* owner_of_input(const Vertex& vertex) {
    Vertex* owner = vertex.inputs.empty() ? nullptr : &vertices_[vertex.inputs[0]];
    while (owner != nullptr && owner->kind.empty())
      owner = owner->inputs.empty() ? nullptr : &vertices_[owner->inputs[0]];
    return owner;
  }

  std::string classify(const Vertex& vertex) {
    const SourceNode& node = source(vertex);
    const std::vector<std::string> data = data_inputs(vertex);
    if (only_changes_layout(node) || is_one_of(node.op, {"Cast", "QuantizeLinear", "DequantizeLinear"}))
      return {};
    if (data.empty()) return usual_kind(node.op);
    const Vertex* owner = owner_of_input(vertex);
    const bool follows_linear = owner != nullptr && is_one_of(owner->kind, {"conv", "dw", "deconv", "fc"});
    const bool directly = follows_linear && owner == &vertices_[vertex.inputs[0]] && owner->users.size() == 1;

    if (is_one_of(node.op,
                  {"Relu", "Sigmoid", "Tanh",  "LeakyRelu", "PRelu", "Clip",     "HardSigmoid", "HardSwish",
                   "Gelu", "Mish",    "Swish", "Elu",       "Selu",  "Softplus", "Softsign",    "Erf",
                   "Exp",  "Log",     "Sqrt",  "Pow",       "Abs",   "Neg",      "Reciprocal"})) {
      formula_inputs_[node.outputs[0]] = formula_input(data[0]);
      return follows_linear || formula_inputs_.contains(data[0]) ||
                     (owner != nullptr &&
                      is_one_of(owner->kind, {"ew_add", "batch_norm", "layer_normalization"}))
                 ? ""
                 : "activation";
    }
    if (is_one_of(node.op, {"Add", "Sub", "Mul", "Div"}))
      return classify_arithmetic(vertex, data, directly && source(*owner).op == "MatMul");
    if (node.op == "BatchNormalization" && directly) return {};
    if (node.op == "Pad" && vertex.users.size() == 1 &&
        is_one_of(source(vertices_[vertex.users[0]]).op, {"Conv", "MaxPool", "AveragePool"}))
      return {};
    if (is_one_of(node.op, {"Conv", "QLinearConv", "ConvInteger"})) return is_depthwise(node) ? "dw" : "conv";
    if (is_one_of(node.op, {"Gemm", "MatMul"}) && data == std::vector{node.inputs[0]}) {
      return rank(data[0]) > 2 || (!has_convolutions_ && leads_to_product(vertex)) ? "conv" : "fc";
    }
    return usual_kind(node.op);
  }

  std::string classify_arithmetic(const Vertex& vertex, const std::vector<std::string>& data, bool is_bias) {
    const SourceNode& node = source(vertex);
    if (is_bias && data.size() == 1 && node.op == "Add") return {};
    if (formula_input(data.front()) != formula_input(data.back()) || (data.size() > 1 && node.op != "Mul"))
      return usual_kind(node.op);
    // x times a function of x is an activation, and so are the constants inside one.
    const auto is_function = [this](int user) {
      return is_one_of(source(vertices_[user]).op, {"Erf", "Clip", "Sigmoid", "Tanh"});
    };
    const bool inside = data.size() > 1 || formula_inputs_.contains(data[0]) ||
                        std::ranges::any_of(vertex.users, is_function);
    if (inside) formula_inputs_[node.outputs[0]] = formula_input(data[0]);
    return inside ? "" : "mul_and_add";
  }

  bool is_depthwise(const SourceNode& node) const {
    const auto groups = node.attributes.find("group");
    const auto* count = groups == node.attributes.end() ? nullptr : std::get_if<int64_t>(&groups->second);
    return count != nullptr && *count > 1 && rank(node.inputs[0]) > 1 &&
           imported_.tensors.at(node.inputs[0]).type.shape[1] == *count;
  }

  bool leads_to_product(const Vertex& start) const {
    for (const Vertex* vertex = &start; !vertex->users.empty();) {
      vertex = &vertices_[vertex->users[0]];
      if (is_one_of(source(*vertex).op, {"Gemm", "MatMul"})) return true;
    }
    return false;
  }

  // A vertex is visited when it is first reached, without waiting for its other inputs.
  std::vector<int> breadth_first() const {
    std::vector<int> order;
    std::vector<bool> seen(vertices_.size());
    const auto reach = [&](std::vector<int> next) {
      std::ranges::sort(next, {},
                        [this](int id) -> const std::string& { return source(vertices_[id]).name; });
      for (const int id : next) {
        if (!seen[id]) order.push_back(id);
        seen[id] = true;
      }
    };
    std::vector<int> first;
    for (int id = 0; id < std::ssize(vertices_); ++id) {
      if (vertices_[id].reads_model_input || vertices_[id].inputs.empty()) first.push_back(id);
    }
    reach(first);
    for (size_t next = 0; next < order.size();) reach(vertices_[order[next++]].users);
    return order;
  }

  // Topological. Names compare as strings, so conv100 comes before conv99, and vertices without one come
  // first.
  std::vector<int> by_current_names() const {
    std::set<std::pair<std::string, int>> ready;
    const auto make_ready = [&](int id) {
      const Vertex& vertex = vertices_[id];
      const bool is_linear = is_one_of(vertex.kind, {"conv", "deconv", "dw", "fc"});
      ready.emplace(vertex.kind.empty() ? "" : cat(is_linear ? "b" : "", vertex.kind, vertex.number), id);
    };
    std::vector<size_t> waiting;
    for (const Vertex& vertex : vertices_) {
      if (vertex.inputs.empty()) make_ready(static_cast<int>(waiting.size()));
      waiting.push_back(vertex.inputs.size());
    }
    std::vector<int> order;
    while (!ready.empty()) {
      order.push_back(ready.extract(ready.begin()).value().second);
      for (const int user : vertices_[order.back()].users) {
        if (--waiting[user] == 0) make_ready(user);
      }
    }
    return order;
  }

  void number_in(const std::vector<int>& order) {
    std::map<std::string, int> counts;
    for (const int id : order) vertices_[id].number = ++counts[vertices_[id].kind];
  }

  std::string stated_name(int node) const {
    const auto found = metadata_.find(cat(kStatedLayerKey, graph_.nodes[node].name));
    return found == metadata_.end() ? "" : found->second;
  }

  std::vector<SourceLayer> stated_layers() {
    std::vector<int> order;
    for (Vertex& vertex : vertices_) {
      const std::string name = stated_name(vertex.node);
      const size_t digits = name.find_last_not_of("0123456789") + 1;
      vertex.kind = name.substr(0, digits);
      std::from_chars(name.data() + digits, name.data() + std::min(name.size(), digits + 9), vertex.number);
      order.push_back(static_cast<int>(order.size()));
    }
    std::vector<SourceLayer> layers = gather(order);
    for (SourceLayer& layer : layers) layer.stated_name = stated_name(layer.nodes.front());
    return layers;
  }

  std::vector<SourceLayer> gather(const std::vector<int>& order) const {
    std::vector<SourceLayer> layers;
    std::vector<std::optional<int>> layer_of(vertices_.size());
    for (const int id : order) {
      const Vertex& vertex = vertices_[id];
      if (vertex.kind.empty()) {
        if (!vertex.inputs.empty()) layer_of[id] = layer_of[vertex.inputs[0]];
        if (layer_of[id]) layers[*layer_of[id]].nodes.push_back(vertex.node);
        continue;
      }
      layer_of[id] = static_cast<int>(layers.size());
      layers.push_back({vertex.kind, vertex.number, {vertex.node}});
      for (const int input : vertex.inputs) {
        if (layer_of[input] && std::ranges::count(layers.back().inputs, *layer_of[input]) == 0)
          layers.back().inputs.push_back(*layer_of[input]);
      }
    }
    return layers;
  }

  const SourceGraph& graph_;
  const std::map<std::string, std::string>& metadata_;
  const ImportedModel& imported_;
  std::vector<Vertex> vertices_;
  std::map<std::string, int> vertex_of_;  // by tensor
  std::map<std::string, std::string> formula_inputs_;
  bool has_convolutions_ = false;
};

}  // namespace

std::vector<SourceLayer> name_layers(const SourceModel& model, const ImportedModel& imported,
                                     const std::vector<bool>& included) {
  return Numbering(model, imported, included).layers();
}

void state_layer_name(SourceModel& model, const std::string& node, const std::string& layer) {
  model.metadata[cat(kStatedLayerKey, node)] = layer;
}

}  // namespace headrace
