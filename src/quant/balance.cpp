#include "quant/balance.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "lower/evaluate.h"
#include "quant/noise.h"
#include "quant/statistics.h"
#include "quant/weights.h"

namespace headrace {
namespace {

constexpr int64_t kBalancingSamples = 8;
constexpr double kMostRescaling = 16;

// Where moved elements end up: an input of a node that computes. `labels` has that input's shape, and says
// where each element came from.
struct Arrival {
  const Node* node;  // null for an output of the graph, or a value that must be kept
  size_t input;
  Tensor labels;
};

void follow_moves(const Graph& graph, const std::set<ValueId>& kept, ValueId value, const Tensor& labels,
                  std::vector<Arrival>& arrivals) {
  if (graph.is_output(value) || kept.contains(value)) arrivals.push_back({nullptr, 0, labels});
  for (const NodeId id : graph.value(value).users) {
    const Node& user = graph.node(id);
    const auto input = static_cast<size_t>(std::ranges::find(user.inputs, value) - user.inputs.begin());
    if (user.device != Device::npu || !user.is<Reshape, Transpose, Slice, Gather>()) {
      arrivals.push_back({&user, input, labels});
      continue;
    }
    Graph move;
    std::vector<ValueId> inputs = {move.add_input("labels", Type::of(labels))};
    if (user.is<Gather>()) inputs.push_back(move.add_constant(*graph.constant(user.input(1))));
    move.add_output("moved", move.add(user.op, inputs));
    follow_moves(graph, kept, user.output(), evaluate(move, {labels})[0], arrivals);
  }
}

template <class Label>
Tensor labelled(const Shape& shape, Label label) {
  std::vector<int32_t> labels(shape.elements());
  for (int64_t at = 0; at < std::ssize(labels); ++at) labels[at] = static_cast<int32_t>(label(at));
  return Tensor::of(shape, std::move(labels));
}

// A lane is one column of one of a tensor's matrices: one feature of one head. Gives the label of each lane
// of matrices with `rows` rows, if it is the same all the way down.
std::optional<std::vector<int32_t>> lane_labels(const Tensor& labels, int64_t rows) {
  const int64_t width = labels.shape().channels();
  const std::span<const int32_t> all = labels.values<int32_t>();
  std::vector<int32_t> lanes;
  for (int64_t row = 0; row < labels.shape().rows(); ++row) {
    const std::span<const int32_t> line = all.subspan(row * width, width);
    if (row % rows == 0) lanes.insert(lanes.end(), line.begin(), line.end());
    if (!std::ranges::equal(line, std::span(lanes).last(width))) return std::nullopt;
  }
  return lanes;
}

bool are_distinct(std::vector<int32_t> labels) {
  std::ranges::sort(labels);
  return std::ranges::adjacent_find(labels) == labels.end();
}

// A MatMul's operand whose lanes are channels of a layer, which nothing else reads.
struct Feed {
  const Node* layer;
  std::vector<int32_t> channels;  // by lane
};

// New weights for a layer: row * scale + shift, with each input channel weighed too.
struct Rescaling {
  std::map<int32_t, double> row_scales;
  std::map<int32_t, double> row_shifts;
  std::map<int32_t, double> column_scales;
};

class Balancer {
 public:
  Balancer(Graph& graph, const std::set<ValueId>& kept) : graph_(graph), kept_(kept) {
    const auto is_product = [](const Node* node) { return node->is<MatMul>(); };
    if (std::ranges::none_of(rounding_layers(graph), is_product)) return;
    for (const Node* layer : weighted_layers(graph)) {
      if (layer->inputs.size() <= kAddend && final_activation(layer->op, layer->inputs.size())->empty())
        find_feeds(*layer);
    }
  }

  void run(const Samples& samples, const Workshop& shop) {
    std::set<ValueId> observed;
    for (const auto& [operand, feed] : feeds_) observed.insert(feed.layer->output());
    if (observed.empty()) return;
    statistics_ = gather_statistics(graph_, std::vector(observed.begin(), observed.end()),
                                    samples.spread(kBalancingSamples), shop, "balancing attention");
    for (const auto& [operand, feed] : feeds_) {
      const Node& node = graph_.node(operand.first);
      if (operand.second != 1) continue;
      if (node.as<MatMul>()->transpose_b) {
        balance_scores(node, feed);
      } else {
        balance_values(node, feed);
      }
    }
    for (const auto& [id, rescaling] : rescalings_) rescale(graph_.node(id), rescaling);
  }

 private:
  void find_feeds(const Node& layer) {
    const Shape& shape = graph_.shape(layer.output());
    std::vector<Arrival> arrivals;
    follow_moves(graph_, kept_, layer.output(),
                 labelled(shape, [&](int64_t at) { return at % shape.channels(); }), arrivals);
    std::vector<int> readers(shape.channels());
    for (const Arrival& arrival : arrivals) {
      std::vector<bool> read(readers.size());
      for (const int32_t channel : arrival.labels.values<int32_t>()) read[channel] = true;
      for (size_t channel = 0; channel < read.size(); ++channel) readers[channel] += read[channel] ? 1 : 0;
    }
    for (const Arrival& arrival : arrivals) {
      if (arrival.node == nullptr || !arrival.node->is<MatMul>() || arrival.node->device != Device::npu)
        continue;
      const auto channels = lane_labels(arrival.labels, arrival.labels.shape()[-2]);
      if (!channels || !are_distinct(*channels) ||
          std::ranges::any_of(*channels, [&](int32_t channel) { return readers[channel] > 1; }))
        continue;
      feeds_[{arrival.node->id, arrival.input}] = {&layer, *channels};
    }
  }

  const ChannelStatistics& lane(const Feed& feed, size_t index) const {
    return statistics_.at(feed.layer->output())[feed.channels[index]];
  }

  static double magnitude(const ChannelStatistics& channel, double centre = 0) {
    return std::max({channel.peaks.values()[0] - centre, channel.troughs.values()[0] + centre, 1e-30});
  }

  // Each factor over their geometric mean, within limits.
  static std::vector<double> normalized(std::vector<double> factors) {
    double logarithms = 0;
    for (const double factor : factors) logarithms += std::log(factor);
    const double mean = std::exp(logarithms / static_cast<double>(factors.size()));
    for (double& factor : factors) factor = std::clamp(factor / mean, 1 / kMostRescaling, kMostRescaling);
    return factors;
  }

  void balance_scores(const Node& node, const Feed& keys) {
    // Moving every key by the same vector moves each row of scores by one number, which a softmax ignores.
    const Node* reader = graph_.sole_user(node.output());
    const bool centres = reader != nullptr && reader->is<Softmax>() && !kept_.contains(node.output()) &&
                         std::ranges::count(reader->inputs, node.output()) == 1 &&
                         reader->input() == node.output();
    const auto centre = [&](size_t index) { return centres ? lane(keys, index).mean() : 0; };
    const auto queries = feeds_.find({node.id, 0});
    const bool pairs = queries != feeds_.end() &&
                       graph_.shape(node.input(0)).with(-2, 1) == graph_.shape(node.input(1)).with(-2, 1);
    std::vector<double> factors(keys.channels.size(), 1);
    for (size_t index = 0; pairs && index < factors.size(); ++index) {
      factors[index] =
          std::sqrt(magnitude(lane(queries->second, index)) / magnitude(lane(keys, index), centre(index)));
    }
    factors = normalized(factors);
    for (size_t index = 0; index < factors.size(); ++index) {
      rescalings_[keys.layer->id].row_scales[keys.channels[index]] = factors[index];
      rescalings_[keys.layer->id].row_shifts[keys.channels[index]] = -centre(index) * factors[index];
      if (pairs)
        rescalings_[queries->second.layer->id].row_scales[queries->second.channels[index]] =
            1 / factors[index];
    }
  }

  void balance_values(const Node& node, const Feed& values) {
    const Shape& shape = graph_.shape(node.output());
    if (shape.with(-2, 1) != graph_.shape(node.input(1)).with(-2, 1)) return;
    std::vector<Arrival> arrivals;
    follow_moves(
        graph_, kept_, node.output(),
        labelled(shape,
                 [&](int64_t at) { return at / (shape[-2] * shape[-1]) * shape[-1] + at % shape[-1]; }),
        arrivals);
    const Node* reader = arrivals.size() == 1 ? arrivals[0].node : nullptr;
    if (reader == nullptr || !reader->is<Conv, Dense>() || reader->device != Device::npu ||
        arrivals[0].input != kData)
      return;
    const auto lanes = lane_labels(arrivals[0].labels, arrivals[0].labels.shape().rows());
    if (!lanes) return;

    // Half way, since what evens out the values makes the reader's weights uneven.
    std::vector<double> factors;
    for (size_t index = 0; index < values.channels.size(); ++index)
      factors.push_back(1 / std::sqrt(magnitude(lane(values, index))));
    factors = normalized(factors);
    for (size_t index = 0; index < factors.size(); ++index)
      rescalings_[values.layer->id].row_scales[values.channels[index]] = factors[index];
    for (int32_t column = 0; column < std::ssize(*lanes); ++column)
      rescalings_[reader->id].column_scales[column] = 1 / factors[(*lanes)[column]];
  }

  void rescale(const Node& layer, const Rescaling& rescaling) {
    const auto dense = [](const std::map<int32_t, double>& entries, int64_t count, float otherwise) {
      std::vector<float> all(count, otherwise);
      for (const auto& [index, entry] : entries) all[index] = static_cast<float>(entry);
      return all;
    };
    const LayerWeights weights(graph_, layer);
    const Quantization columns = {
        .scales = dense(rescaling.column_scales, graph_.shape(layer.input()).channels(), 1)};
    const std::vector<float> scales = dense(rescaling.row_scales, weights.outputs(), 1);
    const std::vector<float> shifts = dense(rescaling.row_shifts, weights.outputs(), 0);
    std::vector<float> bias = graph_.constant(layer.input(kBias))->to_vector<float>();
    std::vector<float> values;
    values.reserve(weights.shape().elements());
    for (int64_t output = 0; output < weights.outputs(); ++output) {
      for (const float weight : weights.folded_row(output, columns))
        values.push_back(weight * scales[output]);
      bias[output] = bias[output] * scales[output] + shifts[output];
    }
    Node copy = layer;
    copy.inputs[kWeights] = graph_.add_constant(Tensor::of(weights.shape(), std::move(values)));
    copy.inputs[kBias] = graph_.add_constant(Tensor::of(std::move(bias)));
    graph_.replace_uses(layer.output(), graph_.insert(copy, {graph_.type(layer.output())}).output());
    graph_.remove_if_unused(layer.id);
  }

  Graph& graph_;
  const std::set<ValueId>& kept_;
  std::map<std::pair<NodeId, size_t>, Feed> feeds_;  // by MatMul and operand
  Statistics statistics_;
  std::map<NodeId, Rescaling> rescalings_;
};

}  // namespace

void balance_products(Graph& graph, const Samples& samples, const Workshop& shop,
                      const std::set<ValueId>& kept) {
  Balancer(graph, kept).run(samples, shop);
}

}  // namespace headrace
