// What can be read of a HEF, the file that Hailo's chips load: docs/vendor-files.md.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/shape.h"

namespace headrace {

// An input or an output of the chip.
struct HefStream {
  std::string name;
  bool is_input = false;
  Shape shape;  // height, width and channels
  int64_t bits = 0;
  std::vector<double> scales;  // one, or one for each channel
  std::vector<double> zero_points;
  std::vector<std::string> original_names;
};

struct HefContext {
  int64_t clusters = 0;
  int64_t lcus = 0;  // the layer controllers that it enables; Hailo-10H files do not show them
  uint64_t configuration_bytes = 0;
};

struct HefNetwork {
  std::string name;
  std::vector<HefContext> contexts;  // the first includes what is set up before it
  std::vector<HefStream> streams;
  std::vector<std::string> host_ops;  // what the runtime does after the chip, such as NMS
};

struct Hef {
  int64_t size = 0;
  int64_t header_version = 0;
  std::string chip;
  std::string compiler_version;
  std::string checksum_kind;
  bool checksum_matches = false;
  int64_t mapping_bytes = 0;
  std::vector<HefNetwork> networks;
};

inline bool is_hef(const Bytes& file) { return file.text().starts_with("\x01HEF"); }

// `path` is for messages. Throws Error `hef-read`, but not for a wrong checksum.
Hef parse_hef(const Bytes& file, const std::string& path);

}  // namespace headrace
