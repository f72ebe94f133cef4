#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace headrace {

// The most of each resource that one context may take, as a share of the device's.
struct UtilisationCaps {
  double controllers = 1;
  double subclusters = 1;
  double banks = 1;
};

// Layers of the NPU that must share a context, with none of another pin's.
struct Pin {
  std::string context;
  std::vector<int> layers;
};

struct AllocateOptions {
  static constexpr int kMostEffort = 3;

  int64_t batch = 1;
  int effort = 1;
  bool like_dfc = false;

  // The user's constraints, which alone can make allocation fail.
  UtilisationCaps caps;
  std::optional<int64_t> max_contexts;
  std::optional<double> fps;
  std::vector<Pin> pins;
};

}  // namespace headrace
