#include "quant/noise.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "quant/classes.h"
#include "quant/weights.h"

namespace headrace {
namespace {

constexpr double kLeastNoise = 1e-15;
// Each layer's own noise is measured on about this much work, and on at least two samples.
constexpr int64_t kMacsPerLayerMeasured = 16'000'000'000;

void overwrite(const View& view, const Tensor& tensor) {
  for (int64_t row = 0; row < view.shape.rows(); ++row)
    std::memcpy(view.row(row), View::of(tensor).row(row), view.row_bytes());
}

void round_in_place(const View& view, const Quantization& grid) {
  const int64_t channels = view.shape.channels();
  std::vector<float> scales(channels);
  std::vector<float> zeros(channels);
  for (int64_t c = 0; c < channels; ++c) {
    scales[c] = grid.scale(c);
    zeros[c] = static_cast<float>(grid.zero_point(c));
  }
  const auto highest = static_cast<float>(grid.highest());
  for (int64_t row = 0; row < view.shape.rows(); ++row) {
    auto* values = reinterpret_cast<float*>(view.row(row));
    for (int64_t c = 0; c < channels; ++c)
      values[c] = nearest_within(values[c] / scales[c], -zeros[c], highest - zeros[c]) * scales[c];
  }
}

// For each of the values, whether it holds only what sigmoids gave, at once or after moves.
std::vector<bool> come_from_sigmoids(const Graph& graph, std::span<const ValueId> values) {
  IdMap<ValueId, bool> is_score(graph);
  for (const Node* node : graph.nodes()) {
    bool moves_scores = op_role(node->op) == Role::movement;
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      if (reads_integers(graph, *node, index) && !is_score[node->input(index)]) moves_scores = false;
    }
    for (const ValueId output : node->outputs) is_score[output] = moves_scores || ends_in_sigmoid(node);
  }
  std::vector<bool> found;
  for (const ValueId value : values) found.push_back(is_score[value]);
  return found;
}

// The graph that ends at `probes`, and its nodes in the order of its layers.
struct ProbedGraph {
  Graph graph;
  std::vector<const Node*> nodes;

  ProbedGraph(const Graph& source, const Plan& plan, std::span<const ValueId> probes)
      : graph(assemble(source, plan, probes)), nodes(graph.nodes()) {}
};

}  // namespace

void Powers::add(std::span<const float> wanted, std::span<const float> got) {
  for (size_t at = 0; at < wanted.size(); ++at) {
    if (!std::isfinite(wanted[at])) {
      ++left_out;
      continue;
    }
    const double error = std::isfinite(got[at]) ? double{got[at]} - wanted[at] : wanted[at];
    signal += double{wanted[at]} * wanted[at];
    noise += error * error;
    peak = std::max(peak, std::fabs(double{wanted[at]}));
    peak_error = std::max(peak_error, std::fabs(error));
  }
}

void Powers::add(const Powers& other) {
  signal += other.signal;
  noise += other.noise;
  left_out += other.left_out;
  peak = std::max(peak, other.peak);
  peak_error = std::max(peak_error, other.peak_error);
}

double Powers::ratio() const {
  if (signal == 0 && left_out > 0) return 1;
  return noise == 0 ? kLeastNoise : std::clamp(noise / signal, kLeastNoise, 1 / kLeastNoise);
}

float decibels(double noise_ratio) {
  return static_cast<float>(-10 * std::log10(std::max(noise_ratio, kLeastNoise)));
}

double CutNoise::judged_ratio(size_t tensor) const {
  const Powers& powers = tensors[tensor];
  if (!holds_scores[tensor] || powers.peak >= kConfidentScore || powers.left_out > 0) return powers.ratio();
  return std::min(powers.ratio(), std::pow(powers.peak_error / kConfidentScore, 2));
}

size_t CutNoise::worst() const {
  size_t worst = 0;
  for (size_t tensor = 1; tensor < tensors.size(); ++tensor) {
    if (judged_ratio(tensor) > judged_ratio(worst)) worst = tensor;
  }
  return worst;
}

double CutNoise::mean_ratio() const {
  double sum = 0;
  for (const Powers& tensor : tensors) sum += tensor.ratio();
  return sum / static_cast<double>(tensors.size());
}

NoiseMeter::NoiseMeter(const Graph& graph, const Samples& samples, const Workshop& shop)
    : NoiseMeter(graph, graph, samples, shop) {}

NoiseMeter::NoiseMeter(const Graph& graph, const Graph& reference, const Samples& samples,
                       const Workshop& shop)
    : graph_(graph),
      shop_(shop),
      samples_(samples.in_memory(shop.pool)),
      cut_(cut_values(graph)),
      holds_scores_(come_from_sigmoids(graph, cut_)),
      wanted_(samples.count) {
  SampleRunner runner(assemble(reference, {}, cut_), shop.pool);
  shop.pool.for_each(samples.count, [&](int64_t sample, int thread) {
    wanted_[sample] = runner.run(thread, samples_.load(sample));
  });
}

void NoiseMeter::compare(CutNoise& total, int64_t sample, std::span<const Tensor> outputs) const {
  if (total.tensors.empty()) total = {std::vector<Powers>(cut_.size()), holds_scores_};
  for (size_t index = 0; index < cut_.size(); ++index)
    total.tensors[index].add(wanted_[sample][index].values<float>(), outputs[index].values<float>());
}

CutNoise NoiseMeter::measure(const Plan& plan) const {
  SampleRunner runner(assemble(graph_, plan, cut_), shop_.pool);
  CutNoise total;
  int64_t merged = 0;
  map_in_order(
      shop_, {}, samples_.count,
      [&](int64_t sample, int thread) { return runner.run(thread, samples_.load(sample)); },
      [&](const std::vector<Tensor>& outputs) { compare(total, merged++, outputs); });
  return total;
}

std::vector<double> NoiseMeter::measure_alone(const Plan& plan, std::span<const Node* const> nodes,
                                              std::string_view task) const {
  int64_t macs = 1;
  for (const Node* node : graph_.nodes()) macs += macs_of(graph_, *node);
  const int64_t samples = std::min(samples_.count, std::max<int64_t>(2, kMacsPerLayerMeasured / macs));
  const ProbedGraph probed(graph_, {}, cut_);
  SampleRunner whole(probed.graph, shop_.pool);

  const auto measure_one = [&](int64_t index, int thread) {
    const Excerpt alone = excerpt(graph_, *nodes[index], plan, Edges::real);
    SampleRunner layer_runner(alone.graph, shop_.pool);
    const auto substitute = [&](int layer, const Frame& frame) {
      if (probed.nodes[layer]->name != nodes[index]->name) return;
      std::vector<Tensor> inputs;
      for (const size_t input : alone.inputs)
        inputs.push_back(frame.input(static_cast<int>(input)).to_tensor());
      overwrite(frame.output(0), layer_runner.run(thread, inputs)[0]);
    };
    CutNoise total;
    for (int64_t sample = 0; sample < samples; ++sample)
      compare(total, sample, whole.run(thread, samples_.load(sample), substitute));
    return total.mean_ratio();
  };
  std::vector<double> ratios;
  map_in_order(shop_, task, std::ssize(nodes), measure_one, [&](double ratio) { ratios.push_back(ratio); });
  return ratios;
}

std::vector<double> NoiseMeter::measure_rounding(const Grids& grids,
                                                 const std::vector<std::vector<ValueId>>& sets) const {
  const ProbedGraph probed(graph_, {}, cut_);
  SampleRunner runner(probed.graph, shop_.pool);
  const std::vector<int64_t> indices = evenly_spaced(std::min<int64_t>(2, samples_.count), samples_.count);
  const auto measure_set = [&](int64_t index, int thread) {
    const auto round = [&](int layer, const Frame& frame) {
      for (const ValueId value : sets[index]) {
        const Node* producer = graph_.producer(value);
        if (producer != nullptr && producer->output() == value && producer->name == probed.nodes[layer]->name)
          round_in_place(frame.output(0), *grids.at(value));
      }
    };
    CutNoise total;
    for (const int64_t sample : indices)
      compare(total, sample, runner.run(thread, samples_.load(sample), round));
    return total.mean_ratio();
  };
  std::vector<double> ratios;
  map_in_order(shop_, "finding noisy tensors", std::ssize(sets), measure_set,
               [&](double ratio) { ratios.push_back(ratio); });
  return ratios;
}

std::vector<double> NoiseMeter::measure_accumulated(const Plan& plan,
                                                    std::span<const Node* const> nodes) const {
  std::map<std::string, size_t> slots;
  for (size_t slot = 0; slot < nodes.size(); ++slot) slots[nodes[slot]->name] = slot;
  const ProbedGraph real(graph_, {}, cut_);
  const ProbedGraph rounded(graph_, plan, cut_);
  SampleRunner real_runner(real.graph, shop_.pool);
  SampleRunner rounded_runner(rounded.graph, shop_.pool);

  const auto measure_sample = [&](int64_t sample, int thread) {
    std::vector<Tensor> wanted(nodes.size());
    std::vector<Powers> powers(nodes.size());
    real_runner.run(thread, samples_.load(sample), [&](int layer, const Frame& frame) {
      if (const auto slot = slots.find(real.nodes[layer]->name); slot != slots.end())
        wanted[slot->second] = frame.output(0).to_tensor();
    });
    rounded_runner.run(thread, samples_.load(sample), [&](int layer, const Frame& frame) {
      const auto slot = slots.find(rounded.nodes[layer]->name);
      if (slot == slots.end()) return;
      const Tensor got = dequantize(frame.output(0).to_tensor(),
                                    *rounded.graph.type(rounded.nodes[layer]->output()).quantization);
      powers[slot->second].add(wanted[slot->second].values<float>(), got.values<float>());
    });
    return powers;
  };
  std::vector<Powers> totals(nodes.size());
  map_in_order(shop_, {}, samples_.count, measure_sample, [&](const std::vector<Powers>& powers) {
    for (size_t slot = 0; slot < totals.size(); ++slot) totals[slot].add(powers[slot]);
  });
  std::vector<double> ratios(totals.size());
  std::ranges::transform(totals, ratios.begin(), &Powers::ratio);
  return ratios;
}

std::vector<const Node*> rounding_layers(const Graph& graph) {
  std::vector<const Node*> layers = graph.nodes();
  std::erase_if(layers, [](const Node* node) {
    return node->device != Device::npu || op_role(node->op) != Role::arithmetic;
  });
  return layers;
}

}  // namespace headrace
