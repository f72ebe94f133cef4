// A dataflow NPU, as a YAML file describes it. docs/targets.md explains each figure.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace headrace {

// Stated by the vendor, worked out from public evidence, or neither.
HEADRACE_ENUM(Confidence, documented, derived, guessed)

struct FigureSource {
  Confidence confidence = Confidence::guessed;
  std::string basis;
};

struct Target {
  std::string name;
  int64_t clusters = 0;
  int64_t controllers_per_cluster = 0;
  int64_t subclusters_per_cluster = 0;
  int64_t subclusters_per_node = 0;
  int64_t macs_per_subcluster = 0;  // of 8 by 8 bits, each cycle
  int64_t clock_mhz = 0;
  int64_t banks_per_cluster = 0;
  int64_t bank_bytes = 0;
  int64_t streams_in = 0;  // of one context
  int64_t streams_out = 0;
  std::map<std::string, FigureSource> sources;  // by key; none for a figure given as a plain number
};

// The names that `load_target` knows, with `cpu` last.
std::vector<std::string> target_names();

// A built-in target, the one in a YAML file, or nothing for `cpu`, which needs no mapping.
// Throws Error `target-unknown`, `target-invalid` or `file-read`.
std::optional<Target> load_target(const std::string& name_or_path);

}  // namespace headrace
