#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "cli/command_list.h"

namespace headrace {
namespace {

// If the command is `compile`, the words of its sibling `export`, with what the two have in common.
std::vector<std::string> matching_export(const CLI::App& app, std::vector<std::string> words) {
  const CLI::App& chosen = *app.get_subcommands().at(0);
  words.push_back(app.get_name());
  if (!chosen.get_subcommands().empty()) return matching_export(chosen, std::move(words));
  if (chosen.get_name() != "compile") return {};
  words.emplace_back("export");
  const CLI::App& sibling = *app.get_subcommand("export");
  for (const CLI::Option* option : chosen.get_options()) {
    const std::string name = option->get_name();
    if (option->count() == 0 || sibling.get_option_no_throw(name) == nullptr) continue;
    if (name == "--output" || name == "--dump-dir" || option->get_group() == "General") continue;
    bool is_named = option->get_positional();
    for (const std::string& value : option->results()) {
      if (!std::exchange(is_named, option->get_expected_min() > 1)) words.push_back(name);
      if (option->get_expected_min() > 0) words.push_back(value);
    }
  }
  if (sibling.get_option_no_throw("--to") != nullptr) words.insert(words.end(), {"--to", "dfc"});
  return words;
}

// A flag that takes several node names would take MODEL too, so its list is closed before the name of a file.
std::vector<const char*> with_lists_closed(std::span<const char* const> words) {
  const auto names_file = [](const std::filesystem::path& word) {
    const std::filesystem::path extension = word.extension();
    std::error_code unknown;
    return word == "-" || extension == ".onnx" || extension == ".hra" || extension == ".har" ||
           (exists(word, unknown) && !is_directory(word, unknown));
  };
  std::vector<const char*> closed;
  std::optional<int> names;  // so far, in a list that is open
  for (const char* given : words) {
    const std::string_view word = given;
    const std::string_view flag = word.substr(0, word.find('='));
    if (flag == "--start-node-names" || flag == "--end-node-names" || flag == "--split-at") {
      names = flag == word ? 0 : 1;
    } else if (names > 0 && names_file(word)) {
      closed.push_back("--");
      names.reset();
    } else {
      names = names && !word.starts_with('-') ? std::optional(*names + 1) : std::nullopt;
    }
    closed.push_back(given);
  }
  return closed;
}

Error usage_error(const CLI::App& app, const CLI::ParseError& error, std::span<const char* const> words) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  if (!chosen.empty() && chosen[0]->get_require_subcommand_min() > 0)
    return usage_error(*chosen[0], error, words.subspan(1));
  const std::string group = app.get_parent() == nullptr ? "" : app.get_name() + " ";
  std::vector<std::string> known;
  if (chosen.empty()) {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  } else {
    for (const CLI::Option* option : chosen[0]->get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  }
  const std::string help =
      cat("see `headrace ", group, chosen.empty() ? "" : chosen[0]->get_name() + " ", "--help`");
  for (std::string word : words) {
    if (word == "--") break;
    word = word.substr(0, word.find('='));
    if ((!chosen.empty() && !word.starts_with("--")) || std::ranges::count(known, word) > 0) continue;
    if (word == "--lora" && std::ranges::count(known, "--merge-lora") > 0) {
      return {"usage", cat("`", chosen[0]->get_name(), "` has no flag `--lora`"),
              "`chat`, `serve` and `bench` load an adapter as they start; --merge-lora makes one part of the "
              "weights"};
    }
    const std::vector<std::string> near = near_matches(word, known, 1);
    return {"usage",
            chosen.empty() ? cat("there is no command ", ticked(group + word))
                           : cat("`", group, chosen[0]->get_name(), "` has no flag ", ticked(word)),
            near.empty() ? help : cat("did you mean ", ticked(near[0]), "?")};
  }
  if (!chosen.empty() && chosen[0]->get_name() == "run" && error.get_name() == "RequiredError")
    return {"usage", printable(error.what()), help + "; a language model takes text, with `headrace chat`"};
  return {"usage", printable(error.what()), help};
}

}  // namespace

Arguments parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app(
      "headrace compiles trained networks for dataflow NPUs, and runs them exactly on the CPU.\nIt cannot "
      "write a HEF for a Hailo chip.",
      "headrace");
  app.set_version_flag("--version", "headrace " HEADRACE_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(34);
  app.footer(
      "Example:\n  headrace compile yolov8n.onnx --calib images/ -o yolo.hrp\n  headrace run yolo.hrp "
      "photo.jpg --draw boxes.jpg");
  add_commands(app, arguments);
  add_zoo_commands(app, arguments);
  try {
    const std::vector<const char*> closed = with_lists_closed(std::span(words, count));
    app.parse(static_cast<int>(closed.size()), closed.data());
  } catch (const CLI::Success& request) {
    app.exit(request);
    return {};
  } catch (const CLI::ParseError& error) {
    throw count < 2 ? Error("usage", "a command is needed", "see `headrace --help`")
                    : usage_error(app, error, std::span(words, count).subspan(1));
  }
  arguments.export_words = matching_export(app, {});
  return arguments;
}

}  // namespace headrace
