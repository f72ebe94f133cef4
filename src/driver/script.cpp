#include "driver/script.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "dfc/script/translate.h"
#include "driver/heads.h"
#include "driver/layer_lookup.h"
#include "driver/network.h"
#include "driver/open.h"
#include "driver/preprocessing.h"
#include "lower/lower.h"
#include "quant/overrides.h"

namespace headrace {
namespace {

// Scripts get copied away from the zoo's folders, and some of the zoo's own have stale paths.
std::optional<std::filesystem::path> find_moved_file(const std::filesystem::path& folder,
                                                     const std::filesystem::path& named) {
  std::error_code unknown;
  std::vector<std::filesystem::path> places = {named, folder / named.filename()};
  std::filesystem::path above = std::filesystem::absolute(folder / ".", unknown).lexically_normal();
  for (int steps = 0; steps < 5; ++steps, above = above.parent_path())
    places.push_back(above / "postprocess_config" / named.filename());
  for (const std::filesystem::path& place : places) {
    if (std::filesystem::is_regular_file(place, unknown)) return place;
  }
  return std::nullopt;
}

std::string read_named_file(const ScriptValue& name, const std::filesystem::path& folder,
                            Reporter& reporter) {
  std::string named = name.text;
  std::ranges::replace(named, '\\', '/');
  std::filesystem::path path = folder / named;
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown)) {
    const std::optional<std::filesystem::path> moved = find_moved_file(folder, named);
    if (!moved) {
      throw name.place.error("file-read", cat("there is no file ", ticked(path.string())),
                             "correct the path, or put the file beside the script; without a path, headrace "
                             "finds the detector's layers itself");
    }
    reporter.note("script-file-moved",
                  cat("there is no ", ticked(name.text), ", so ", ticked(moved->string()), " is used"));
    path = *moved;
  }
  return utf8_text(read_file(path));
}

Network network_with(Archive archive, const Directives& directives) {
  archive.directives = directives;
  return quiet_network(archive);
}

// Names in a script are those of the model before any directive.
ScriptedModel scripted_model(const Archive& archive, const Network& unedited) {
  return {archive.source, unedited.graph(), unedited.source_layers, unedited.findings.end_nodes};
}

Directives translate_for_model(const Archive& archive, Reporter& reporter) {
  const Network unedited = network_with(archive, {});
  const ScriptedModel model = scripted_model(archive, unedited);
  return translate_scripts(archive.scripts, &model, reporter);
}

// Does what the stages do with directives, short of calibrating.
void try_directives(Archive archive, const Directives& directives) {
  archive.directives = directives;
  Network network = network_with(archive, directives);
  Reporter silent;
  choose_postprocessing(archive, network, silent);
  const Program program = lower(network.graph(), archive.source.node_names());
  prepare_for_overrides(network.imported.graph,
                        with_own_names(directives.quantization, program, silent).layers);
}

bool only_steers_mapping(std::span<const ModelScript> scripts) {
  Reporter silent;
  const Directives asked = translate_scripts(scripts, nullptr, silent);
  return asked == Directives{.mapping = asked.mapping};
}

// A script that goes on from another, as `nms_postprocess(classes=3)` does, cannot be translated alone.
bool is_for_mapping_alone(const ModelScript& script) {
  try {
    return only_steers_mapping(std::span(&script, 1));
  } catch (const Error&) {
    return false;
  }
}

// Flags scale images before they reach the model, so the two together would normalize twice.
void yield_to_image_options(ModelEdits& edits, const ImageOptions& image, Reporter& reporter) {
  if (!sets_normalization(image) ||
      image == ImageOptions{ImagePreset::raw, {}, {}, image.bgr, image.resize_mode})
    return;
  if (std::erase_if(edits.inputs, [](const InputEdit& edit) { return edit.step == InputStep::normalize; }) ==
      0)
    return;
  reporter.warn(
      "script-overridden",
      "--preprocess, --mean or --std replaces the script's normalization, so arrays must come normalized",
      "leave those flags out to give the program pixels of 0..255");
}

}  // namespace

std::vector<ModelScript> load_scripts(const std::vector<ScriptSource>& sources, Reporter& reporter) {
  std::vector<ModelScript> scripts;
  for (const ScriptSource& source : sources) {
    ModelScript script = {source.path, source.text ? *source.text : utf8_text(read_file(source.path))};
    const std::filesystem::path folder = source.folder.empty() && !source.text
                                             ? std::filesystem::path(source.path).parent_path()
                                             : std::filesystem::path(source.folder);
    for (const ScriptValue& name : files_named_by(script))
      script.files[name.text] = read_named_file(name, folder, reporter);
    scripts.push_back(std::move(script));
  }
  return scripts;
}

std::vector<ModelScript> read_scripts(const std::vector<ScriptSource>& sources, Reporter& reporter) {
  std::vector<ModelScript> scripts = load_scripts(sources, reporter);
  translate_scripts(scripts, nullptr, reporter);
  return scripts;
}

void apply_scripts(Archive& archive, const Options& options, Reporter& reporter) {
  if (!options.scripts.empty()) {
    const std::vector<ModelScript> given = load_scripts(options.scripts, reporter);
    // A script that is only for the last stage comes on top of those that the model was quantized with, and
    // replaces only its like.
    const bool adds = only_steers_mapping(given) && archive.quantized && !options.asks_for_quantization();
    std::erase_if(archive.scripts,
                  [&](const ModelScript& earlier) { return !adds || is_for_mapping_alone(earlier); });
    archive.scripts.insert(archive.scripts.end(), given.begin(), given.end());
  } else if (options.directives) {
    archive.scripts.clear();
  } else if (archive.directives != Directives{} && options.parse == ParseOptions{} &&
             !sets_normalization(options.image)) {
    return;  // they were translated at an earlier stage, and nothing has changed their meaning
  }
  if (archive.scripts.empty()) return;
  Directives directives = translate_for_model(archive, reporter);
  yield_to_image_options(directives.edits, archive.image_options, reporter);
  apply_options(archive, {.directives = std::move(directives)});
}

Error placed_in_scripts(const Error& error, const Archive& archive) {
  const auto fails_alike = [&](const Directives& directives) {
    try {
      try_directives(archive, directives);
      return false;
    } catch (const Error& other) {
      return other.diagnostic().message == error.diagnostic().message;
    }
  };
  if (archive.scripts.empty() || !fails_alike(archive.directives) || fails_alike({})) return error;
  try {
    const Network unedited = network_with(archive, {});
    const auto place = command_at_fault(archive.scripts, scripted_model(archive, unedited), fails_alike);
    return place ? Error(place->locate(error.diagnostic())) : error;
  } catch (const Error&) {
    return error;  // a part of a script need not make sense alone
  }
}

}  // namespace headrace
