// Evaluation data, in whichever form it comes: docs/evaluation.md.
#pragma once

#include "base/reporter.h"
#include "driver/evaluate/average_precision.h"
#include "program/processing.h"

namespace headrace {

HEADRACE_ENUM(Task, unlabelled, classification, detection)

struct Example {
  std::string image;
  int64_t class_index = 0;
  std::vector<TrueBox> boxes;
};

// Classes are numbered as the model numbers them. Those that it lacks come after its own.
struct Dataset {
  Task task = Task::unlabelled;
  std::vector<Example> examples;
  bool has_relative_boxes = false;  // in fractions of the image, and not in pixels
};

// `images` is the folder of the files that `path` names, or empty to look for them near it.
// Throws Error `eval-data`, or `eval-classes` if the data's classes are not the model's.
Dataset open_dataset(const std::string& path, const std::string& images, const Postprocessing& head,
                     Reporter& reporter);

}  // namespace headrace
