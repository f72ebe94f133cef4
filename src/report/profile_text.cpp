#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "report/caveats.h"
#include "report/profile_report.h"
#include "report/table.h"

namespace headrace {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kMostContextsByCluster = 4;

// About three significant digits, but at most three decimals, and never an exponent.
std::string figure_text(double value) {
  const int decimals = value == 0 || value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : 3;
  return fmt::format("{:.{}f}", value, decimals);
}

std::string percent_text(int64_t used, int64_t capacity) {
  return fmt::format("{:.0f}%", 100.0 * static_cast<double>(used) / static_cast<double>(capacity));
}

std::string megabytes_text(int64_t bytes) { return fmt::format("{:.2f}", static_cast<double>(bytes) / 1e6); }

std::vector<std::string> estimate_row(const std::string& label, const SpeedEstimate& speed,
                                      const std::string& error) {
  return {label, cat("estimated ", figure_text(speed.fps), " FPS"), cat("(", error, ")"),
          cat(figure_text(speed.latency_ms), " ms a batch"), count_of(speed.contexts, "context")};
}

std::string estimates_text(const Profile& profile) {
  const std::string unmeasured = "error not measured";
  const std::string error =
      profile.error ? fmt::format("median error {:.0f}%", 100 * profile.error->median) : unmeasured;
  Rows rows = {estimate_row("like DFC", profile.like_dfc, error)};
  if (!profile.is_like_dfc) rows.push_back(estimate_row("our mapping", profile.speed, unmeasured));
  return cat(table_text(rows), "\nLike DFC keeps the vendor's utilisation caps",
             profile.frame_tokens > 0 ? "" : ", and is what a chip's owner can expect", ".\n",
             join(caveats(profile), "\n"), "\n");
}

std::string context_table(const Profile& profile) {
  const Hardware& hardware = profile.hardware;
  Rows rows = {{"context", "nodes", "control", "compute", "memory", "streams", "weights", "load", "frame",
                "interval", "slowest"},
               {"", "", "", "", "", "in/out", "MB", "ms", "ms", "ms"}};
  for (size_t index = 0; index < profile.contexts.size(); ++index) {
    const ContextProfile& context = profile.contexts[index];
    rows.push_back(
        {cat(index), cat(context.nodes.size()),
         percent_text(context.used.controllers, hardware.clusters * hardware.controllers_per_cluster),
         percent_text(context.used.subclusters, hardware.clusters * hardware.subclusters_per_cluster),
         percent_text(context.used.banks, hardware.clusters * hardware.banks_per_cluster),
         cat(context.streams_in, "/", context.streams_out), megabytes_text(context.weight_bytes),
         figure_text(context.load_ms), figure_text(context.latency_ms), figure_text(context.interval_ms),
         printable(context.slowest)});
  }
  return cat("Contexts of ", profile.is_like_dfc ? "the like-DFC mapping" : "our mapping",
             ", with estimated times\n", table_text(rows, "rrrrrrrrrr"));
}

// All of a few, or else those that take longest. They are in the order in which they run.
std::vector<size_t> contexts_by_cluster(const Profile& profile) {
  std::vector<size_t> chosen(profile.contexts.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  std::ranges::sort(chosen, {}, [&](size_t index) {
    const ContextProfile& context = profile.contexts[index];
    const double rest_of_batch = static_cast<double>(profile.batch - 1) * context.interval_ms;
    return std::pair(-(context.load_ms + context.latency_ms + rest_of_batch), index);
  });
  chosen.resize(std::min(chosen.size(), kMostContextsByCluster));
  std::ranges::sort(chosen);
  return chosen;
}

std::string cluster_table(const Profile& profile) {
  const Hardware& hardware = profile.hardware;
  const std::vector<size_t> chosen = contexts_by_cluster(profile);
  Rows rows = {
      {"context", "cluster", "nodes", "controllers", "subclusters", "banks", "ports in", "ports out"}};
  for (const size_t index : chosen) {
    const ContextProfile& context = profile.contexts[index];
    for (int place = 0; std::cmp_less(place, context.clusters.size()); ++place) {
      const ClusterProfile& cluster = context.clusters[place];
      rows.push_back({place == 0 ? cat(index) : "", cat(place),
                      cat(std::ranges::count(context.nodes, place, &NodeProfile::cluster)),
                      cat(cluster.used.controllers, "/", hardware.controllers_per_cluster),
                      cat(cluster.used.subclusters, "/", hardware.subclusters_per_cluster),
                      cat(cluster.used.banks, "/", hardware.banks_per_cluster),
                      cat(cluster.ports_in, "/", hardware.ports_per_cluster),
                      cat(cluster.ports_out, "/", hardware.ports_per_cluster)});
    }
  }
  const std::string title =
      chosen.size() == profile.contexts.size()
          ? "Clusters"
          : cat("Clusters of the ", chosen.size(), " contexts that take longest (-o and --json have all)");
  return cat(title, "\n", table_text(rows, "rrrrrrrr"));
}

}  // namespace

std::string profile_text(const Profile& profile) {
  const auto on_host = std::ranges::count(profile.layers, Device::host, &LayerInfo::device);
  std::string text = cat(printable(profile.name), " on ", printable(profile.hardware.name), ", batch ",
                         profile.batch, ": ", count_of(std::ssize(profile.layers) - on_host, "layer"),
                         " on the NPU and ", on_host, " on the host");
  if (profile.snr) text += fmt::format(", SNR {:.1f} dB", *profile.snr);
  if (profile.contexts.empty()) return cat(text, "\nNothing runs on the NPU, so there is no estimate.\n");
  return cat(text, "\n", estimates_text(profile), "\n", profile.bottleneck, "\n\n", context_table(profile),
             "\n", cluster_table(profile));
}

}  // namespace headrace
