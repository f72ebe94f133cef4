#include "dfc/bundle/commands.h"

#include <algorithm>

#include "dfc/script/call.h"
#include "dfc/script/command_table.h"
#include "dfc/script/globs.h"

namespace headrace {
namespace {

using WrittenForm = WrittenArgument::Form;

constexpr std::string_view kDecimalDigits = "0123456789";

bool is_port_layer(const NamedLayer& layer) {
  return layer.kind == "input_layer" || layer.kind == "output_layer";
}

// These place every layer by hand, so they fit only the graph that they were written for.
bool pins_the_mapping(const std::string& command) {
  return command == "place" || command == "context" || command == "bucket" || command == "buffers";
}

// A setting that is repeated after another of its kind overrides that one, and so must stay behind it.
void add_written_once(std::vector<WrittenCommand>& commands, const WrittenCommand& command) {
  const auto same = std::ranges::find(commands, to_string(command),
                                      [](const WrittenCommand& each) { return to_string(each); });
  if (same != commands.end()) {
    const bool is_setting = command.targets.empty() && !adds_a_layer(command.name);
    if (!is_setting || std::ranges::count(same, commands.end(), command.title(), &WrittenCommand::title) == 1)
      return;
    commands.erase(same);
  }
  commands.push_back(command);
}

}  // namespace

std::vector<NamedLayer> named_layers(const SourceModel& model, const Graph& graph,
                                     std::span<const SourceLayer> layers,
                                     std::span<const std::string> end_nodes) {
  std::vector<NamedLayer> named;
  for (const GraphPort& port : graph.inputs())
    named.push_back({cat("input_layer", named.size() + 1), "input_layer", {port.name}});
  for (const SourceLayer& layer : layers) {
    named.push_back({layer.name(), layer.kind});
    for (const int node : layer.nodes) named.back().onnx_nodes.push_back(model.graph.nodes[node].name);
  }
  for (size_t index = 0; index < end_nodes.size(); ++index)
    named.push_back({cat("output_layer", index + 1), "output_layer", {end_nodes[index]}});
  return named;
}

const NamedLayer* layer_with_node(std::span<const NamedLayer> layers, const std::string& node) {
  const auto found = std::ranges::find_if(
      layers, [&](const NamedLayer& layer) { return std::ranges::count(layer.onnx_nodes, node) > 0; });
  return found == layers.end() ? nullptr : &*found;
}

ScriptCarrier::ScriptCarrier(std::span<const NamedLayer> original, std::span<const NamedLayer> part,
                             std::string net)
    : original_(original), part_(part), net_(std::move(net)) {}

const NamedLayer* ScriptCarrier::counterpart(const NamedLayer& layer) const {
  for (const std::string& node : layer.onnx_nodes) {
    for (const NamedLayer& candidate : part_) {
      const bool fits = candidate.kind == layer.kind || !(is_port_layer(candidate) || is_port_layer(layer));
      if (fits && std::ranges::count(candidate.onnx_nodes, node) > 0) return &candidate;
    }
  }
  return nullptr;
}

// DFC derives names such as `conv_feature_splitter4_1` from those of layers, so each of those is replaced.
std::optional<std::string> ScriptCarrier::carry_name(const std::string& name, bool selects) const {
  if (selects && std::ranges::count(original_, name, &NamedLayer::name) == 0) {
    if (const NamedLayer* layer = layer_with_node(part_, name)) return layer->name;
    if (name.starts_with('/') || layer_with_node(original_, name) != nullptr) return std::nullopt;
  }
  const std::string bare = without_scope(name);
  if (const auto declared = declared_.find(bare); declared != declared_.end())
    return declared->second ? std::optional(bare) : std::nullopt;
  std::string carried;
  for (size_t at = 0; at < bare.size();) {
    const size_t number = bare.find_first_of(kDecimalDigits, at);
    size_t end = std::min(bare.find_first_not_of(kDecimalDigits, number), bare.size());
    if (number != std::string::npos &&
        std::ranges::count(original_, bare.substr(at, number - at), &NamedLayer::kind) > 0) {
      const auto layer = std::ranges::find(original_, bare.substr(at, end - at), &NamedLayer::name);
      const NamedLayer* now = layer == original_.end() ? nullptr : counterpart(*layer);
      if (now == nullptr) return std::nullopt;
      carried += now->name;
    } else {
      end = std::min(bare.find('_', at), bare.size() - 1) + 1;
      carried += bare.substr(at, end - at);
    }
    at = end;
  }
  return carried;
}

std::vector<std::string> ScriptCarrier::carry_pattern(const std::string& pattern) const {
  if (!has_wildcard(pattern)) {
    const std::optional<std::string> name = carry_name(pattern, true);
    return name ? std::vector{*name} : std::vector<std::string>();
  }
  const std::string bare = without_scope(pattern);
  std::vector<std::string> names;
  bool matches_a_name = false;
  bool matches_a_node = false;
  for (const NamedLayer& layer : original_) {
    const auto fits = [&](const std::string& node) { return glob_matches(pattern, node); };
    const bool by_name = glob_matches(bare, layer.name);
    const bool by_node = (pattern != bare || pattern.starts_with('/')) && !is_port_layer(layer) &&
                         std::ranges::any_of(layer.onnx_nodes, fits);
    matches_a_name = matches_a_name || by_name;
    matches_a_node = matches_a_node || (by_node && !by_name);
    const NamedLayer* now = by_name || by_node ? counterpart(layer) : nullptr;
    if (now != nullptr) names.push_back(now->name);
  }
  // A pattern of kinds still means the same, and may be for layers that only DFC makes.
  const bool has_number = bare.find_first_of(kDecimalDigits) < bare.find('[');
  const bool stays =
      matches_a_name ? !has_number && !names.empty() : !matches_a_node && !bare.starts_with('/');
  return stays ? std::vector{bare} : names;
}

std::optional<WrittenArgument> ScriptCarrier::carry_value(const ScriptValue& value, bool selects) const {
  WrittenArgument written;
  if (value.kind == ScriptValue::Kind::string && !selects)
    return WrittenArgument{{}, {cat("\"", value.text, "\"")}};
  if (value.kind == ScriptValue::Kind::list) {
    written.form = WrittenForm::list;
    for (const ScriptValue& item : value.items) {
      const std::optional<WrittenArgument> inner = carry_value(item, selects);
      if (!inner) continue;
      if (inner->form == WrittenForm::list && item.kind == ScriptValue::Kind::list) {
        written.items.push_back(cat("[", join(inner->items), "]"));
      } else {
        written.items.insert(written.items.end(), inner->items.begin(), inner->items.end());
      }
    }
    if (value.items.empty()) return written;
  } else if (value.kind == ScriptValue::Kind::glob) {
    written.form = WrittenForm::list;
    for (const std::string& pattern : glob_patterns(value.text))
      std::ranges::copy(carry_pattern(pattern), std::back_inserter(written.items));
  } else if (const std::optional<std::string> name = carry_name(value.text, selects)) {
    return WrittenArgument{{}, {*name}};
  }
  if (std::ranges::any_of(written.items, [](const std::string& item) {
        return !item.starts_with('[') && has_wildcard(item);
      }))
    written.form = WrittenForm::glob;
  return written.items.empty() ? std::nullopt : std::optional(written);
}

std::optional<WrittenCommand> ScriptCarrier::carry_statement(const ScriptStatement& statement) const {
  const ScriptValue& word = statement.command;
  if (pins_the_mapping(word.text) && original_.size() != part_.size()) return std::nullopt;
  WrittenCommand command = {word.text};
  if (word.text == "place") command.name = word.place.text.substr(word.place.offset, word.place.length);
  for (const ScriptValue& target : statement.targets)
    command.targets.push_back(target.kind == ScriptValue::Kind::glob ? "{}" : without_scope(target.text));
  if (word.text == "network_group")
    return WrittenCommand{word.text, {{{}, {net_}, WrittenForm::list}}, command.targets};

  const bool starts_with_layers = statement.arguments.size() > 1 && !is_command_group(word.text) &&
                                  word.text != "normalization" && word.text != "nms_postprocess" &&
                                  word.text != "place";
  for (const auto& [keyword, value] : statement.arguments) {
    const bool selects = keyword ? keyword->text.starts_with("layer") || keyword->text == "loss_layer_names"
                         : word.text == "normalization" ? command.arguments.size() == 2
                                                        : starts_with_layers && command.arguments.empty();
    std::optional<WrittenArgument> argument = carry_value(value, selects);
    if (!argument) return std::nullopt;
    // Other lists have an entry for each of these layers.
    if (keyword && keyword->text == "loss_layer_names" && argument->items.size() < value.items.size())
      return std::nullopt;
    argument->keyword = keyword ? keyword->text : "";
    command.arguments.push_back(std::move(*argument));
  }
  return command;
}

std::vector<WrittenCommand> ScriptCarrier::carry(std::span<const ModelScript> scripts,
                                                 std::vector<std::string>& changes) {
  std::vector<WrittenCommand> commands;
  std::map<std::string, int64_t> dropped;
  for (const ModelScript& script : scripts) {
    for (const ScriptStatement& statement : parse_statements(script.name, script.text)) {
      const std::optional<WrittenCommand> command = carry_statement(statement);
      for (const ScriptValue& target : statement.targets)
        declared_[without_scope(target.text)] = command.has_value();
      if (command) {
        add_written_once(commands, *command);
      } else {
        ++dropped[statement.command.text];
      }
    }
  }
  for (const auto& [name, count] : dropped) {
    changes.push_back(cat("left out ", count_of(count, "line"), " of ", ticked(name),
                          ", written for layers that this part does not have"));
  }
  return commands;
}

std::string ScriptCarrier::carry_json(std::string_view text) const {
  std::string carried;
  for (bool is_quoted = false; !text.empty(); is_quoted = !is_quoted) {
    const std::string piece(text.substr(0, text.find('"')));
    carried += is_quoted ? carry_name(piece, true).value_or(piece) : piece;
    if (piece.size() < text.size()) carried += '"';
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return carried;
}

}  // namespace headrace
