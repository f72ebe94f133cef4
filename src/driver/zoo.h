// The model zoo's commands as a model and options for the usual stages: docs/zoo.md.
#pragma once

#include "base/reporter.h"
#include "dfc/zoo/zoo.h"
#include "driver/options.h"

namespace headrace {

HEADRACE_ENUM(ZooStage, parse, optimize, compile, dfc_export, profile, eval)
HEADRACE_ENUM(ZooConversion, nv12_to_rgb, yuy2_to_rgb, rgbx_to_rgb)

// Those of `hailomz`'s flags that are not among the Options.
struct ZooRequest {
  std::string network;
  std::string recipe_file;
  std::string zoo_folder;
  std::string checkpoint;
  std::string archive;
  std::optional<int64_t> classes;
  bool for_performance = false;
  std::vector<int64_t> resize;  // height and width
  std::optional<ZooConversion> conversion;
};

struct ZooJob {
  ModelSource model;
  Options options;  // always with a name
};

// What is set in `options` overrides the recipe. Throws Error `zoo-dir`, `zoo-recipe`, `zoo-model` or
// `zoo-classes`.
ZooJob plan_zoo_job(ZooStage stage, const ZooRequest& request, const Options& options, Reporter& reporter);

// The recipe alone, with the path of its script. It needs no model.
ZooRecipe find_zoo_recipe(const ZooRequest& request, const Options& options);

}  // namespace headrace
