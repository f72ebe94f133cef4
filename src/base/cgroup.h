#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace headrace {

// The tightest CPU quota on this process's control group and those above it, rounded up to whole cores.
// It reads /proc and /sys under `root`, and knows both versions of cgroups.
std::optional<int64_t> cgroup_cores(const std::string& root = "");

}  // namespace headrace
