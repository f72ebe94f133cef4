#include "driver/chip/ranges.h"

#include <fmt/format.h>

#include <cmath>

#include "dfc/cuts/tail.h"
#include "dfc/rules/apply.h"
#include "dfc/surgery/nodes.h"
#include "driver/network.h"
#include "quant/statistics.h"

namespace headrace {
namespace {

// DFC has refused largest weights of 0.007 and 0.020, and asked for the first to be widened to 0.053.
constexpr int64_t kFewestKeysAtRisk = 16;
constexpr float kUniformWeight = 1.0F / kFewestKeysAtRisk;
constexpr float kWidenedWeight = 0.1F;
// The one refused product without a Softmax had spans that multiply to 2e5.
constexpr float kHugeSpanProduct = 5e4F;
// The one refused divisor spanned 12 to 17 bits.
constexpr float kWideRatio = 4096;

constexpr std::string_view kShiftDeltaError = "Possibly \"does not support shift delta\" when it optimizes";
constexpr std::string_view kShiftDeltaReport = "Two users' public reports on a retrained YOLO11n";

constexpr Problem kShiftDelta = {.code = "shift-delta",
                                 .severity = Severity::warning,
                                 .title = "An attention is nearly uniform, so its weights have a tiny range",
                                 .dfc_error = kShiftDeltaError,
                                 .fix =
                                     "Force a wider range on input 0, in one line that includes zero; DFC "
                                     "3.31 rejects the two lines that its error suggests",
                                 .source = kShiftDeltaReport,
                                 .repair_evidence = Evidence::unconfirmed};

constexpr Problem kUnmeasuredAttention = {
    .code = "shift-delta-unmeasured",
    .severity = Severity::note,
    .title = "The model has attention, which DFC may refuse if it is nearly uniform on your data",
    .dfc_error = kShiftDeltaError,
    .fix = "Pass --calib to measure it",
    .source = kShiftDeltaReport};

constexpr Problem kHugeProduct = {
    .code = "matmul-range",
    .severity = Severity::warning,
    .title = "Two activations with very wide ranges are multiplied",
    .dfc_error = kShiftDeltaError,
    .fix =
        "Check the data's normalization. No other cure is known; --split-at can leave the node to the host",
    .source = "A public user report on EfficientViT's linear attention"};

constexpr Problem kSignedProduct = {
    .code = "matmul-signed",
    .severity = Severity::warning,
    .title = "Two activations are multiplied with neither transposed, and the first can be negative",
    .dfc_error = "Possibly an error that a MatMul with a negative range is not supported",
    .fix = "No cure is known; --split-at can leave the node to the host",
    .source = "https://community.hailo.ai/t/19373"};

constexpr Problem kWideDivisor = {
    .code = "divisor-range",
    .severity = Severity::warning,
    .title = "A divisor spans 12 bits or more",
    .dfc_error = "Possibly \"NegativeSlopeExponentNonFixable\"",
    .fix = "If it is the sum of what it divides, write `Softmax(Log(u))`, which is the same up to an epsilon",
    .evidence = Evidence::confirmed,
    .source = "https://github.com/FeedOnMilkT/semantic-sensing-hailo-deployment"};

using RangesByTensor = std::map<std::string, ValueRange>;

// A MatMul of two activations.
struct ActivationProduct {
  const SourceNode* node = nullptr;
  std::optional<size_t> weights_side;  // the input that is an attention's weights

  const std::string& weights() const { return node->inputs[*weights_side]; }
  const std::string& values() const { return node->inputs[1 - *weights_side]; }
};

// PyTorch's fused attention puts a Where after the Softmax, for rows with no keys.
const SourceNode* softmax_behind(const Survey& survey, const std::string& tensor) {
  const SourceNode* node = survey.producer(tensor);
  if (node == nullptr || node->op == "Softmax") return node;
  if (node->op == "Where") return survey.producer(node->inputs[2], "Softmax");
  return only_changes_layout(*node) || node->op == "Cast" ? softmax_behind(survey, node->inputs[0]) : nullptr;
}

std::vector<ActivationProduct> activation_products(const Survey& survey) {
  std::vector<ActivationProduct> products;
  for (const SourceNode* node : survey.chip_nodes("MatMul")) {
    if (!multiplies_activations(survey, *node)) continue;
    products.push_back({node});
    for (const size_t side : {1, 0}) {
      if (softmax_behind(survey, node->inputs[side]) != nullptr) products.back().weights_side = side;
    }
  }
  return products;
}

// A norm's divisor is a Sqrt, and DFC has a layer of its own for the whole norm.
std::vector<const SourceNode*> activation_divisions(const Survey& survey) {
  std::vector<const SourceNode*> divisions = survey.chip_nodes("Div");
  std::erase_if(divisions, [&](const SourceNode* node) {
    return survey.constant_input(*node, 1) != nullptr || survey.producer(node->inputs[1], "Sqrt") != nullptr;
  });
  return divisions;
}

RangesByTensor measure_ranges(const Survey& survey, const std::set<std::string>& tensors,
                              const Samples& samples, const Workshop& shop,
                              const std::vector<InputEdit>& steps) {
  if (tensors.empty()) return {};
  Archive probe = {.source = survey.model(), .directives = {.edits = {.inputs = steps}}};
  probe.source.graph.outputs.clear();
  for (const std::string& tensor : tensors) probe.source.graph.outputs.push_back({tensor});
  const Network network = quiet_network(probe);

  std::vector<ValueId> values;
  for (const GraphPort& port : network.graph().outputs()) {
    if (network.graph().dtype(port.value) == DType::float32 && std::ranges::count(values, port.value) == 0)
      values.push_back(port.value);
  }
  Statistics statistics = gather_statistics(network.graph(), values, samples, shop, "measuring ranges");
  RangesByTensor ranges;
  for (const GraphPort& port : network.graph().outputs()) {
    ValueRange range = {INFINITY, -INFINITY};
    for (const ChannelStatistics& channel : statistics[port.value]) {
      range.low = std::min(range.low, -channel.troughs.values()[0]);
      range.high = std::max(range.high, channel.peaks.values()[0]);
    }
    ranges[port.name] = range.low <= range.high ? range : ValueRange{};
  }
  return ranges;
}

std::optional<MatMulRisk> shift_delta_risk(const ActivationProduct& product, const RangesByTensor& ranges) {
  if (!product.weights_side || ranges.at(product.weights()).high >= kUniformWeight) return std::nullopt;
  return MatMulRisk{
      product.node->name, ranges.at(product.weights()), ranges.at(product.values()), {0, kWidenedWeight}};
}

// Exporters scale the keys after they transpose them.
bool is_transposed_operand(const Survey& survey, const std::string& tensor) {
  const SourceNode* node = survey.producer(tensor);
  if (node == nullptr || only_changes_layout(*node)) return node != nullptr;
  return (node->op == "Mul" || node->op == "Div") && is_transposed_operand(survey, node->inputs[0]);
}

std::string bounds_text(const ValueRange& range) {
  return fmt::format("[{:.3g}, {:.3g}]", range.low + 0.0F, range.high + 0.0F);
}

class RangeFindings {
 public:
  explicit RangeFindings(const Survey& survey) : layers_(likely_layer_names(survey)) {}

  std::string layer_of(const SourceNode& node) const {
    const auto found = layers_.find(node.name);
    return found == layers_.end() ? "fused away" : printable(found->second);
  }

  void add(const Problem& problem, const SourceNode& node, const std::string& detail) {
    add_finding(findings, {&problem,
                           {node.name},
                           {cat(ticked(node.name), " (probably ", layer_of(node), ") ", detail)},
                           problem.repair_evidence.has_value()});
  }

  std::vector<Finding> findings;

 private:
  std::map<std::string, std::string> layers_;
};

void judge_product(const Survey& survey, const ActivationProduct& product, const RangesByTensor& ranges,
                   RangeFindings& found) {
  const SourceNode& node = *product.node;
  if (const std::optional<MatMulRisk> risk = shift_delta_risk(product, ranges)) {
    found.add(kShiftDelta, node,
              cat("multiplies weights in ", bounds_text(risk->weights), " by values in ",
                  bounds_text(risk->values), "; try quantization_param([", found.layer_of(node),
                  "], force_range_in=", bounds_text(risk->widened), ", force_range_index=0)"));
  }
  if (product.weights_side) return;
  const ValueRange first = ranges.at(node.inputs[0]);
  const ValueRange second = ranges.at(node.inputs[1]);
  const std::string detail = cat("multiplies ", bounds_text(first), " by ", bounds_text(second));
  const auto is_transposed = [&](const std::string& tensor) { return is_transposed_operand(survey, tensor); };
  if ((first.high - first.low) * (second.high - second.low) > kHugeSpanProduct) {
    found.add(kHugeProduct, node, detail);
  } else if (first.low < 0 && std::ranges::none_of(node.inputs, is_transposed)) {
    found.add(kSignedProduct, node, detail);
  }
}

}  // namespace

std::vector<MatMulRisk> matmuls_at_risk(const Survey& survey, const Samples& samples, const Workshop& shop) {
  const std::vector<ActivationProduct> products = activation_products(survey);
  std::set<std::string> tensors;
  for (const ActivationProduct& product : products) {
    if (product.weights_side) tensors.insert({product.weights(), product.values()});
  }
  const RangesByTensor ranges = measure_ranges(survey, tensors, samples, shop, {});
  std::vector<MatMulRisk> risks;
  for (const ActivationProduct& product : products) {
    if (const std::optional<MatMulRisk> risk = shift_delta_risk(product, ranges)) risks.push_back(*risk);
  }
  return risks;
}

std::vector<Finding> range_findings(const Survey& survey, const Samples& samples, const Workshop& shop,
                                    const std::vector<InputEdit>& steps) {
  const std::vector<ActivationProduct> products = activation_products(survey);
  const std::vector<const SourceNode*> divisions = activation_divisions(survey);
  std::set<std::string> tensors;
  for (const ActivationProduct& product : products)
    tensors.insert({product.node->inputs[0], product.node->inputs[1]});
  for (const SourceNode* division : divisions) tensors.insert(division->inputs[1]);
  const RangesByTensor ranges = measure_ranges(survey, tensors, samples, shop, steps);

  RangeFindings found(survey);
  for (const ActivationProduct& product : products) judge_product(survey, product, ranges, found);
  for (const SourceNode* division : divisions) {
    const ValueRange range = ranges.at(division->inputs[1]);
    if (range.low >= 0 && range.high > kWideRatio * range.low)
      found.add(kWideDivisor, *division, cat("divides by values in ", bounds_text(range)));
  }
  return std::move(found.findings);
}

std::vector<Finding> unmeasured_range_findings(const Survey& survey) {
  RangeFindings found(survey);
  for (const ActivationProduct& product : activation_products(survey)) {
    const Shape* left = survey.shape(product.node->inputs[0]);
    if (product.weights_side && left != nullptr && left->channels() > kFewestKeysAtRisk)
      found.add(kUnmeasuredAttention, *product.node, cat("attends over ", left->channels(), " keys"));
  }
  return std::move(found.findings);
}

std::vector<const Problem*> range_problems() {
  return {&kShiftDelta, &kUnmeasuredAttention, &kHugeProduct, &kSignedProduct, &kWideDivisor};
}

}  // namespace headrace
