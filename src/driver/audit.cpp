#include "driver/audit.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "driver/edits/edits.h"
#include "driver/edits/input_steps.h"
#include "driver/input_range.h"
#include "driver/preprocessing.h"
#include "quant/plan.h"
#include "quant/statistics.h"

namespace headrace {
namespace {

constexpr int64_t kFewSamples = 16;
constexpr int64_t kProbingSamples = 4;

// One sample's first input, and the whole of it for what makes it a duplicate or not finite.
struct SampleFacts {
  size_t hash = 0;
  std::optional<size_t> spoilt_input;
  float lowest = 0;
  float highest = 0;
  bool is_noise = false;
};

// In a picture, a pixel differs far less from the one below it than from the average.
bool looks_like_noise(const Shape& shape, std::span<const float> values) {
  const std::optional<bool> channels_last = has_image_channels_last(shape);
  if (!channels_last || std::min(shape[2], shape[*channels_last ? 1 : 3]) < 16) return false;
  const int64_t below = *channels_last ? shape[2] * shape[3] : shape[3];
  double sum = 0;
  double squares = 0;
  double steps = 0;
  double count = 0;
  for (int64_t at = 0; at + below < std::ssize(values); at += 1 + std::ssize(values) / 16381, ++count) {
    sum += values[at];
    squares += double{values[at]} * values[at];
    steps += std::pow(double{values[at + below]} - values[at], 2);
  }
  return steps > 0 && steps > 1.6 * (squares - sum * sum / count);
}

SampleFacts examine(const std::vector<Tensor>& sample) {
  SampleFacts facts;
  for (size_t index = 0; index < sample.size(); ++index) {
    facts.hash = facts.hash * 31 + std::hash<std::string_view>()(sample[index].bytes().text());
    const Tensor floats = sample[index].cast(DType::float32);
    const std::span<const float> values = floats.values<float>();
    // An attention mask is added to scores, and holds -infinity on purpose.
    const bool may_be_mask = index > 0 && std::ranges::all_of(values, [](float value) { return value <= 0; });
    if (!may_be_mask && !std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      facts.spoilt_input = index;
    if (index > 0 || values.empty()) continue;
    const auto [lowest, highest] = std::ranges::minmax(values);
    facts.lowest = lowest;
    facts.highest = highest;
    facts.is_noise = looks_like_noise(floats.shape(), values);
  }
  return facts;
}

double middle_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? NAN : values[values.size() / 2];
}

std::string normalization_flags(const Preprocessing& how) {
  const auto channels = [](std::vector<float> values) {
    values.resize(3, values.front());
    return join(values, ",");
  };
  return cat(how.mean[0] == 0 ? "" : cat("--mean ", channels(how.mean), " "), "--std ", channels(how.std));
}

class Audit {
 public:
  Audit(const CalibrationData& data, const Archive& archive, const Network& network, const Workshop& shop)
      : data_(data),
        archive_(archive),
        graph_(network.graph()),
        shop_(shop),
        steps_(steps_before(archive.directives.edits, graph_.inputs()[0].name)),
        probing_(data.samples.spread(kProbingSamples)) {}

  void run() {
    check_samples();
    const std::vector<const Node*> layers = weighted_layers(graph_);
    if (layers.empty() || !has_image_channels_last(graph_.shape(graph_.inputs()[0].value))) return;
    first_layer_ = layers.front();
    if (!check_against_metadata() && !check_against_batch_norm()) check_response();
  }

 private:
  std::string span_text() const {
    return cat("the calibration data spans ", range_text({lowest_, highest_}));
  }

  bool graph_normalizes() const {
    return std::ranges::count(steps_, InputStep::normalize, &InputEdit::step) > 0;
  }

  std::string where() const {
    const std::string source =
        first_layer_->origins.empty()
            ? ""
            : cat(" (", printable(archive_.source.graph.nodes[first_layer_->origins.front()].name), ")");
    return cat("input ", ticked(graph_.inputs()[0].name), " feeds ", first_layer_->name, source,
               data_.is_normalized_by_us || graph_normalizes() ? "" : ", and no normalization is set");
  }

  void warn_of_range(const std::string& because, bool too_large) const {
    shop_.reporter.report(
        {Severity::warning,
         "calib-range",
         cat(span_text(), ", ", because),
         {where()},
         graph_normalizes() ? "check the script's normalization, and give data that has not "
                              "been normalized already"
         : too_large        ? "a normalization may be missing: check --preprocess, or --mean and --std"
                            : "the data may be normalized twice, or the model may take 0..255: check "
                              "--preprocess, or --mean and --std"});
  }

  void check_samples() {
    std::set<size_t> distinct;
    int64_t seen = 0;
    int64_t noisy = 0;
    const int64_t count = data_.samples.count;
    map_in_order(
        shop_, "reading samples", count,
        [&](int64_t index, int) { return examine(data_.samples.load(index)); },
        [&](const SampleFacts& facts) {
          if (facts.spoilt_input) {
            throw Error("calib-not-finite",
                        cat(data_.sample_names[seen], " has NaN or infinite values in input ",
                            ticked(graph_.inputs()[*facts.spoilt_input].name)),
                        "remove it, or mend what made it");
          }
          ++seen;
          distinct.insert(facts.hash);
          noisy += facts.is_noise ? 1 : 0;
          lowest_ = std::min(lowest_, facts.lowest);
          highest_ = std::max(highest_, facts.highest);
        });
    constexpr std::string_view kWanted = "use 64 or more real inputs, as varied as those the model will meet";
    if (const int64_t copies = count - std::ssize(distinct); copies > 0) {
      shop_.reporter.warn("calib-duplicates",
                          cat(copies, " of the ", count, " calibration samples are duplicates of others"),
                          std::string(kWanted));
    }
    if (count < kFewSamples)
      shop_.reporter.warn("calib-few",
                          cat("with only ", count_of(count, "calibration sample"), ", ranges are unreliable"),
                          std::string(kWanted));
    if (2 * noisy > count)
      shop_.reporter.warn(
          "calib-noise",
          "the calibration data looks like random noise, so the scales will not suit real images",
          std::string(kWanted));
    if (lowest_ == highest_ && graph_.inputs().size() == 1)
      shop_.reporter.warn("calib-constant", cat("every calibration value is ", lowest_),
                          std::string(kWanted));
  }

  // Each of these returns whether it could judge.
  bool check_against_metadata() const {
    std::optional<Preprocessing> stated = preprocessing_in_metadata(archive_.source.metadata);
    const GraphPort& input = graph_.inputs()[0];
    const bool is_models_own =
        std::ranges::count(archive_.source.graph.inputs, input.name, &SourcePort::name) > 0;
    if (!stated || !is_models_own || !is_float(graph_.dtype(input.value))) return false;
    const ValueRange expected = pixel_range(*stated);
    const std::string expectation = cat("but this model expects ", range_text(expected));
    if (highest_ > 32 * expected.high && !sets_normalization(archive_.image_options) && !graph_normalizes()) {
      throw Error({Severity::error,
                   "calib-range",
                   cat(span_text(), ", ", expectation),
                   {where()},
                   cat("pass ", normalization_flags(*stated), ", or scale the array")});
    }
    const ValueRange seen = normalized_range(steps_, {lowest_, highest_});
    if (is_far_from(expected, seen)) {
      warn_of_range(graph_normalizes() ? cat("and is normalized to ", range_text(seen), ", ", expectation)
                                       : expectation,
                    seen.high - seen.low > (expected.high - expected.low) / 4);
    }
    return true;
  }

  bool check_against_batch_norm() const {
    const SourceGraph& source = archive_.source.graph;
    const auto norm = std::ranges::find_if(
        first_layer_->origins, [&](int origin) { return source.nodes[origin].op == "BatchNormalization"; });
    if (norm == first_layer_->origins.end() || !steps_.empty()) return false;
    const SourceNode& node = source.nodes[*norm];
    ParseOptions front = archive_.parse_options;
    front.end_nodes = {node.inputs[0]};
    const Graph before = import_onnx(archive_.source, front).graph;
    const std::optional<Tensor> means = stored_constant(node.inputs[3]);
    const std::optional<Tensor> variances = stored_constant(node.inputs[4]);
    const Node* sum = before.producer(before.outputs()[0].value);
    if (sum != nullptr && sum->is<Transpose>()) sum = before.producer(sum->input());
    if (!means || !variances || sum == nullptr || !sum->is<Conv>() ||
        before.inputs().size() != graph_.inputs().size())
      return false;

    const std::vector<ChannelStatistics> seen =
        gather_statistics(before, sum->outputs, probing_, shop_, {}).at(sum->output());
    const std::vector<double> trained_means = means->to_vector<double>();
    const std::vector<double> trained_variances = variances->to_vector<double>();
    std::vector<double> spreads;
    std::vector<double> shifts;
    for (size_t c = 0; c < std::min({seen.size(), trained_means.size(), trained_variances.size()}); ++c) {
      if (trained_variances[c] < 1e-12) continue;
      spreads.push_back(std::sqrt(seen[c].variance() / trained_variances[c]));
      shifts.push_back(std::fabs(seen[c].mean() - trained_means[c]) / std::sqrt(trained_variances[c]));
    }
    const double spread = middle_of(spreads);
    if (spread > 3 || spread < 1.0 / 3) {
      warn_of_range(
          cat("and varies ", std::round(std::max(spread, 1 / spread) * 10) / 10, " times ",
              spread > 1 ? "more" : "less", " than BatchNorm ", ticked(node.name), " saw in training"),
          spread > 1);
    } else if (middle_of(shifts) > 1) {
      warn_of_range(cat("and its mean is far from what BatchNorm ", ticked(node.name), " saw in training"),
                    true);
    }
    return true;
  }

  std::optional<Tensor> stored_constant(const std::string& name) const {
    const SourceGraph& source = archive_.source.graph;
    const Tensor* tensor =
        source.initializers.contains(name) ? std::get_if<Tensor>(&source.initializers.at(name)) : nullptr;
    for (const SourceNode& node : source.nodes) {
      if (node.op == "Constant" && node.outputs == std::vector{name} && node.attributes.contains("value"))
        tensor = std::get_if<Tensor>(&node.attributes.at("value"));
    }
    return tensor == nullptr ? std::nullopt : std::optional(*tensor);
  }

  // Training leaves activations of about unit size. Bytes fed to a model of fractions make them huge or drive
  // them into their limit, and fractions fed to a model of bytes hardly move them.
  void check_response() const {
    const std::vector<const Node*> layers = weighted_layers(graph_);
    const std::array values = {first_layer_->output(), layers.back()->output()};
    const Statistics seen =
        gather_statistics(graph_, std::span(values).first(layers.size() > 1 ? 2 : 1), probing_, shop_, {});
    const auto middle = [&](ValueId value, auto measure) {
      std::vector<double> measures;
      for (const ChannelStatistics& channel : seen.at(value)) {
        if (channel.variance() > 0) measures.push_back(measure(channel));
      }
      return middle_of(measures);
    };
    const auto size = [](const ChannelStatistics& channel) { return std::sqrt(channel.power()); };
    // Values that all sit at zero or at their maximum have this at 1.
    const auto saturation = [](const ChannelStatistics& channel) {
      return channel.power() / channel.mean() / channel.peaks.values()[0];
    };
    const Activation& activation = *final_activation(first_layer_->op, first_layer_->inputs.size());
    const bool saturates = activation.is(Math::clip) && std::isfinite(activation.terms[0].beta) &&
                           middle(values[0], saturation) > 0.93;
    const auto movement = [](const ChannelStatistics& channel) {
      return channel.variance() / channel.power();
    };
    if (highest_ > 64 && (saturates || (middle(values[0], size) > 10 && middle(values[1], size) > 100))) {
      warn_of_range("and drives the model's activations far beyond their usual size", true);
    } else if (highest_ < 8 && middle(values[0], movement) < 1e-3) {
      warn_of_range("and hardly moves the model's first layer", false);
    }
  }

  const CalibrationData& data_;
  const Archive& archive_;
  const Graph& graph_;
  const Workshop& shop_;
  std::vector<InputEdit> steps_;
  Samples probing_;
  const Node* first_layer_ = nullptr;
  float lowest_ = INFINITY;
  float highest_ = -INFINITY;
};

}  // namespace

void audit_calibration(const CalibrationData& data, const Archive& archive, const Network& network,
                       const Workshop& shop) {
  Audit(data, archive, network, shop).run();
}

}  // namespace headrace
