// A dataflow NPU, as a YAML file describes it. docs/targets.md explains each figure.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "program/hardware.h"

namespace headrace {

// Stated by the vendor, worked out from public evidence, or neither.
HEADRACE_ENUM(Confidence, documented, derived, guessed)

struct FigureSource {
  Confidence confidence = Confidence::guessed;
  std::string basis;
};

// How far estimates with the vendor's caps are from a device's published frame rates, as shares of those.
struct EstimateError {
  double median = 0;
  double p90 = 0;
};

struct Target : Hardware {
  std::map<std::string, FigureSource> sources;  // by key; none for a figure given as a plain number
};

// Why the figures describe no device, or nothing if they do.
std::string hardware_fault(const Hardware& hardware);

// Nothing unless these are the figures of a built-in target that has been compared with silicon.
std::optional<EstimateError> measured_error(const Hardware& hardware);

// The names that `load_target` knows, with `cpu` last.
std::vector<std::string> target_names();

// A built-in target, the one in a YAML file, or nothing for `cpu`, which needs no mapping.
// Throws Error `target-unknown`, `target-invalid` or `file-read`.
std::optional<Target> load_target(const std::string& name_or_path);

}  // namespace headrace
