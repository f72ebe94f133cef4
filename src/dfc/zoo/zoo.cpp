#include "dfc/zoo/zoo.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "base/error.h"

namespace headrace {
namespace {

bool is_zoo_file(const std::filesystem::path& path) {
  std::error_code unknown;
  return std::filesystem::is_regular_file(path, unknown);
}

// `folder` may be a checkout, the package in it, or the package's `cfg`.
std::filesystem::path zoo_cfg_under(const std::filesystem::path& folder) {
  for (const std::filesystem::path& cfg : {folder / "hailo_model_zoo/cfg", folder / "cfg", folder}) {
    if (std::error_code unknown; std::filesystem::is_directory(cfg / "networks", unknown) &&
                                 std::filesystem::is_directory(cfg / "alls", unknown))
      return cfg;
  }
  return {};
}

// Only Python knows where its packages are, and the zoo is usually an editable install. It is not imported.
std::filesystem::path installed_zoo_cfg() {
  constexpr const char* kQuestion =
      "python3 -c 'import sys; sys.path = list(filter(None, sys.path)); import importlib.util as u; "
      "sys.stdout.write(next(iter(u.find_spec(\"hailo_model_zoo\").submodule_search_locations)))' "
      "2>/dev/null </dev/null";
  FILE* answer = popen(kQuestion, "r");
  if (answer == nullptr) return {};
  std::array<char, 4096> folder = {};
  const size_t size = std::fread(folder.data(), 1, folder.size(), answer);
  pclose(answer);
  return size == 0 ? std::filesystem::path() : zoo_cfg_under(std::string(folder.data(), size));
}

}  // namespace

Zoo Zoo::find(const std::string& folder, const std::string& recipe_file) {
  if (!folder.empty()) {
    if (const std::filesystem::path cfg = zoo_cfg_under(folder); !cfg.empty()) return Zoo(cfg);
    throw Error("zoo-dir",
                cat(ticked(folder), " is no model zoo: it has no `cfg` with `networks` and `alls`"),
                "name a checkout of hailo_model_zoo, or leave out --zoo-dir");
  }
  if (std::error_code unknown; !recipe_file.empty()) {
    const std::filesystem::path above =
        std::filesystem::absolute(recipe_file, unknown).parent_path().parent_path();
    if (zoo_cfg_under(above) == above) return Zoo(above);
  }
  return Zoo(installed_zoo_cfg());
}

ZooRecipe Zoo::recipe_named(const std::string& name) const {
  const std::filesystem::path file = cfg_ / "networks" / (name + ".yaml");
  if (is_zoo_file(file)) return read_recipe(file);
  std::vector<std::string> names;
  std::error_code unknown;
  for (const auto& entry : std::filesystem::directory_iterator(cfg_ / "networks", unknown))
    names.push_back(entry.path().stem());
  std::ranges::sort(names);
  std::vector<std::string> near = near_matches(name, names);
  std::ranges::transform(near, near.begin(), ticked);
  throw Error("zoo-recipe", cat("the zoo in ", ticked(cfg_.string()), " has no network ", ticked(name)),
              cat(near.empty() ? "" : cat("did you mean ", join(near, " or "), "? "),
                  "--yaml takes a recipe of your own; with no name, one is worked out from the model"));
}

std::filesystem::path Zoo::script_of(const ZooRecipe& recipe, const std::string& chip,
                                     bool for_performance) const {
  if (recipe.script.empty()) return {};
  std::vector<std::filesystem::path> folders;
  if (exists()) {
    if (for_performance) folders.push_back(cfg_ / "alls" / chip / "performance");
    folders.push_back(cfg_ / "alls" / chip / "base");
    folders.push_back(cfg_ / "alls/generic");
  }
  folders.push_back(recipe.file.parent_path());
  folders.emplace_back();
  for (const std::filesystem::path& folder : folders) {
    if (is_zoo_file(folder / recipe.script)) return folder / recipe.script;
  }
  if (!exists()) return {};
  throw Error("zoo-recipe",
              cat(ticked(recipe.file.string()), " names the script ", ticked(recipe.script),
                  ", which the zoo does not have for ", printable(chip)),
              "put it in `alls/generic` or beside the recipe, or pass --model-script");
}

}  // namespace headrace
