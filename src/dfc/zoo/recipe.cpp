// Reading a network's YAML file, with those that it is based on.
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/error.h"
#include "base/file.h"
#include "base/text_file.h"
#include "dfc/zoo/zoo.h"

namespace headrace {
namespace {

// Real recipes have up to ten or so, and a cycle has no end.
constexpr int kMaxRecipeFiles = 100;

Error faulty_recipe(const std::filesystem::path& file, std::string_view fault) {
  return {"zoo-recipe", cat(ticked(file.string()), " ", fault),
          "compare it with one in the zoo's `networks`"};
}

// The files of one recipe. A file overrides its bases, and a later base an earlier one.
class RecipeFiles {
 public:
  RecipeFiles(const Zoo& zoo, const std::filesystem::path& file) : zoo_(zoo) { add(file); }

  const std::vector<std::string>& missing() const { return missing_; }

  // Null if no file has it.
  YAML::Node find(std::initializer_list<const char*> keys) const {
    for (auto file = files_.rbegin(); file != files_.rend(); ++file) {
      if (const std::optional<YAML::Node> found = find_in(*file, keys)) return *found;
    }
    return {};
  }

  std::string text(std::initializer_list<const char*> keys) const {
    const std::vector<std::string> all = list<std::string>(find(keys));
    return all.empty() ? "" : all[0];
  }

  // Recipes write a list of one without its brackets.
  template <class Item>
  static std::vector<Item> list(const YAML::Node& node) {
    if (!node || node.IsNull()) return {};
    return node.IsSequence() ? node.as<std::vector<Item>>() : std::vector{node.as<Item>()};
  }

 private:
  static std::optional<YAML::Node> find_in(const YAML::Node& node, std::span<const char* const> keys) {
    if (keys.empty()) return node;
    return node.IsMap() && node[keys[0]] ? find_in(node[keys[0]], keys.subspan(1)) : std::nullopt;
  }

  void add(const std::filesystem::path& file) {
    if (++opened_ > kMaxRecipeFiles) throw faulty_recipe(file, "is among its own bases");
    try {
      const YAML::Node content = YAML::Load(plain_yaml(read_file(file).text()));
      if (!content.IsMap())
        throw faulty_recipe(file, "is no recipe: it has no keys such as `base` and `network`");
      for (const std::string& base : list<std::string>(content["base"])) add_base(base, file);
      files_.push_back(content);
    } catch (const YAML::Exception& error) {
      throw faulty_recipe(file, cat("cannot be read: ", printable(error.what())));
    }
  }

  void add_base(const std::string& base, const std::filesystem::path& file) {
    for (const std::filesystem::path& folder : {zoo_.cfg(), file.parent_path()}) {
      if (std::error_code unknown; std::filesystem::is_regular_file(folder / base, unknown))
        return add(folder / base);
    }
    if (zoo_.exists())
      throw faulty_recipe(file, cat("is based on ", ticked(base), ", which the zoo does not have"));
    missing_.push_back(base);
  }

  const Zoo& zoo_;
  std::vector<YAML::Node> files_;  // the weakest first
  std::vector<std::string> missing_;
  int opened_ = 0;
};

// The zoo names a function that prepares images, and these are the ones that keep an image's proportions.
ResizeMode resize_mode_in(const RecipeFiles& files) {
  const std::string function = files.text({"preprocessing", "meta_arch"});
  if (function == "yolo_v5" || function == "yolov8_pose") {
    return files.find({"preprocessing", "centered"}).as<bool>(true) ? ResizeMode::letterbox
                                                                    : ResizeMode::letterbox_corner;
  }
  if (function == "mobilenet_ssd_ar" || function == "retinaface") return ResizeMode::letterbox_corner;
  return files.text({"preprocessing", "network_type"}) == "classification" ? ResizeMode::crop
                                                                           : ResizeMode::stretch;
}

// As for ClientRunner's `net_input_shapes`, a batch of -1 is 1.
std::map<std::string, std::vector<int64_t>> start_shapes_in(const RecipeFiles& files,
                                                            const std::filesystem::path& file) {
  const YAML::Node given = files.find({"parser", "start_node_shapes"});
  std::map<std::string, std::vector<int64_t>> shapes;
  if (given.IsMap()) {
    shapes = given.as<decltype(shapes)>();
  } else if (!given.IsNull()) {
    shapes[""] = given.as<std::vector<int64_t>>();
  }
  for (auto& [name, sizes] : shapes) {
    if (!sizes.empty() && sizes[0] == -1) sizes[0] = 1;
    if (std::ranges::any_of(sizes, [](int64_t size) { return size < 1; }))
      throw faulty_recipe(file,
                          cat("or a base of it has a size below 1 in `start_node_shapes`: ", join(sizes)));
  }
  return shapes;
}

}  // namespace

ZooRecipe Zoo::read_recipe(const std::filesystem::path& file) const {
  const RecipeFiles files(*this, file);
  try {
    const YAML::Node nodes = files.find({"parser", "nodes"});
    if (!nodes.IsNull() && (!nodes.IsSequence() || nodes.size() > 2))
      throw faulty_recipe(file, "or a base of it has `nodes` that are not [start nodes, [end nodes]]");
    const auto nodes_at = [&](int side) {
      return RecipeFiles::list<std::string>(nodes.IsNull() ? nodes : nodes[side]);
    };
    const auto normalization = [&](const char* key) {
      return RecipeFiles::list<float>(files.find({"parser", "normalization_params", key}));
    };
    const std::string name = files.text({"network", "network_name"});
    return {.name = name.empty() ? file.stem().string() : name,
            .file = file,
            .model_file = files.text({"paths", "network_path"}),
            .script = files.text({"paths", "alls_script"}),
            .start_nodes = nodes_at(0),
            .end_nodes = nodes_at(1),
            .start_shapes = start_shapes_in(files, file),
            .resize_mode = files.missing().empty() ? std::optional(resize_mode_in(files)) : std::nullopt,
            .mean = normalization("mean_list"),
            .std = normalization("std_list"),
            .missing_bases = files.missing()};
  } catch (const YAML::Exception& error) {
    throw faulty_recipe(file,
                        cat("or a base of it has a value of the wrong kind: ", printable(error.what())));
  }
}

}  // namespace headrace
