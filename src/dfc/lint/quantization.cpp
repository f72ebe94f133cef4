// Settings of `quantization_param` that DFC refuses.
#include <ranges>

#include "dfc/lint/linter.h"
#include "dfc/rules/sources.h"

namespace headrace {
namespace {

constexpr Problem kRepeatedRange = {
    .code = "script-range-repeated",
    .title = "Two lines force an input range on one layer",
    .dfc_error =
        "\"ValidationError\" for a tuple of length 4 in DFC 3.31, although its shift-delta error suggests "
        "these lines",
    .fix =
        "Keep one line, and widen its input by the whole factor; `headrace explain` works that out from the "
        "log",
    .evidence = Evidence::confirmed,
    .source = "A public user report on a retrained YOLO11n",
    .repair_evidence = Evidence::unconfirmed};

constexpr Problem kRangeWithoutZero = {
    .code = "script-range-zero",
    .severity = Severity::warning,
    .title = "A forced input range leaves out zero",
    .dfc_error = "\"KeyError: 'force_range_in'\", or the shift-delta error again",
    .fix = "Extend the range to 0",
    .source = "https://github.com/fh1m/mongla_ws",
    .repair_evidence = Evidence::reported};

constexpr Problem kWideMatmul = {
    .code = "script-16-bit-matmul",
    .title = "The script asks for 16 bits in a matmul",
    .dfc_error = "\"Unsupported value\" for precision_mode, or a crash of the allocator",
    .fix = "Leave attention at 8 bits; convs away from it may have 16",
    .evidence = Evidence::confirmed,
    .source = "https://community.hailo.ai/t/19530",
    .repair_evidence = Evidence::reported};

constexpr Problem kWideAttention = {
    .code = "script-16-bit-attention",
    .severity = Severity::warning,
    .title = "The script asks for 16 bits in a softmax, or in a layer that feeds a matmul",
    .dfc_error = "A crash of the allocator, a NaN exponent, or \"needs super-defuse\"",
    .fix = "Leave attention, and the layers that make its queries, keys and values, at 8 bits",
    .source = "https://community.hailo.ai/t/19530"};

constexpr Problem kWideSequence = {
    .code = "script-16-bit-tokens",
    .severity = Severity::warning,
    .title = "The script asks for 16 bits in a sequence of 784 tokens or more",
    .dfc_error = "\"needs super-defuse\"",
    .fix = "Leave these layers at 8 bits, or keep the tokens on their grid, with 1x1 Convs for dense layers",
    .evidence = Evidence::single_source,
    .source = kOperatorProbes};

constexpr Problem kWideOutput = {
    .code = "script-16-bit-output",
    .severity = Severity::note,
    .title = "The script asks for 16-bit outputs",
    .dfc_error =
        "No error, but DFC 3.33 has returned some of one model's 12 outputs as 8 bits with stale scales",
    .fix = "Check the outputs' types in the HEF, with `headrace inspect`",
    .source = "https://community.hailo.ai/t/19705"};

std::vector<ScriptLayer> layers_set_by(const Linter& linter, const ScriptStatement& statement) {
  return linter.select(*argument_of(statement, "layers", 0)).value_or(std::vector<ScriptLayer>());
}

const ScriptValue* setting_in(const ScriptStatement& statement, std::string_view keyword) {
  return statement.command.text == "quantization_param" ? argument_of(statement, keyword) : nullptr;
}

// The fault's text is the layers' names, and then `predicate`.
void blame_layers(Linter& linter, const Problem& problem, const ScriptValue& setting,
                  const std::set<std::string>& layers, std::string_view predicate) {
  ScriptFault& fault = linter.faults.emplace_back(
      ScriptFault{&problem, setting.place, cat(printable(join(layers)), " ", predicate)});
  for (const std::string& name : layers) {
    if (const SourceLayer* layer = linter.layer_named(name))
      fault.onnx_nodes.push_back(linter.node(layer->nodes[0]).name);
  }
}

// The splitter of a fused projection only hands its parts on.
bool feeds_matmul(const Linter& linter, const SourceLayer& layer) {
  const auto index = &layer - linter.layers.data();
  return std::ranges::any_of(linter.layers, [&](const SourceLayer& reader) {
    if (std::ranges::count(reader.inputs, index) == 0) return false;
    const bool hands_on = reader.kind == "feature_splitter" || reader.kind == "slice";
    return reader.kind == "matmul" || (hands_on && feeds_matmul(linter, reader));
  });
}

// The report is of [1,784,256].
bool writes_long_sequence(const Linter& linter, const SourceLayer& layer) {
  const Shape* shape = linter.cut.shape(linter.node(layer.nodes[0]).outputs[0]);
  return shape != nullptr && shape->rank() == 3 && (*shape)[1] >= 784 && (*shape)[2] >= 256;
}

// The zoo gives 16 bits to single steps of a softmax, so a part of a layer counts only in a matmul.
const Problem* problem_with_16_bits(const Linter& linter, const ScriptLayer& selected) {
  const SourceLayer* layer = linter.layer_named(selected.name);
  if (layer == nullptr) return nullptr;
  if (layer->kind == "matmul") return &kWideMatmul;
  if (selected.is_part) return nullptr;
  if (feeds_matmul(linter, *layer)) return &kWideAttention;
  return writes_long_sequence(linter, *layer) ? &kWideSequence : nullptr;
}

void lint_range_ends(Linter& linter, const ScriptValue& range) {
  const std::vector<float> ends = GivenValue("force_range_in", range).numbers();
  for (size_t low = 0; low + 1 < ends.size(); low += 2) {
    if (ends[low] > 0 || ends[low + 1] < 0)
      linter.faults.push_back(
          {&kRangeWithoutZero, range.place, cat("it is ", ends[low], "..", ends[low + 1])});
  }
}

}  // namespace

void lint_forced_ranges(Linter& linter) {
  std::set<std::string> forced;
  for (const ScriptStatement& statement : linter.statements) {
    const ScriptValue* range = setting_in(statement, "force_range_in");
    if (range == nullptr) continue;
    std::set<std::string> repeated;
    for (const ScriptLayer& layer : layers_set_by(linter, statement)) {
      if (!layer.is_part) repeated.insert(layer.name);
    }
    std::erase_if(repeated, [&](const std::string& layer) { return forced.insert(layer).second; });
    if (repeated.empty()) {
      lint_range_ends(linter, *range);
    } else {
      blame_layers(linter, kRepeatedRange, *range, repeated, "had a range forced by an earlier line");
    }
  }
}

// A later line overrides an earlier one, so they are read from the last.
void lint_precisions(Linter& linter) {
  std::set<std::pair<ScriptLayer::Role, std::string>> settled;
  for (const ScriptStatement& statement : std::views::reverse(linter.statements)) {
    const ScriptValue* mode = setting_in(statement, "precision_mode");
    if (mode == nullptr) continue;
    std::map<const Problem*, std::set<std::string>> blamed;
    bool has_output = false;
    for (const ScriptLayer& layer : layers_set_by(linter, statement)) {
      if (!settled.emplace(layer.role, layer.name).second) continue;
      has_output = has_output || layer.role == ScriptLayer::Role::output;
      blamed[problem_with_16_bits(linter, layer)].insert(layer.name);
    }
    if (mode->text.find("16") == std::string::npos) continue;
    if (has_output) linter.faults.push_back({&kWideOutput, mode->place, ticked(mode->text)});
    for (const Problem* problem : {&kWideMatmul, &kWideAttention, &kWideSequence}) {
      if (blamed.contains(problem))
        blame_layers(linter, *problem, *mode, blamed.at(problem), cat("would be ", ticked(mode->text)));
    }
  }
}

std::vector<const Problem*> quantization_problems() {
  return {&kRepeatedRange, &kRangeWithoutZero, &kWideMatmul, &kWideAttention, &kWideSequence, &kWideOutput};
}

}  // namespace headrace
