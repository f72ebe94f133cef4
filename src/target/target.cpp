#include "target/target.h"

#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "target/target_file.h"

namespace headrace {
namespace {

struct BuiltInTarget {
  std::string_view name;
  std::string_view yaml;
};

// From `./dev bench silicon`, on families of models left out of the fit: docs/estimates.md.
constexpr EstimateError kMeasuredError = {0.21, 0.68};

constexpr std::array kBuiltInTargets = {
#include "built_in_targets.inc"
};

// A missing file should be reported as one, and not as a misspelt name.
bool names_a_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return path.has_parent_path() || path.extension() == ".yaml" || path.extension() == ".yml" ||
         std::filesystem::is_regular_file(path, ignored);
}

}  // namespace

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const BuiltInTarget& target : kBuiltInTargets) names.emplace_back(target.name);
  names.emplace_back("cpu");
  return names;
}

std::optional<EstimateError> measured_error(const Hardware& hardware) {
  if (hardware.name != "hailo8" && hardware.name != "hailo8l") return std::nullopt;
  const Hardware compared = *load_target(hardware.name);
  return hardware == compared ? std::optional(kMeasuredError) : std::nullopt;
}

std::optional<Target> load_target(const std::string& name_or_path) {
  if (name_or_path == "cpu") return std::nullopt;
  for (const BuiltInTarget& target : kBuiltInTargets) {
    if (target.name == name_or_path) return parse_target(target.yaml, name_or_path);
  }
  if (names_a_file(name_or_path)) return parse_target(read_file(name_or_path).text(), name_or_path);

  const std::vector<std::string> names = target_names();
  const std::vector<std::string> near = near_matches(name_or_path, names, 1);
  throw Error("target-unknown", cat("there is no target ", ticked(name_or_path)),
              cat(near.empty() ? "" : cat("did you mean ", ticked(near[0]), "? "), "choose one of ",
                  join(names), ", or give the path of a target YAML file"));
}

}  // namespace headrace
