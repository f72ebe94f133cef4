#include "base/cgroup.h"

#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "support/temp_dir.h"

namespace headrace {
namespace {

// On a machine where /proc/self/cgroup reads `memberships`, and /sys/fs/cgroup holds `files`.
std::optional<int64_t> cores_given(const std::string& memberships,
                                   const std::map<std::string, std::string>& files) {
  const testing::TempDir root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  };
  write("proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) write("sys/fs/cgroup/" + name, text);
  return cgroup_cores(root.path());
}

TEST(Cgroup, RoundsAQuotaUpToWholeCores) {
  EXPECT_EQ(cores_given("0::/", {{"cpu.max", "200000 100000"}}), 2);
  EXPECT_EQ(cores_given("0::/", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(cores_given("0::/", {{"cpu.max", "1000 100000"}}), 1);
}

TEST(Cgroup, TakesTheTightestQuotaOnTheWayToTheRoot) {
  const auto nested = [](const std::string& slice, const std::string& service) {
    return cores_given("0::/system.slice/camera:0.service",
                       {{"system.slice/cpu.max", slice + " 100000"},
                        {"system.slice/camera:0.service/cpu.max", service + " 100000"},
                        {"system.slice/other.service/cpu.max", "100000 100000"}});
  };
  EXPECT_EQ(nested("max", "300000"), 3);
  EXPECT_EQ(nested("200000", "max"), 2);
  EXPECT_EQ(nested("200000", "300000"), 2);
  EXPECT_EQ(nested("400000", "300000"), 3);
  EXPECT_EQ(nested("max", "max"), std::nullopt);
}

TEST(Cgroup, ReadsVersionOneInsideAndOutsideAContainer) {
  const std::string memberships = "5:cpuset:/pinned\n4:cpu,cpuacct:/docker/1f\n0::/";
  const auto quota_at = [&](const std::string& folder, const std::string& quota) {
    return cores_given(memberships,
                       {{folder + "/cpu.cfs_quota_us", quota}, {folder + "/cpu.cfs_period_us", "50000"}});
  };
  EXPECT_EQ(quota_at("cpu/docker/1f", "150000"), 3);
  EXPECT_EQ(quota_at("cpu", "100000"), 2);
  EXPECT_EQ(quota_at("cpu", "-1"), std::nullopt);
  EXPECT_EQ(quota_at("cpu/pinned", "50000"), std::nullopt);
}

TEST(Cgroup, IsNoLimitWhenItCannotBeRead) {
  EXPECT_EQ(cores_given("", {}), std::nullopt);
  EXPECT_EQ(cores_given("0::/", {{"cpu.max", "100000 0"}}), std::nullopt);
}

}  // namespace
}  // namespace headrace
