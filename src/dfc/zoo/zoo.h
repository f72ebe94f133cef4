// The vendor's model zoo on disk, and its recipes: docs/zoo.md.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "program/processing.h"

namespace headrace {

// What a network's YAML file and its bases say. What they leave out is empty.
struct ZooRecipe {
  std::string name;
  std::filesystem::path file;
  std::string model_file;  // under the zoo's data folder
  std::string script;      // a file's name, or a path
  std::vector<std::string> start_nodes;
  std::vector<std::string> end_nodes;
  // By start node or input. The shape of the only one may have no name.
  std::map<std::string, std::vector<int64_t>> start_shapes;
  std::optional<ResizeMode> resize_mode;
  std::vector<float> mean;
  std::vector<float> std;
  std::vector<std::string> missing_bases;  // only when there is no zoo to find them in
};

class Zoo {
 public:
  // The one in `folder` if that is given; else the one that holds `recipe_file`, or that `python3` would
  // import; else none. Throws Error `zoo-dir`.
  static Zoo find(const std::string& folder, const std::string& recipe_file);

  bool exists() const { return !cfg_.empty(); }
  const std::filesystem::path& cfg() const { return cfg_; }

  // These throw Error `zoo-recipe`.
  ZooRecipe recipe_named(const std::string& name) const;
  ZooRecipe read_recipe(const std::filesystem::path& file) const;
  // Empty if the recipe names none, or it is missing and so is the zoo.
  std::filesystem::path script_of(const ZooRecipe& recipe, const std::string& chip,
                                  bool for_performance) const;

 private:
  explicit Zoo(std::filesystem::path cfg) : cfg_(std::move(cfg)) {}

  std::filesystem::path cfg_;  // the folder of `networks`, `base` and `alls`
};

}  // namespace headrace
