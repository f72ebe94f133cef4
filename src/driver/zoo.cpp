#include "driver/zoo.h"

#include <algorithm>
#include <cstdlib>

#include "allocate/options.h"
#include "base/file.h"
#include "dfc/client/start_shapes.h"
#include "dfc/script/translate.h"
#include "driver/arrays.h"
#include "driver/edits/input_steps.h"
#include "driver/open.h"
#include "driver/preprocessing.h"
#include "driver/script.h"
#include "driver/stages.h"
#include "io/tar.h"

namespace headrace {
namespace {

constexpr const char* kZooDirHelp = "--zoo-dir names a checkout of hailo_model_zoo";

// How each family's authors prepare images, for a file that does not say.
std::optional<Preprocessing> usual_preprocessing(Head head) {
  const std::vector<float> mean = {103.53F, 116.28F, 123.675F};
  const std::vector<float> deviation = {57.375F, 57.12F, 58.395F};
  switch (head) {
    case Head::yolov5:
    case Head::yolov8:
    case Head::yolov10: return Preprocessing{ResizeMode::letterbox, false, {0}, {255}};
    case Head::yolox: return Preprocessing{ResizeMode::letterbox_corner, true, {0}, {1}};
    case Head::nanodet: return Preprocessing{ResizeMode::stretch, true, mean, deviation};
    case Head::rtmdet: return Preprocessing{ResizeMode::letterbox_corner, true, mean, deviation};
    default: return std::nullopt;
  }
}

std::optional<ZooRecipe> requested_recipe(const Zoo& zoo, const ZooRequest& request) {
  if (!request.recipe_file.empty()) return zoo.read_recipe(request.recipe_file);
  if (zoo.exists() && !request.network.empty()) return zoo.recipe_named(request.network);
  return std::nullopt;
}

bool has_node_or_tensor(const SourceGraph& graph, const std::string& name) {
  return std::ranges::count(graph.inputs, name, &SourcePort::name) > 0 ||
         std::ranges::any_of(graph.nodes, [&](const SourceNode& node) {
           return node.name == name || std::ranges::count(node.outputs, name) > 0;
         });
}

class ZooPlanner {
 public:
  ZooPlanner(const ZooRequest& request, const Options& options, Reporter& reporter)
      : request_(request),
        reporter_(reporter),
        zoo_(Zoo::find(request.zoo_folder, request.recipe_file)),
        recipe_(requested_recipe(zoo_, request)),
        job_{{}, options} {}

  ZooJob plan(ZooStage stage) {
    Options& options = job_.options;
    if (request_.for_performance && !options.scripts.empty())
      throw Error("usage", "--performance chooses a script, so it cannot go with --model-script",
                  "add `performance_param(compiler_optimization_level=max)` to your script instead");
    if (options.calibration.path.ends_with(".tfrecord"))
      throw Error("usage", "headrace does not read TFRecord files", "give --calib-path a folder of images");
    open();
    report_recipe();
    choose_nodes();
    check_classes();
    if (stage != ZooStage::parse && !keeps_archived_scripts()) {
      choose_script();
      choose_images();
      add_flags_to_script();
    }
    if (stage == ZooStage::dfc_export && request_.for_performance) ask_dfc_for_performance();
    const bool maps = (stage == ZooStage::compile || stage == ZooStage::profile) && target() != "cpu";
    if (request_.for_performance && maps && !options.mapping.effort)
      options.mapping.effort = AllocateOptions::kMostEffort;
    return std::move(job_);
  }

 private:
  std::string target() const { return job_.options.target.value_or(archive_.target); }

  std::string model_path() const {
    if (!request_.archive.empty() && !request_.checkpoint.empty())
      throw Error("usage", "both --ckpt and --har name a model", "give one of them");
    std::error_code unknown;
    if (!request_.archive.empty()) {
      // Scripts written for `hailomz` pass on the name that it would have given its output.
      std::string ours = std::filesystem::path(request_.archive).replace_extension(".hra");
      if (std::filesystem::exists(request_.archive, unknown) || !std::filesystem::exists(ours, unknown))
        return request_.archive;
      reporter_.note("zoo-archive",
                     cat("there is no ", ticked(request_.archive), ", so ", ticked(ours), " is used"));
      return ours;
    }
    if (!request_.checkpoint.empty()) return request_.checkpoint;
    if (const char* data = std::getenv("HMZ_DATA"); data != nullptr && recipe_) {
      const std::filesystem::path downloaded = std::filesystem::path(data) / recipe_->model_file;
      if (std::filesystem::is_regular_file(downloaded, unknown)) return downloaded;
    }
    throw Error("zoo-model", "no model is given, and headrace downloads none",
                "pass --ckpt with the ONNX file");
  }

  void open() {
    const std::string path = model_path();
    job_.model = {path, read_file(path)};
    OpenedFile file = open_model(job_.model);
    if (!std::holds_alternative<Archive>(file))
      throw Error("file-kind", cat(ticked(path), " is a compiled program"), "pass --ckpt with the ONNX file");
    archive_ = std::get<Archive>(std::move(file));
    if (job_.options.name) return;
    job_.options.name = recipe_ ? recipe_->name : request_.network.empty() ? archive_.name : request_.network;
  }

  // The float model as it is cut so far, with no script.
  Program probe() const {
    Archive plain = {.source = archive_.source,
                     .parse_options = archive_.parse_options,
                     .output_options = archive_.output_options};
    Reporter silent;
    return load_float(source_of(plain), {.parse = job_.options.parse, .output = job_.options.output}, silent);
  }

  void report_recipe() const {
    if (!recipe_) {
      reporter_.note("zoo-derived",
                     cat(request_.network.empty() ? "no network is named" : "no model zoo is installed",
                         ", so the recipe is worked out from the model"),
                     request_.network.empty() ? "" : kZooDirHelp);
    } else if (!recipe_->missing_bases.empty()) {
      reporter_.warn("zoo-derived",
                     cat("no model zoo is installed, so what ", ticked(recipe_->missing_bases[0]),
                         " would add to the recipe is worked out from the model"),
                     kZooDirHelp);
    } else {
      reporter_.note("zoo-recipe", cat("the recipe is ", ticked(recipe_->file.string())));
    }
  }

  // A recipe's nodes are those of the zoo's own export, and another exporter may have named them otherwise.
  void adopt_nodes(const std::vector<std::string>& names, std::vector<std::string>& chosen,
                   std::string_view side) const {
    if (!chosen.empty()) return;
    const auto absent = std::ranges::find_if_not(
        names, [this](const std::string& name) { return has_node_or_tensor(archive_.source.graph, name); });
    if (absent == names.end()) {
      chosen = names;
      return;
    }
    reporter_.warn("zoo-nodes",
                   cat("the model lacks the recipe's ", side, " node ", ticked(*absent), ", so its ", side,
                       " is found from its graph"),
                   cat("check that the recipe is for this model, or pass --", side, "-node-names"));
  }

  // The recipe's shapes are those of its own start.
  void adopt_shapes() {
    ParseOptions& parse = job_.options.parse;
    if (recipe_->start_shapes.empty() || !parse.input_shapes.empty()) return;
    const SourceGraph& graph = archive_.source.graph;
    for (const auto& [name, sizes] : recipe_->start_shapes) {
      const bool is_a_start = name.empty()
                                  ? parse.start_nodes == recipe_->start_nodes
                                  : std::ranges::count(parse.start_nodes, name) > 0 ||
                                        std::ranges::count(graph.inputs, name, &SourcePort::name) > 0;
      if (is_a_start) continue;
      return reporter_.warn(
          "zoo-nodes",
          cat("the model does not start at ", name.empty() ? "the recipe's start nodes" : ticked(name),
              ", so the recipe's `start_node_shapes` is not used"),
          "check that the recipe is for this model, or pass --input-shape");
    }
    parse.input_shapes = recipe_->start_shapes;
    parse = with_shapes_by_tensor(parse, graph);
  }

  void choose_nodes() {
    ParseOptions& parse = job_.options.parse;
    const bool is_parsed = is_tar(*job_.model.bytes);
    if (recipe_ && !is_parsed) {
      adopt_nodes(recipe_->start_nodes, parse.start_nodes, "start");
      adopt_nodes(recipe_->end_nodes, parse.end_nodes, "end");
      adopt_shapes();
    }
    model_ = probe();
    if (is_parsed || !parse.end_nodes.empty() || !model_.postprocessing.detects()) return;
    // Recipes end a detector before its decoding, and scripts count on that.
    parse.end_nodes = model_.findings.end_nodes;
    if (!probe().postprocessing.detects()) parse.end_nodes.clear();
  }

  void check_classes() const {
    const Postprocessing& head = model_.postprocessing;
    const int64_t own = head.classes + (head.has_background ? 1 : 0);
    if (!request_.classes || head.classes == 0 || request_.classes == own) return;
    throw Error("zoo-classes",
                cat("--classes is ", *request_.classes, ", but ", ticked(job_.model.path), " has ", own,
                    own == 1 ? " class" : " classes", head.has_background ? ", with its background" : ""),
                cat("pass --classes ", own, ", or check that this is the model that you trained"));
  }

  bool keeps_archived_scripts() const {
    return !archive_.scripts.empty() && job_.options.scripts.empty() && request_.resize.empty() &&
           !request_.conversion;
  }

  void choose_script() {
    std::vector<ScriptSource>& scripts = job_.options.scripts;
    if (scripts.empty() && recipe_) {
      const std::string path = zoo_.script_of(*recipe_, target(), request_.for_performance);
      if (path.empty()) return;
      reporter_.note("zoo-recipe", cat("the script is ", ticked(path)));
      scripts.push_back({path});
    }
    // A copy of one of the zoo's scripts still names its NMS file from where the original is.
    for (ScriptSource& script : scripts) {
      try {
        Reporter silent;
        load_scripts({script}, silent);
      } catch (const Error&) {
        if (zoo_.exists()) script.folder = zoo_.cfg() / "alls/generic";
      }
    }
  }

  ModelEdits scripted_edits() const {
    Reporter silent;
    return translate_scripts(read_scripts(job_.options.scripts, silent), nullptr, silent).edits;
  }

  void add_script_line(const std::string& origin, const std::string& line) {
    job_.options.scripts.push_back({origin, line});
  }

  // A script among the options would replace the archive's own.
  void ask_dfc_for_performance() {
    const std::string line = "performance_param(compiler_optimization_level=max)";
    if (!keeps_archived_scripts()) return add_script_line("--performance", line);
    archive_.scripts.push_back({"--performance", line});
    job_.model.archive = std::make_shared<const Archive>(archive_);
  }

  // What the model itself expects of images, if that is known.
  std::optional<Preprocessing> model_preprocessing() const {
    if (recipe_ && recipe_->resize_mode) {
      return Preprocessing{*recipe_->resize_mode, false,
                           recipe_->mean.empty() ? std::vector{0.0F} : recipe_->mean,
                           recipe_->std.empty() ? std::vector{1.0F} : recipe_->std};
    }
    return model_.preprocessing ? model_.preprocessing : usual_preprocessing(model_.postprocessing.head);
  }

  // As in the zoo, the program takes pixels of 0..255 and normalizes them itself.
  void choose_images() {
    ImageOptions& image = job_.options.image;
    const std::vector<PortType> inputs = input_types(model_);
    const bool user_has_chosen =
        sets_normalization(image) || (archive_.scripts.empty() && sets_normalization(archive_.image_options));
    if (user_has_chosen || inputs.size() != 1 || !has_image_channels_last(inputs[0].type.shape)) return;
    std::optional<Preprocessing> wanted = model_preprocessing();
    if (!wanted) return;
    wanted->resize_mode = image.resize_mode.value_or(wanted->resize_mode);
    image.resize_mode = wanted->resize_mode;
    const std::vector<InputEdit> steps = scripted_edits().inputs;
    if (!request_.conversion && std::ranges::none_of(steps, takes_raw_frames, &InputEdit::step))
      image.preset = ImagePreset::raw;
    // The zoo's scripts swap colours for a model of BGR. For one that says it takes RGB, the swap is for a
    // camera.
    const bool swaps = std::ranges::count(steps, InputStep::swap_red_blue, &InputEdit::step) % 2 == 1;
    if (swaps && image.preset && model_.preprocessing && !model_.preprocessing->bgr) image.bgr = true;
    if (std::ranges::count(steps, InputStep::normalize, &InputEdit::step) > 0) return;

    std::string lines =
        cat("normalization1 = normalization([", join(wanted->mean), "], [", join(wanted->std), "])");
    if (wanted->bgr && !image.bgr && !swaps) {
      if (image.preset) {
        image.bgr = true;
      } else {
        lines += "\ninput_conversion(rgb_to_bgr)";
      }
    }
    // The first lines run last, so these see what the script's own conversions give.
    job_.options.scripts.insert(job_.options.scripts.begin(), ScriptSource{"the recipe", lines});
    // With only one mean, the note would call the images grey.
    const Shape& shape = inputs[0].type.shape;
    wanted->mean.resize(shape[*has_image_channels_last(shape) ? 3 : 1], wanted->mean[0]);
    reporter_.note("zoo-derived", cat("the model's images are taken to be ", *wanted),
                   "if it was trained otherwise, pass --preprocess, or --mean and --std");
  }

  void add_flags_to_script() {
    if (request_.classes && scripted_edits().detector) {
      add_script_line("--classes", cat("nms_postprocess(classes=", *request_.classes, ")"));
    } else if (request_.classes && model_.postprocessing.classes == 0) {
      reporter_.warn("zoo-classes",
                     "--classes has no effect: the model has no head that headrace knows, and no NMS");
    }
    if (!request_.resize.empty())
      add_script_line("--resize", cat("resize(resize_shapes=[", join(request_.resize), "])"));
    if (request_.conversion)
      add_script_line("--input-conversion", cat("input_conversion(", *request_.conversion, ")"));
  }

  const ZooRequest& request_;
  Reporter& reporter_;
  Zoo zoo_;
  std::optional<ZooRecipe> recipe_;
  ZooJob job_;
  Archive archive_;
  Program model_;
};

}  // namespace

ZooJob plan_zoo_job(ZooStage stage, const ZooRequest& request, const Options& options, Reporter& reporter) {
  check_options(options);
  return ZooPlanner(request, options, reporter).plan(stage);
}

ZooRecipe find_zoo_recipe(const ZooRequest& request, const Options& options) {
  const Zoo zoo = Zoo::find(request.zoo_folder, request.recipe_file);
  std::optional<ZooRecipe> recipe = requested_recipe(zoo, request);
  if (!recipe && request.network.empty()) throw Error("usage", "a network's name or --yaml is needed");
  if (!recipe) throw Error("zoo-dir", "no model zoo is installed", kZooDirHelp);
  recipe->script = zoo.script_of(*recipe, options.target.value_or("hailo8"), request.for_performance);
  return *recipe;
}

}  // namespace headrace
