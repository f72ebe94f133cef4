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

}  // namespace headrace
