#include "dfc/script/translate.h"

#include <algorithm>
#include <limits>

#include "dfc/script/command_table.h"

namespace headrace {
namespace {

// The commands of a group, or with none, the words that a statement may start with.
std::vector<std::string> command_words(const std::string& group) {
  std::vector<std::string> words;
  for (const ScriptCommand& command : script_commands()) {
    const std::string_view name = command.name;
    if (group.empty()) {
      words.emplace_back(name.substr(0, name.find('(')));
    } else if (name.starts_with(group + "(")) {
      words.emplace_back(name.substr(group.size() + 1, name.size() - group.size() - 2));
    }
  }
  return words;
}

// Null for a command that is like none that we know: the vendor has more.
const ScriptCommand* find_command(const ScriptStatement& statement, Reporter& reporter) {
  const std::string group = is_command_group(statement.command.text) ? statement.command.text : "";
  if (!group.empty() && (statement.arguments.empty() || statement.arguments[0].keyword)) {
    throw statement.command.place.error("script-command", cat(ticked(group), " must first say what it sets"),
                                        cat("start with one of ", join(command_words(group))));
  }
  const ScriptValue& word = group.empty() ? statement.command : statement.arguments[0].value;
  const std::string name = group.empty() ? word.text : cat(group, "(", word.text, ")");
  const std::span<const ScriptCommand> commands = script_commands();
  if (const auto found = std::ranges::find(commands, name, &ScriptCommand::name); found != commands.end())
    return &*found;

  std::string help = suggestion(word.text, command_words(group));
  for (const ScriptCommand& command : commands) {
    if (command.name.ends_with(cat("(", word.text, ")")))
      help = cat("did you mean ", ticked(command.name), "?");
  }
  if (!help.empty())
    throw word.place.error("script-command", cat("there is no command ", ticked(name)), help);
  PlacedReporter(word.place, reporter)
      .warn("script-unknown", cat("headrace knows no command ", ticked(name), ", so it is skipped"),
            "docs/migration.md lists those that take effect");
  return nullptr;
}

void declare_targets(const ScriptStatement& statement, ScriptLayers& layers) {
  const std::string& command = statement.command.text;
  for (const ScriptValue& target : statement.targets) {
    const std::string name = without_scope(target.text);
    if (command == "defuse" && !statement.arguments.empty()) {
      layers.declare_part(name, statement.arguments[0].value.text);
    } else if (adds_a_layer(command)) {
      layers.declare_layer(name);
    } else {
      layers.declare_plumbing(name);
    }
  }
}

// What has no effect, for one note that names each command once.
class IdleCommands {
 public:
  void add(const ScriptCommand& command, const ScriptCall& call) {
    if (command.read == nullptr) keywords_.try_emplace(command.name);
    for (const std::string& keyword : words_of(command.idle_keywords)) {
      if (call.keyword(keyword)) keywords_[command.name].insert(keyword);
    }
  }

  void report(Reporter& reporter) const {
    std::vector<std::string> lines;
    for (const auto& [name, keywords] : keywords_)
      lines.push_back(cat(name, keywords.empty() ? "" : ": ", join(keywords)));
    if (!lines.empty())
      reporter.report(
          {Severity::note, "script-ignored", "these parts of the script have no effect in headrace", lines});
  }

 private:
  std::map<std::string_view, std::set<std::string>> keywords_;
};

int64_t parameter_count(const Graph& graph) {
  int64_t count = 0;
  for (const Node* node : graph.nodes()) {
    for (const ValueId input : node->inputs)
      count += graph.constant(input) != nullptr ? graph.constant(input)->size() : 0;
  }
  return count;
}

}  // namespace

void ScriptTranslation::approximate(const TextPlace& place, const std::string& how) {
  if (approximations.insert(how).second)
    reporter.note("script-approximated", cat(place.position(), ": ", how));
}

std::vector<ScriptValue> files_named_by(const ModelScript& script) {
  std::vector<ScriptValue> paths;
  for (const ScriptStatement& statement : parse_statements(script.name, script.text)) {
    if (statement.command.text != "nms_postprocess") continue;
    ScriptCall call(statement.command.text, statement.command.place, statement.arguments);
    if (const auto path = nms_config_path(call)) paths.push_back(path->value());
  }
  return paths;
}

Directives translate_scripts(std::span<const ModelScript> scripts, const ScriptedModel* model,
                             Reporter& reporter) {
  ScriptTranslation translation = {reporter, model != nullptr ? ScriptLayers(*model) : ScriptLayers()};
  IdleCommands idle;
  for (const ModelScript& script : scripts) {
    translation.script = &script;
    const std::vector<ScriptStatement> statements = parse_statements(script.name, script.text);
    if (statements.empty()) reporter.note("script-empty", cat(ticked(script.name), " has no commands"));
    for (const ScriptStatement& statement : statements) declare_targets(statement, translation.layers);
    for (const ScriptStatement& statement : statements) {
      const ScriptCommand* command = find_command(statement, reporter);
      if (command == nullptr) continue;
      const auto arguments = std::span(statement.arguments).subspan(command->name.ends_with(')') ? 1 : 0);
      ScriptCall call(command->name, statement.command.place, arguments, statement.targets);
      idle.add(*command, call);
      if (command->read == nullptr) continue;
      call.check_keywords(words_of(cat(command->keywords, ", ", command->idle_keywords)), reporter);
      command->read(call, translation);
      call.expect_no_more_values();
    }
  }
  settle_levels(translation,
                model != nullptr ? parameter_count(model->graph) : std::numeric_limits<int64_t>::max());
  idle.report(reporter);
  return std::move(translation.directives);
}

std::optional<TextPlace> command_at_fault(std::span<const ModelScript> scripts, const ScriptedModel& model,
                                          FunctionRef<bool(const Directives&)> fails) {
  struct Command {
    size_t script;
    TextPlace place;
    size_t start;  // of its statement
  };
  std::vector<Command> commands;
  for (size_t script = 0; script < scripts.size(); ++script) {
    for (const ScriptStatement& statement : parse_statements(scripts[script].name, scripts[script].text)) {
      const TextPlace& place = statement.command.place;
      // The method form only places layers, which has no effect.
      if (statement.command.text != "place")
        commands.push_back(
            {script, place, statement.targets.empty() ? place.offset : statement.targets[0].place.offset});
    }
  }
  const auto is_sound_before = [&](const Command& command) {
    std::vector<ModelScript> earlier(scripts.begin(),
                                     scripts.begin() + static_cast<int64_t>(command.script) + 1);
    earlier.back().text.resize(command.start);
    Reporter silent;
    return !fails(translate_scripts(earlier, &model, silent));
  };
  const auto after = std::ranges::partition_point(commands, is_sound_before);
  return after == commands.begin() ? std::nullopt : std::optional(std::prev(after)->place);
}

}  // namespace headrace
