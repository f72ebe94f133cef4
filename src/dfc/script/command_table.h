// Every command that headrace knows. docs/migration.md has the same list, and a test keeps the two equal.
#pragma once

#include "dfc/script/commands.h"

namespace headrace {

struct ScriptCommand {
  // One of a group has the group's name first: "model_optimization_config(calibration)".
  std::string_view name;
  void (*read)(ScriptCall&, ScriptTranslation&) = nullptr;  // none if it has no effect
  std::string_view keywords;
  std::string_view idle_keywords;  // known, but with no effect
};

std::span<const ScriptCommand> script_commands();

// Whether the command's first argument says what it sets, as that of `model_optimization_config` does.
bool is_command_group(const std::string& name);

// Whether the command puts a layer into the model.
bool adds_a_layer(std::string_view name);

}  // namespace headrace
