#pragma once

#include <cstdint>
#include <optional>

namespace headrace {

// The most of each resource that one context may take, as a share of the device's.
struct UtilisationCaps {
  double controllers = 1;
  double subclusters = 1;
  double banks = 1;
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
};

}  // namespace headrace
