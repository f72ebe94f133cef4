#include "quant/refine.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "quant/patches.h"
#include "quant/rounding.h"
#include "quant/weights.h"

namespace headrace {
namespace {

constexpr int64_t kStreamBytes = int64_t{1000} << 20;
constexpr int64_t kMostPatchElements = 32 << 20;
// The Gram matrix of a deeper layer would not fit in memory, so it keeps its nearest rounding.
constexpr int64_t kMostDepth = 6144;

struct LevelEffort {
  int64_t observations_per_weight;  // of a row
  bool inherits;
  RoundingEffort rounding;
};

constexpr std::array<LevelEffort, 3> kLevelEfforts = {
    {{8, false, {0, 1}}, {16, true, {4, 1}}, {32, true, {16, 5}}}};

// The live values of a graph that is being run on all samples at once, a node at a time.
class Stream {
 public:
  Stream(const Graph& graph, const Workshop& shop, const std::vector<std::vector<Tensor>>& samples)
      : graph_(graph), shop_(shop), count_(std::ssize(samples)) {
    for (const std::vector<Tensor>& sample : samples) {
      for (size_t index = 0; index < sample.size(); ++index)
        live_[graph.inputs()[index].value].tensors.push_back(sample[index]);
    }
  }

  std::span<const Tensor> tensors(ValueId value) const { return live_.at(value).tensors; }

  void advance(const Node& node, const Plan& plan) {
    const Excerpt alone = excerpt(graph_, node, plan, Edges::stored);
    SampleRunner runner(alone.graph, shop_.pool);
    for (const ValueId output : node.outputs) live_[output].tensors.resize(count_);
    for (const ValueId input : node.inputs) {
      if (live_.contains(input)) ++live_[input].reads;
    }
    const auto is_spent = [this](ValueId value) {
      return live_.at(value).reads == graph_.value(value).users.size();
    };
    shop_.pool.for_each(count_, [&](int64_t sample, int thread) {
      std::vector<Tensor> inputs;
      for (const size_t index : alone.inputs) {
        Tensor& kept = live_.at(node.input(index)).tensors[sample];
        inputs.push_back(is_spent(node.input(index)) ? std::exchange(kept, {}) : kept);
      }
      const std::vector<Tensor> outputs = runner.run(thread, inputs);
      for (size_t index = 0; index < outputs.size(); ++index)
        live_.at(node.outputs[index]).tensors[sample] = outputs[index];
    });
  }

 private:
  struct Live {
    std::vector<Tensor> tensors;  // by sample
    size_t reads = 0;
  };

  const Graph& graph_;
  const Workshop& shop_;
  int64_t count_;
  std::map<ValueId, Live> live_;
};

// The most that both streams hold of one sample.
int64_t peak_stream_bytes(const Graph& graph, const Plan& plan, std::span<const Node* const> nodes) {
  const auto bytes = [&](ValueId value) -> int64_t {
    const Type& type = graph.type(value);
    if (graph.constant(value) != nullptr || !type.shape.is_bounded()) return 0;
    const Node* producer = graph.producer(value);
    const bool is_integer = producer != nullptr && producer->device == Device::npu;
    return type.bytes() +
           (is_integer ? type.shape.elements() * plan.grids.at(value)->bits / 8 : type.bytes());
  };
  IdMap<ValueId, size_t> reads(graph);
  int64_t live = 0;
  for (const GraphPort& port : graph.inputs()) live += bytes(port.value);
  int64_t peak = std::max<int64_t>(live, 1);
  for (const Node* node : nodes) {
    for (const ValueId output : node->outputs) live += bytes(output);
    for (const ValueId input : node->inputs)
      live -= ++reads[input] == graph.value(input).users.size() ? bytes(input) : 0;
    peak = std::max(peak, live);
  }
  return peak;
}

// One group of a layer on some samples: its quantized inputs, and the sums that the float layer gives.
struct Observed {
  FloatMatrix inputs;   // [depth][positions]
  FloatMatrix targets;  // [outputs][positions]
};

class LayerRefiner {
 public:
  LayerRefiner(const Graph& graph, const Node& node, const Plan& plan, const LevelEffort& effort,
               std::span<const Tensor> real, std::span<const Tensor> rounded, int64_t fitting)
      : graph_(graph),
        node_(node),
        weights_(graph, node),
        grid_(*plan.grids.at(node.input())),
        effort_(effort),
        real_(real),
        rounded_(rounded),
        fitting_(fitting),
        result_(plan.weights.at(node.id)),
        codes_(result_.codes.to_vector<float>()),
        float_bias_(graph.constant(node.input(kBias))->to_vector<float>()) {}

  RoundedWeights run(ThreadPool& pool) {
    if (weights_.groups() == 1) {
      refine_group(0, &pool);
    } else {
      pool.for_each(weights_.groups(), [this](int64_t group, int) { refine_group(group, nullptr); });
    }
    result_.codes = Tensor::of(weights_.shape(), std::move(codes_)).cast(result_.quantization.storage());
    return std::move(result_);
  }

 private:
  int64_t outputs() const { return weights_.outputs() / weights_.groups(); }

  Observed observe(const FloatMatrix& folded, int64_t group, int64_t first, int64_t count, int64_t positions,
                   int threads) const {
    const PatchSampler sampler(graph_, node_, grid_, count, positions);
    FloatMatrix targets =
        product(folded, sampler.gather(real_.subspan(first, count), group, false), false, threads);
    return {sampler.gather(rounded_.subspan(first, count), group, true), std::move(targets)};
  }

  // What is left of the targets after these weights have been applied.
  FloatMatrix residuals(const Observed& seen, std::span<const float> codes, std::span<const float> steps,
                        int threads) const {
    FloatMatrix left =
        product({outputs(), weights_.depth(), {codes.begin(), codes.end()}}, seen.inputs, false, threads);
    for (int64_t output = 0; output < outputs(); ++output) {
      for (int64_t at = 0; at < left.columns; ++at)
        left.row(output)[at] = seen.targets.row(output)[at] - left.row(output)[at] * steps[output];
    }
    return left;
  }

  std::optional<Rounding> fit(const FloatMatrix& folded, int64_t group, int64_t positions, ThreadPool* pool,
                              std::vector<float>& shifts) const {
    const int threads = pool == nullptr ? 1 : pool->threads();
    RoundingProblem problem = {outputs(), weights_.depth(), 0, result_.quantization.bits, folded.values};
    Observed seen = observe(folded, group, 0, fitting_, positions, threads);
    problem.observations = seen.inputs.columns;
    const std::vector<float> input_means = centre_rows(seen.inputs);
    shifts = centre_rows(seen.targets);
    const auto covariance_with_inputs = [&](const FloatMatrix& other) {
      std::vector<float> sums = product(other, seen.inputs, true, threads).values;
      for (float& sum : sums) sum /= static_cast<float>(problem.observations);
      return sums;
    };
    problem.gram = covariance_with_inputs(seen.inputs);
    if (effort_.inherits)
      problem.inherited =
          covariance_with_inputs(residuals(seen, folded.values, std::vector<float>(outputs(), 1), threads));
    seen.inputs.values = {};

    std::optional<Rounding> rounding = solve_rounding(problem, effort_.rounding, pool);
    for (int64_t output = 0; rounding && output < outputs(); ++output) {
      const float* codes = &rounding->codes[output * problem.depth];
      shifts[output] -= rounding->steps[output] * static_cast<float>(std::inner_product(
                                                      input_means.begin(), input_means.end(), codes, 0.0));
    }
    return rounding;
  }

  static double total_error(const FloatMatrix& residuals, std::span<const float> shifts) {
    double total = 0;
    for (int64_t output = 0; output < residuals.rows; ++output) {
      for (const float residual : residuals.row(output))
        total += double{residual - shifts[output]} * (residual - shifts[output]);
    }
    return total;
  }

  void refine_group(int64_t group, ThreadPool* pool) {
    const int threads = pool == nullptr ? 1 : pool->threads();
    const int64_t first = group * outputs();
    const int64_t depth = weights_.depth();
    FloatMatrix folded(outputs(), depth);
    for (int64_t output = 0; output < outputs(); ++output)
      std::ranges::copy(weights_.folded_row(first + output, grid_), folded.row(output).begin());
    const int64_t positions =
        std::min(effort_.observations_per_weight * std::max<int64_t>(depth, 512), kMostPatchElements / depth);
    std::vector<float> shifts;
    const std::optional<Rounding> rounding = fit(folded, group, positions, pool, shifts);
    if (!rounding) return;

    const std::span<float> codes = std::span(codes_).subspan(first * depth, outputs() * depth);
    const std::span<float> steps = std::span(result_.quantization.scales).subspan(first, outputs());
    if (const int64_t held_out = std::ssize(real_) - fitting_; held_out > 0) {
      const Observed seen = observe(folded, group, fitting_, held_out, positions / 4, threads);
      std::vector<float> old_shifts(outputs());
      for (int64_t output = 0; output < outputs(); ++output)
        old_shifts[output] = result_.bias[first + output] - float_bias_[first + output];
      if (!(total_error(residuals(seen, rounding->codes, rounding->steps, threads), shifts) <
            total_error(residuals(seen, codes, steps, threads), old_shifts)))
        return;
    }
    std::ranges::copy(rounding->codes, codes.begin());
    std::ranges::copy(rounding->steps, steps.begin());
    for (int64_t output = 0; output < outputs(); ++output)
      result_.bias[first + output] = float_bias_[first + output] + shifts[output];
  }

  const Graph& graph_;
  const Node& node_;
  LayerWeights weights_;
  const Quantization& grid_;
  const LevelEffort& effort_;
  std::span<const Tensor> real_;  // the layer's input by sample, the fitting samples first
  std::span<const Tensor> rounded_;
  int64_t fitting_;
  RoundedWeights result_;
  std::vector<float> codes_;
  std::vector<float> float_bias_;
};

}  // namespace

Plan refine_rounding(const Graph& graph, Plan plan, int level, const Samples& fitting,
                     const Samples& held_out, const Workshop& shop) {
  const std::vector<const Node*> layers = weighted_layers(graph);
  if (layers.empty()) return plan;
  std::vector<const Node*> nodes = graph.nodes();
  nodes.erase(std::ranges::find(nodes, layers.back()) + 1, nodes.end());

  const int64_t room = std::max<int64_t>(2, kStreamBytes / peak_stream_bytes(graph, plan, nodes));
  const Samples checking = held_out.spread(ceil_div(room, 8));
  const Samples fitted = fitting.spread(room - checking.count);
  if (fitted.count < fitting.count) {
    shop.reporter.note("calib-memory", cat("rounding is refined on ", fitted.count, " of the ", fitting.count,
                                           " samples, to stay within ", kStreamBytes >> 20, " MB"));
  }
  std::vector<std::vector<Tensor>> samples(fitted.count + checking.count);
  shop.pool.for_each(std::ssize(samples), [&](int64_t index, int) {
    samples[index] = index < fitted.count ? fitted.load(index) : checking.load(index - fitted.count);
  });
  Stream real(graph, shop, samples);
  Stream rounded(graph, shop, samples);
  samples.clear();

  constexpr std::string_view kTask = "refining the rounding";
  int64_t done = 0;
  for (const Node* node : nodes) {
    if (plan.weights.contains(node->id)) {
      shop.reporter.progress(kTask, done++, std::ssize(layers));
      const Shape& shape = graph.shape(node->input(kWeights));
      if (shape.elements(1, shape.rank()) <= kMostDepth) {
        plan.weights[node->id] =
            LayerRefiner(graph, *node, plan, kLevelEfforts[level - 2], real.tensors(node->input()),
                         rounded.tensors(node->input()), fitted.count)
                .run(shop.pool);
      } else {
        shop.reporter.note("layer-too-deep", cat(node->name, " sums more than ", kMostDepth,
                                                 " products, so its weights stay rounded to nearest"));
      }
    }
    real.advance(*node, {});
    rounded.advance(*node, plan);
  }
  shop.reporter.progress(kTask, done, done);
  return plan;
}

}  // namespace headrace
