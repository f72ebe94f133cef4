// An `nms_postprocess` and its JSON file, against the heads that the model has.
#include <algorithm>
#include <cmath>

#include "dfc/lint/linter.h"
#include "dfc/script/commands.h"

namespace headrace {
namespace {

constexpr Problem kContradictoryNms = {
    .code = "nms-config",
    .title = "The NMS settings contradict the model",
    .dfc_error = "\"NMSConfigPostprocessException\", or wrong boxes",
    .fix = "Name the last Conv of each head, and give the model's own class count, strides and image size",
    .evidence = Evidence::reported,
    .source = "https://community.hailo.ai/t/5033",
    .repair_evidence = Evidence::unconfirmed};

constexpr Problem kInferredNms = {
    .code = "nms-inferred",
    .severity = Severity::warning,
    .title = "`nms_postprocess` has no JSON file, so DFC must find the heads itself",
    .dfc_error = "\"Cannot infer bbox conv layers\"",
    .fix = "Give a JSON file that names the last Conv of each head",
    .source = "A public user report on a YOLOv8s with one class",
    .repair_evidence = Evidence::unconfirmed};

class NmsLint {
 public:
  NmsLint(Linter& linter, const ScriptCall& command, const ScriptValue& file)
      : linter_(linter), command_(command), config_("nms_postprocess", file.place, file.members) {
    // A script that resizes changes what the sizes refer to.
    const auto resizes = [](const ScriptStatement& line) { return line.command.text == "resize"; };
    const std::vector<SourcePort>& inputs = linter.cut.model().graph.inputs;
    const Shape* input = inputs.empty() ? nullptr : linter.cut.shape(inputs[0].name);
    if (input != nullptr && input->rank() == 4 && std::ranges::none_of(linter.statements, resizes))
      image_ = (*input)[1] <= 4 ? input->slice(2, 4) : input->slice(1, 3);
  }

  void run() {
    const std::optional<GivenValue> decoders = config_.keyword("bbox_decoders");
    for (const GivenValue& decoder : decoders ? decoders->items() : std::vector<GivenValue>())
      check_decoder({"bbox_decoders", decoder.place(), decoder.value().members});
    if (const auto size = setting("image_dims"); size && image_) {
      const std::vector<float> given = size->numbers();
      if (!std::ranges::equal(given, image_->sizes(), {}, {},
                              [](int64_t side) { return static_cast<float>(side); }))
        blame(*size, cat("`image_dims` is [", join(given, ","), "], but the model's images are ", *image_));
    }
  }

 private:
  std::optional<GivenValue> setting(std::string_view key) const {
    return command_.keyword(key) ? command_.keyword(key) : config_.keyword(key);
  }

  // One wrong setting misfits every level, and is told once.
  void blame(const GivenValue& value, std::string detail, const SourceNode* conv = nullptr) {
    if (!blamed_.insert(&value.value()).second) return;
    linter_.faults.push_back({&kContradictoryNms, value.place(), std::move(detail),
                              conv == nullptr ? std::vector<std::string>() : std::vector{conv->name}});
  }

  bool ends_model(const SourceLayer& layer) const {
    return std::ranges::any_of(layer.nodes, [this](int node) {
      return std::ranges::count(linter_.end_nodes, linter_.node(node).name) > 0;
    });
  }

  // The Conv that the key names. Null if it names none, or leaves DFC to find it.
  const SourceNode* head(const ScriptCall& decoder, std::string_view key) {
    const std::optional<GivenValue> name = decoder.keyword(key);
    if (!name || name->is("")) return nullptr;
    const SourceLayer* layer = linter_.layer_named(name->value().text);
    if (layer != nullptr && layer->kind == "conv" && ends_model(*layer)) {
      const SourceNode& conv = linter_.node(layer->nodes[0]);
      return conv.op == "Conv" && linter_.cut.shape(conv.outputs[0])->rank() == 4 ? &conv : nullptr;
    }
    std::vector<std::string> ends;
    for (const SourceLayer& other : linter_.layers) {
      if (ends_model(other)) ends.push_back(printable(other.name()));
    }
    blame(*name,
          cat(ticked(name->value().text), " is not one of the model's last convs; it ends at ", join(ends)));
    return nullptr;
  }

  void check_decoder(const ScriptCall& decoder) {
    const SourceNode* boxes = head(decoder, "reg_layer");
    const SourceNode* scores = head(decoder, "cls_layer");
    const SourceNode* encoded = head(decoder, "encoded_layer");
    const std::optional<GivenValue> widths = decoder.keyword("w");
    const int64_t anchors = widths ? std::ssize(widths->items()) : 1;
    for (const SourceNode* conv : {boxes, scores, encoded, head(decoder, "objectness_layer")})
      check_stride(decoder, conv);
    check_channels("classes", scores, anchors, 0);
    check_channels("regression_length", boxes, 4, 0);
    // A segmenter's mask coefficients follow its scores.
    if (!config_.keyword("proto")) check_channels("classes", encoded, anchors, 5);
  }

  void check_stride(const ScriptCall& decoder, const SourceNode* conv) {
    const std::optional<GivenValue> stride = decoder.keyword("stride");
    if (!stride || conv == nullptr || !image_) return;
    const int64_t columns = (*linter_.cut.shape(conv->outputs[0]))[3];
    if (std::abs(static_cast<double>((*image_)[1]) / stride->number() - static_cast<double>(columns)) < 1)
      return;
    blame(*stride,
          cat("`stride` is ", stride->number(), ", but ", ticked(conv->name), " has ",
              count_of(columns, "column"), " for ", (*image_)[1], " pixels"),
          conv);
  }

  // The Conv must have `groups` times the setting plus `extra`.
  void check_channels(std::string_view key, const SourceNode* conv, int64_t groups, int64_t extra) {
    const std::optional<GivenValue> given = setting(key);
    if (!given || conv == nullptr) return;
    const int64_t channels = (*linter_.cut.shape(conv->outputs[0]))[1];
    const int64_t count = given->integer(0, 1 << 20);
    if (channels == groups * (count + extra)) return;
    blame(*given,
          cat(ticked(key), " is ", count, ", which needs ", count_of(groups * (count + extra), "channel"),
              ", but ", ticked(conv->name), " has ", channels),
          conv);
  }

  Linter& linter_;
  const ScriptCall& command_;
  ScriptCall config_;
  std::optional<Shape> image_;  // height and width
  std::set<const ScriptValue*> blamed_;
};

void lint_nms_statement(Linter& linter, const ScriptStatement& statement) {
  ScriptCall command(statement.command.text, statement.command.place, statement.arguments);
  const std::optional<GivenValue> path = nms_config_path(command);
  if (!path) {
    if (command.optional("meta_arch")) linter.faults.push_back({&kInferredNms, command.place()});
    return;
  }
  for (const ModelScript& script : linter.scripts) {
    if (script.text.data() != command.place().text.data()) continue;
    const auto& [name, text] = *script.files.find(path->value().text);
    const ScriptValue file = parse_json_object(name, text);
    NmsLint(linter, command, file).run();
  }
}

}  // namespace

void lint_nms(Linter& linter) {
  for (const ScriptStatement& statement : linter.statements) {
    if (statement.command.text == "nms_postprocess") lint_nms_statement(linter, statement);
  }
}

std::vector<const Problem*> nms_problems() { return {&kContradictoryNms, &kInferredNms}; }

}  // namespace headrace
