#pragma once

#include <cstdint>
#include <string>

#include "base/fields.h"

namespace headrace {

// The figures of a dataflow NPU, under the keys of its YAML file. docs/targets.md explains each.
struct Hardware {
  std::string name;

  int64_t clusters = 0;
  int64_t controllers_per_cluster = 0;
  int64_t subclusters_per_cluster = 0;
  int64_t subclusters_per_node = 0;
  int64_t banks_per_cluster = 0;
  int64_t bank_bytes = 0;
  int64_t ports_per_cluster = 0;  // each way
  int64_t streams_in = 0;         // of one context
  int64_t streams_out = 0;

  int64_t clock_mhz = 0;
  int64_t macs_per_subcluster = 0;  // of 8 by 8 bits, each cycle
  int64_t lanes = 0;
  double mac_efficiency = 0;
  double depthwise_efficiency = 0;
  double four_bit_speedup = 0;
  double elements_per_cycle = 0;
  double node_bytes_per_cycle = 0;

  double stream_bytes_per_cycle = 0;
  int64_t stream_row_cycles = 0;
  int64_t link_lanes = 0;
  double lane_gb_per_s = 0;
  double memory_gb_per_s = 0;  // 0 if it has only the host's
  double weight_load_gb_per_s = 0;
  double context_switch_ms = 0;

  HEADRACE_FIELDS(name, clusters, controllers_per_cluster, subclusters_per_cluster, subclusters_per_node,
                  banks_per_cluster, bank_bytes, ports_per_cluster, streams_in, streams_out, clock_mhz,
                  macs_per_subcluster, lanes, mac_efficiency, depthwise_efficiency, four_bit_speedup,
                  elements_per_cycle, node_bytes_per_cycle, stream_bytes_per_cycle, stream_row_cycles,
                  link_lanes, lane_gb_per_s, memory_gb_per_s, weight_load_gb_per_s, context_switch_ms)

  double milliseconds(double cycles) const { return cycles / (1e3 * static_cast<double>(clock_mhz)); }
  double cycles(double milliseconds) const { return milliseconds * 1e3 * static_cast<double>(clock_mhz); }
};

}  // namespace headrace
