#include "target/target.h"

#include <gmock/gmock.h>

#include "base/file.h"
#include "support/errors.h"
#include "support/temp_dir.h"
#include "target/target_file.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

constexpr const char* kOwnTarget = R"(name: pocket
clusters: 2
controllers_per_cluster: 8
subclusters_per_cluster: 16
subclusters_per_node: 4
macs_per_subcluster: 32
clock_mhz:
  value: 250
  confidence: guessed
  basis: the prototype's clock
banks_per_cluster: 64
bank_bytes: 16384
streams_in: 4
streams_out: 3
like: hailo8
)";

std::vector<int64_t> figures_of(const Target& target) {
  return {target.clusters,
          target.controllers_per_cluster,
          target.subclusters_per_cluster,
          target.subclusters_per_node,
          target.macs_per_subcluster,
          target.clock_mhz,
          target.banks_per_cluster,
          target.bank_bytes,
          target.streams_in,
          target.streams_out};
}

std::vector<std::string> guesses_of(const Target& target) {
  std::vector<std::string> keys;
  for (const auto& [key, source] : target.sources) {
    if (source.confidence == Confidence::guessed) keys.push_back(key);
  }
  return keys;
}

std::string own_target_with(const std::string& from, const std::string& to) {
  std::string yaml = kOwnTarget;
  for (size_t at = yaml.find(from); at != std::string::npos; at = yaml.find(from, at + to.size()))
    yaml.replace(at, from.size(), to);
  return yaml;
}

void expect_invalid(const std::string& yaml, const std::string& message) {
  EXPECT_THAT([&] { parse_target(yaml, "own.yaml"); }, fails_with("target-invalid", message));
}

TEST(BuiltInTargets, HaveThePublicFigures) {
  EXPECT_THAT(figures_of(*load_target("hailo8")), ElementsAre(8, 16, 64, 8, 64, 400, 128, 32768, 16, 16));
  EXPECT_THAT(figures_of(*load_target("hailo8l")), ElementsAre(4, 16, 64, 8, 64, 400, 128, 32768, 16, 16));
  EXPECT_THAT(figures_of(*load_target("hailo10h")), ElementsAre(5, 16, 48, 8, 64, 650, 128, 32768, 20, 16));
  EXPECT_EQ(figures_of(*load_target("hailo15h")), figures_of(*load_target("hailo10h")));
}

TEST(BuiltInTargets, AddUpToTheirRatings) {
  for (const auto& [name, tops] :
       {std::pair("hailo8", 26), {"hailo8l", 13}, {"hailo10h", 20}, {"hailo15h", 20}}) {
    const Target target = *load_target(name);
    const int64_t macs = target.clusters * target.subclusters_per_cluster * target.macs_per_subcluster;
    EXPECT_NEAR(2e-6 * macs * target.clock_mhz, tops, 0.25) << name;
  }
}

TEST(BuiltInTargets, MarkEveryFigureAndGiveItsBasis) {
  for (const std::string& name : target_names()) {
    const std::optional<Target> target = load_target(name);
    ASSERT_EQ(target.has_value(), name != "cpu");
    if (!target) continue;
    EXPECT_EQ(target->name, name);
    EXPECT_EQ(target->sources.size(), field_count(*target) - 1);
    for (const auto& [key, source] : target->sources) EXPECT_NE(source.basis, "") << name << " " << key;
  }
  EXPECT_THAT(guesses_of(*load_target("hailo8")), ElementsAre("four_bit_speedup"));
  EXPECT_THAT(guesses_of(*load_target("hailo10h")),
              ::testing::IsSupersetOf({"bank_bytes", "clock_mhz", "macs_per_subcluster", "streams_out"}));
}

TEST(LoadTarget, ListsTheChoicesForAnUnknownName) {
  EXPECT_THAT([] { load_target("Hailo-8L"); },
              fails_with("target-unknown",
                         "did you mean `hailo8l`? choose one of hailo8, hailo8l, hailo10h, hailo15h, cpu"));
  EXPECT_THAT([] { load_target(""); }, fails_with("target-unknown", "there is no target ``"));
}

TEST(LoadTarget, ReadsAFileOrSaysThatItIsMissing) {
  const TempDir folder;
  write_file(folder / "own", kOwnTarget);
  const Target target = *load_target(folder / "own");
  EXPECT_EQ(target.name, "pocket");
  EXPECT_THAT(figures_of(target), ElementsAre(2, 8, 16, 4, 32, 250, 64, 16384, 4, 3));
  EXPECT_EQ(target.ports_per_cluster, 8);
  EXPECT_FALSE(target.sources.contains("clusters"));
  EXPECT_EQ(target.sources.at("clock_mhz").basis, "the prototype's clock");
  EXPECT_THAT([] { load_target("absent.yaml"); }, fails_with("file-read", "`absent.yaml`"));
}

TEST(TargetFile, ReadsWhatEditorsWrite) {
  const std::vector<int64_t> figures = figures_of(parse_target(kOwnTarget, "own.yaml"));
  for (const std::string& yaml :
       {cat("\xef\xbb\xbf", kOwnTarget), cat("---\n", kOwnTarget, "...\n"), own_target_with("\n", "\r\n"),
        own_target_with("\n", "\r"), own_target_with(": 2\n", ": '2'  # two\n")}) {
    EXPECT_EQ(figures_of(parse_target(yaml, "own.yaml")), figures) << yaml;
  }
}

TEST(TargetFile, NamesWrongKeys) {
  expect_invalid(
      own_target_with("bank_bytes", "bank_byte"),
      "target `own.yaml`, line 12: the key `bank_byte` is unknown\n  help: did you mean `bank_bytes`?");
  expect_invalid(own_target_with("basis", "because"),
                 "line 10: the key `because` is unknown\n  help: the keys here are value, confidence, basis");
  expect_invalid(own_target_with("like", "# "),
                 "`context_switch_ms` are missing\n  help: `like: hailo8` takes");
  expect_invalid(own_target_with("hailo8", "cpu"), "line 15: `like` is `cpu`");
  expect_invalid(own_target_with("  value: 250\n", ""), "line 7: `value` is missing");
  expect_invalid(cat(kOwnTarget, "clusters: 3\n"), "line 16: `clusters` is already set on line 2");
}

TEST(TargetFile, NamesWrongValues) {
  for (const char* number : {"0", "-1", "257", "2.5", "two", "2 KiB", "99999999999999999999"}) {
    expect_invalid(own_target_with("clusters: 2", cat("clusters: ", number)),
                   cat("line 2: `clusters` is `", number, "`\n  help: write a whole number from 1 to 256"));
  }
  for (const char* number : {"0", "1.5", "nan", "70%"})
    expect_invalid(cat(kOwnTarget, "mac_efficiency: ", number), "help: write a number from 0.001 to 1");
  expect_invalid(cat(kOwnTarget, "memory_gb_per_s: 1e-300"),
                 "help: write a number from 0.001 to 10000, or 0");
  expect_invalid(own_target_with("clusters: 2", "clusters:"), "line 2: `clusters` has no value");
  expect_invalid(own_target_with("pocket", "[a, b]"), "line 1: `name` takes a single value");
  expect_invalid(own_target_with("guessed", "sure"),
                 "line 9: `confidence` is `sure`\n  help: choose one of documented, derived, guessed");
  expect_invalid(own_target_with("node: 4", "node: 17"),
                 "line 5: `subclusters_per_node` is 17, but a cluster has only 16");
}

TEST(TargetFile, SaysWhyAFileIsNoDescription) {
  expect_invalid("", "holds no `key: value` lines");
  expect_invalid("- 1\n- 2\n", "holds no `key: value` lines");
  expect_invalid(own_target_with("clusters: 2", "clusters: 2: 3"), "line 2: this is not valid YAML");
  expect_invalid(std::string(100000, '['), "this is not valid YAML");
  expect_invalid(own_target_with("  value", "\tvalue"), "line 8: the line is indented with a tab");
  expect_invalid(cat(kOwnTarget, "---\n", kOwnTarget), "line 17: a second YAML document");
  expect_invalid(std::string("n\0a\0", 4), "the file is not text");
}

}  // namespace
}  // namespace headrace::testing
