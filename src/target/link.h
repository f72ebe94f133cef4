// The time that it takes to move data on and off a device, in its cycles.
#pragma once

#include <algorithm>

#include "program/hardware.h"

namespace headrace {

// Bytes that go one way in a frame.
struct Traffic {
  double bytes = 0;
  double host_bytes = 0;  // those of them that the host itself makes or reads

  void add(double more, bool faces_host) {
    bytes += more;
    host_bytes += faces_host ? more : 0;
  }
};

inline double link_gb_per_s(const Hardware& device) {
  return static_cast<double>(device.link_lanes) * device.lane_gb_per_s;
}

inline double cycles_at(const Hardware& device, double bytes, double gb_per_s) {
  return device.cycles(bytes / gb_per_s / 1e6);
}

// For one stream alone on the link. The host hands over each row by itself, so short rows waste its time.
inline double stream_cycles(const Hardware& device, double bytes, int64_t rows) {
  return std::max(bytes / device.stream_bytes_per_cycle,
                  static_cast<double>(rows * device.stream_row_cycles));
}

// A device with memory of its own keeps there what only passes between contexts.
inline double transfer_cycles(const Hardware& device, const Traffic& traffic) {
  if (device.memory_gb_per_s == 0) return cycles_at(device, traffic.bytes, link_gb_per_s(device));
  return std::max(cycles_at(device, traffic.bytes, device.memory_gb_per_s),
                  cycles_at(device, traffic.host_bytes, link_gb_per_s(device)));
}

// To put a context on the device, with its weights.
inline double load_cycles(const Hardware& device, double weight_bytes) {
  return device.cycles(device.context_switch_ms) +
         std::max(cycles_at(device, weight_bytes, device.weight_load_gb_per_s),
                  transfer_cycles(device, {weight_bytes}));
}

}  // namespace headrace
