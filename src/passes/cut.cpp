#include "passes/cut.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "passes/rewrite.h"

namespace headrace {
namespace {

using NodeSet = IdMap<NodeId, bool>;

// One output whose weights rise evenly takes the mean of a distribution over bins. Nobody trained that.
bool is_expectation(const Tensor& weights) {
  if (weights.shape()[0] != 1 || weights.size() < 4) return false;
  const std::vector<float> values = weights.to_vector<float>();
  const float step = (values.back() - values.front()) / static_cast<float>(values.size() - 1);
  // The slack is for weights that have been through 8 bits.
  const float slack = step / 100 + std::fabs(values.back()) / 100;
  return step > 0 && std::ranges::adjacent_find(values, [&](float a, float b) {
                       return b <= a || std::fabs(b - a - step) > slack;
                     }) == values.end();
}

const Node* behind_moves(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->is<Reshape, Transpose>() ? behind_moves(graph, node->input()) : node;
}

bool is_trained(const Graph& graph, const Node& node) {
  for (const std::shared_ptr<const Graph>& body : node.bodies) {
    if (std::ranges::any_of(body->nodes(), [&](const Node* inner) { return is_trained(*body, *inner); }))
      return true;
  }
  if (node.is<Conv, Dense>()) {
    const Tensor* weights = graph.constant(node.input(kWeights));
    return weights != nullptr && !is_expectation(*weights);
  }
  const auto is_attention = [&](size_t side) {
    const Node* weights = behind_moves(graph, node.input(side));
    return weights != nullptr && weights->is<Softmax>() && graph.constant(node.input(1 - side)) == nullptr;
  };
  return node.is<LayerNorm, GroupNorm, Recurrent>() ||
         (node.is<MatMul>() && (is_attention(0) || is_attention(1)));
}

// A sigmoid or an exponential that gates nothing turns a logit into a score or a size.
bool is_squashing(const Node& node) {
  if (!node.is<Unary>()) return node.is<Softmax>();
  const std::vector<Term>& terms = node.as<Unary>()->activation.terms;
  const auto first =
      std::ranges::find_if(terms, [](const Term& term) { return term.function != Math::affine; });
  const auto gates = [](const Term& term) { return takes_two(term.function) && term.a != term.b; };
  return first != terms.end() && (first->function == Math::sigmoid || first->function == Math::exp) &&
         std::ranges::none_of(terms, gates);
}

class CutSearch {
 public:
  explicit CutSearch(const Graph& graph) : graph_(graph), nodes_(graph.nodes()), before_(graph) {}

  NodeSet run() {
    for (const Node* node : nodes_) before_[node->id] = is_trained(graph_, *node);
    // With nothing trained there is nothing to decode.
    if (std::ranges::none_of(nodes_, [this](const Node* node) { return before_[node->id]; }))
      return NodeSet(graph_, true);
    include_ancestors();
    include_same_origins();
    for (const std::vector<const Node*>& tail : tails()) {
      if (std::ranges::any_of(tail, [&](const Node* node) { return is_decoding(*node, tail); })) {
        include_finishing(tail);
      } else {
        include_all_but_last_moves(tail);
      }
    }
    include_ancestors();
    return before_;
  }

 private:
  bool is_before(ValueId value) const {
    return graph_.producer(value) == nullptr || before_[graph_.producer(value)->id];
  }

  void include_ancestors() {
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      for (const ValueId input : (*node)->inputs) {
        if (const Node* producer = graph_.producer(input); producer != nullptr && before_[(*node)->id])
          before_[producer->id] = true;
      }
    }
  }

  // The cut never runs through one of the user's nodes.
  void include_same_origins() {
    std::set<int> origins;
    for (const Node* node : nodes_) {
      if (before_[node->id]) origins.insert(node->origins.begin(), node->origins.end());
    }
    for (const Node* node : nodes_) {
      if (!node->origins.empty() && origins.contains(node->origins.front())) before_[node->id] = true;
    }
    include_ancestors();
  }

  // The connected parts of what follows the last trained layers, each in topological order.
  std::vector<std::vector<const Node*>> tails() const {
    IdMap<NodeId, int> part(graph_, -1);
    std::vector<std::vector<const Node*>> parts;
    for (const Node* start : nodes_) {
      if (before_[start->id]) continue;
      if (part[start->id] < 0) {
        for (std::vector<const Node*> pending = {start}; !pending.empty();) {
          const Node* node = pending.back();
          pending.pop_back();
          if (node == nullptr || before_[node->id] || part[node->id] >= 0) continue;
          part[node->id] = static_cast<int>(parts.size());
          for (const ValueId input : node->inputs) pending.push_back(graph_.producer(input));
          for (const ValueId output : node->outputs) {
            for (const NodeId user : graph_.value(output).users) pending.push_back(&graph_.node(user));
          }
        }
        parts.emplace_back();
      }
      parts[part[start->id]].push_back(start);
    }
    return parts;
  }

  // Signs of decoding: scores or sizes from logits, choices by value, feature maps flattened and then
  // joined, or several heads' raw results packed into one output.
  bool is_decoding(const Node& node, const std::vector<const Node*>& tail) const {
    if (node.is<Cast>() && is_float(graph_.dtype(node.output()))) return false;
    if (is_squashing(node) || op_role(node.op) == Role::host) return true;
    const auto is_flattened = [&](ValueId part) {
      const Node* move = graph_.producer(part);
      return move != nullptr && move->is<Reshape, Transpose>() && std::ranges::count(tail, move) > 0;
    };
    const auto is_raw_head = [this](ValueId part) {
      const Node* head = behind_moves(graph_, part);
      return head != nullptr && head->is<Conv, Dense>();
    };
    return node.is<Concat>() &&
           ((graph_.rank(node.output()) != 4 && std::ranges::any_of(node.inputs, is_flattened)) ||
            (graph_.is_output(node.output()) && std::ranges::all_of(node.inputs, is_raw_head)));
  }

  // What completes a layer rather than reads its result: its bias, its activation, a residual, a pool.
  bool is_finishing(const Node& node) const {
    if (node.is<Unary>()) return !is_squashing(node) && affine_term(&node) == nullptr;
    if (node.is<Reduce>())
      return node.as<Reduce>()->reduction == Reduction::mean && graph_.rank(node.input()) >= 4;
    if (!node.is<Binary>()) return node.is<Pool, Resize>();
    for (const ValueId input : node.inputs) {
      if (const Tensor* constant = graph_.constant(input))
        return constant->size() > 1 && std::ranges::count(constant->shape().sizes(), constant->size()) == 1;
    }
    return is_binary(&node, Math::add) && graph_.shape(node.input(0)) == graph_.shape(node.input(1));
  }

  void include_finishing(const std::vector<const Node*>& tail) {
    NodeSet reached(graph_);
    const auto is_reached = [&](ValueId input) {
      return is_before(input) || reached[graph_.producer(input)->id];
    };
    for (const Node* node : tail) {
      if (!std::ranges::all_of(node->inputs, is_reached)) continue;
      before_[node->id] = is_finishing(*node);
      reached[node->id] = node->origins.empty() || affine_term(node) != nullptr;
    }
  }

  // A change of layout at the very end is the host's, unless it is a pixel shuffle.
  void include_all_but_last_moves(const std::vector<const Node*>& tail) {
    for (const Node* node : tail) {
      const bool ends_shuffle =
          node->is<Reshape>() && graph_.rank(node->output()) == 4 && graph_.rank(node->input()) >= 6;
      before_[node->id] = !node->is<Reshape, Transpose, Cast>() || ends_shuffle;
    }
  }

  const Graph& graph_;
  std::vector<const Node*> nodes_;
  NodeSet before_;
};

}  // namespace

void mark_cut(Graph& graph) {
  const NodeSet before = CutSearch(graph).run();
  for (const Node* node : graph.nodes())
    graph.annotate(node->id).device = before[node->id] ? Device::npu : Device::host;
}

void mark_uncut(Graph& graph) {
  for (const Node* node : graph.nodes()) graph.annotate(node->id).device = Device::npu;
}

}  // namespace headrace
