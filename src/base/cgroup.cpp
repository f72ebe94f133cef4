#include "base/cgroup.h"

#include <algorithm>
#include <fstream>

#include "base/shape.h"

namespace headrace {
namespace {

// No quota reads as "max" in version 2, and as -1 in version 1.
std::optional<int64_t> quota_in(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return ceil_div(quota, period);
}

}  // namespace

std::optional<int64_t> cgroup_cores(const std::string& root) {
  std::optional<int64_t> cores;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // Each line is "number:controllers:path". Version 2 has one, with no controllers.
  for (std::string number, controllers, path; std::getline(memberships, number, ':') &&
                                              std::getline(memberships, controllers, ':') &&
                                              std::getline(memberships, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // A container may see its own group at the mount, and nothing at the path. The walk ends there too.
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.resize(path.rfind('/'));
      if (const auto quota = quota_in(mount + path)) cores = std::min(*quota, cores.value_or(*quota));
    }
  }
  return cores;
}

}  // namespace headrace
