// A mapping and its estimated speed, as plain data for whoever presents it. Times are in milliseconds.
#pragma once

#include "driver/inspect.h"
#include "target/target.h"

namespace headrace {

// A share of a layer, on one cluster.
struct NodeProfile {
  int layer = 0;  // into Profile::layers
  int cluster = 0;
  std::string share;  // "channels 0..63", or nothing for a whole layer
  Resources resources;
  double busy_ms = 0;  // in a frame
  // Its first row's start and its last row's end in the first frame, from when its context has loaded.
  double start_ms = 0;
  double end_ms = 0;
  bool spills = false;
};

struct ClusterProfile {
  Resources used;
  int64_t ports_in = 0;
  int64_t ports_out = 0;
};

struct ContextProfile {
  std::vector<NodeProfile> nodes;
  std::vector<ClusterProfile> clusters;  // all of the device's
  Resources used;
  int64_t streams_in = 0;
  int64_t streams_out = 0;
  int64_t weight_bytes = 0;
  int64_t bytes_in = 0;  // of a frame
  int64_t bytes_out = 0;
  double load_ms = 0;      // 0 if it is the only context, and so stays on the device
  double latency_ms = 0;   // of one frame
  double interval_ms = 0;  // that each further frame of a batch adds
  std::string slowest;     // the node or stream that sets the interval, by both names
};

struct SpeedEstimate {
  int64_t contexts = 0;
  double fps = 0;         // 0 if nothing runs on the NPU
  double latency_ms = 0;  // of a batch
};

struct Profile {
  std::string name;
  Hardware hardware;
  int64_t batch = 1;
  int64_t frame_tokens = 0;  // of a language model: how many of a prompt's tokens make a frame

  SpeedEstimate speed;  // of the mapping that is shown
  bool is_like_dfc = false;
  // Within the vendor's caps, and so what the chip's owner can expect. It is `speed` if is_like_dfc.
  SpeedEstimate like_dfc;
  std::optional<EstimateError> error;  // of `like_dfc`, if it has been measured on this hardware

  std::vector<LayerInfo> layers;  // the host's too
  std::vector<ContextProfile> contexts;
  std::string bottleneck;  // a sentence, with printable names

  std::optional<float> snr;
  std::vector<LayerNoise> noise;  // by the layers' names; a compiled program has it
};

// A program is shown with its own mapping, unless the options ask for another. Anything else is mapped from
// its shapes, with no data. Throws Error `usage` for the `cpu` target, and as `allocate` does.
Profile profile(const ModelSource& source, const Options& options, Reporter& reporter);
Profile profile(const Program& program, const Options& options, Reporter& reporter);

}  // namespace headrace
