// A model between stages, and its file: docs/formats.md.
#pragma once

#include "formats/archive/directives.h"
#include "formats/onnx/import.h"
#include "program/program.h"

namespace headrace {

inline constexpr int kArchiveVersion = 1;

HEADRACE_ENUM(ImagePreset, ultralytics, imagenet, raw)

// What the user says about turning images into inputs. Each setting overrides the preset's.
struct ImageOptions {
  std::optional<ImagePreset> preset;
  std::vector<float> mean;  // in 0..255 pixel units
  std::vector<float> std;
  bool bgr = false;
  std::optional<ResizeMode> resize_mode;
  HEADRACE_FIELDS(preset, mean, std, bgr, resize_mode)
};

// What the user says about reading the outputs.
struct OutputOptions {
  std::optional<Head> head;
  std::vector<std::string> labels;
  HEADRACE_FIELDS(head, labels)
};

// A model script as the user wrote it, so that an archive needs no other file.
struct ModelScript {
  std::string name;  // for messages
  std::string text;
  std::map<std::string, std::string> files;  // the text of those that it names, by the path that it gives
  HEADRACE_FIELDS(name, text, files)
};

struct Archive {
  std::string name;
  std::string target;
  SourceModel source;
  ParseOptions parse_options;
  ImageOptions image_options;
  OutputOptions output_options;
  std::optional<Program> quantized;  // with no mapping yet
  Directives directives;
  std::vector<ModelScript> scripts;  // what the directives were translated from, if anything
  HEADRACE_FIELDS(name, target, source, parse_options, image_options, output_options, quantized, directives,
                  scripts)
};

// Its tensors are views of `file`, and `name` is for messages. Throws Error `archive-read` or
// `format-version`.
Archive parse_archive(const Bytes& file, const std::string& name);

void save_archive(const Archive& archive, const std::string& path);

}  // namespace headrace
