#include "driver/chip/export_chain.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dfc/surgery/nodes.h"
#include "lower/lower.h"

namespace headrace {
namespace {

template <class Scale>
double snr_on_scale(std::span<const double> wanted, std::span<const double> got, Scale scale) {
  double signal = 0;
  double noise = 0;
  for (size_t at = 0; at < wanted.size(); ++at) {
    if (wanted[at] != got[at] && !(std::isnan(wanted[at]) && std::isnan(got[at])))
      noise += std::pow(scale(wanted[at]) - scale(got[at]), 2);
    if (std::isfinite(wanted[at])) signal += std::pow(scale(wanted[at]), 2);
  }
  if (noise == 0) return INFINITY;
  return std::isfinite(noise) ? 10 * std::log10(signal / noise) : -INFINITY;
}

// A detector's boxes of 0..640 would hide ruined scores of 0..1, so large values are also compared
// compressed.
double snr_of_output(const Tensor& original, const Tensor& exported, bool is_ranked) {
  if (original.shape() != exported.shape()) return -INFINITY;
  std::vector<double> wanted = original.to_vector<double>();
  std::vector<double> got = exported.to_vector<double>();
  if (is_ranked) {
    const auto precedes = [](double left, double right) { return std::strong_order(left, right) < 0; };
    std::ranges::sort(wanted, precedes);
    std::ranges::sort(got, precedes);
  }
  return std::min(snr_on_scale(wanted, got, [](double value) { return value; }),
                  snr_on_scale(wanted, got, [](double value) { return std::asinh(value); }));
}

std::set<std::string> tensors_after_ops(const SourceGraph& graph, std::string_view ops) {
  std::set<std::string> results;
  for (const SourceNode& node : graph.nodes) {
    if (is_op_among(node.op, ops)) results.insert(node.outputs.begin(), node.outputs.end());
  }
  return tensors_after(graph, std::move(results));
}

}  // namespace

SourceRunner::SourceRunner(SourceModel model, ParseOptions options, int threads)
    : model_(std::move(model)), options_(std::move(options)), threads_(threads) {}

void SourceRunner::prepare(const TensorsByName& examples) {
  ParseOptions options = options_;
  for (const SourcePort& port : model_.graph.inputs) {
    const auto example = examples.find(port.name);
    if (example != examples.end()) options.input_shapes[port.name] = example->second.shape().to_vector();
  }
  const Graph graph = import_onnx(model_, options).graph;
  inputs_.clear();
  outputs_.clear();
  for (const GraphPort& port : graph.inputs()) inputs_.push_back(port.name);
  for (const GraphPort& port : graph.outputs()) outputs_.push_back(port.name);
  session_ = std::make_unique<Session>(std::make_shared<const Executable>(lower(graph)), threads_);
}

void SourceRunner::run(TensorsByName& tensors) {
  const auto has_changed = [&](const SourcePort& port) {
    const auto given = tensors.find(port.name);
    if (given == tensors.end()) return false;
    return std::exchange(shapes_[port.name], given->second.shape()) != given->second.shape();
  };
  if (std::ranges::count_if(model_.graph.inputs, has_changed) > 0 || session_ == nullptr) prepare(tensors);
  std::vector<Tensor> inputs;
  for (const std::string& name : inputs_) inputs.push_back(tensors.at(name));
  size_t index = 0;
  for (const View& view : session_->run(inputs)) tensors[outputs_[index++]] = view.to_tensor();
}

OutputRatios::OutputRatios(const SourceModel& whole)
    : ranked_(tensors_after_ops(whole.graph, "TopK NonMaxSuppression")),
      chosen_(tensors_after_ops(whole.graph, "TopK NonMaxSuppression ArgMax ArgMin NonZero")) {
  for (const SourcePort& port : whole.graph.outputs) {
    ratios_[port.name] = {};
    if (port.dtype && !is_float(*port.dtype)) chosen_.insert(port.name);
  }
}

void OutputRatios::add(const TensorsByName& original, const TensorsByName& exported) {
  for (auto& [name, ratios] : ratios_)
    ratios.push_back(snr_of_output(original.at(name), exported.at(name), ranked_.contains(name)));
}

std::pair<std::string, double> OutputRatios::worst() const {
  std::pair<std::string, double> found = {"", INFINITY};
  for (const auto& [name, ratios] : ratios_) {
    std::vector<double> sorted = ratios;
    std::ranges::sort(sorted);
    const double snr = sorted.at(chosen_.contains(name) ? sorted.size() / 2 : 0);
    if (snr < found.second) found = {name, snr};
  }
  return found;
}

}  // namespace headrace
