// A HEF is a header, a protobuf message and the chip's configuration. Field numbers are those of HailoRT's
// open schema, `hef.proto`.
#include "dfc/hef/hef.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.h"
#include "dfc/hef/digests.h"
#include "dfc/hef/wire.h"

namespace headrace {
namespace {

// By version. The checksum covers all that follows the header.
struct HefHeaderLayout {
  size_t size;
  size_t checksum_offset;
  std::string_view checksum_kind;
  std::string (*digest)(std::string_view);
};
constexpr std::array<HefHeaderLayout, 4> kHefHeaders = {{{32, 16, "MD5", md5_digest},
                                                         {28, 12, "CRC-32", crc32_digest},
                                                         {44, 12, "XXH3", xxh3_digest},
                                                         {56, 12, "XXH3", xxh3_digest}}};

// The fields that are read, by message.
namespace hef_field {
namespace root {
constexpr int kHeader = 1, kGroups = 2, kMapping = 3;
}
namespace header {
constexpr int kChip = 1, kCompilerVersion = 3;
}
// A network group and a core op number these alike.
namespace group {
constexpr int kMetadata = 1, kPreliminary = 2, kContexts = 3, kPartials = 7, kOps = 8, kName = 10;
}
namespace op {
constexpr int kName = 1, kCore = 4;
}
namespace context {
constexpr int kOperations = 2, kMetadata = 3, kEdgesInMetadata = 2, kActionsInOperation = 2;
}
namespace action {
constexpr int kWriteWords = 3, kEnableSequencer = 5, kEnableLcu = 8, kPointToWords = 16;
}
namespace edge {
constexpr int kDirection = 1, kInfo = 3, kMux = 4, kSwitch = 5, kPlanes = 8, kConnectionInSwitch = 3;
constexpr int kPartsInMux = 5, kPartsInPlanes = 3, kInfoInPart = 1, kMuxInPart = 2, kPlanesInPart = 3;
}  // namespace edge
namespace info {
constexpr int kName = 1, kBase = 2, kNumbers = 3, kOriginalNames = 5;
constexpr int kHeight = 1, kWidth = 3, kChannels = 5, kElementBytes = 12;
constexpr int kZeroPoint = 1, kScale = 2, kZeroPoints = 5, kScales = 6;
}  // namespace info
}  // namespace hef_field

constexpr int kMaxHefNesting = 16;

uint32_t hef_header_word(std::string_view file, size_t offset) {
  uint32_t value = 0;
  for (const char byte : file.substr(offset, 4)) value = value << 8U | static_cast<uint8_t>(byte);
  return value;
}

std::string hef_chip_name(uint64_t code) {
  static const std::map<uint64_t, std::string> kNames = {{0, "HAILO8"},   {1, "HAILO8P"},   {2, "HAILO8R"},
                                                         {3, "HAILO8L"},  {4, "HAILO15M"},  {5, "HAILO10H"},
                                                         {6, "HAILO15L"}, {103, "HAILO1XH"}};
  return kNames.contains(code) ? kNames.at(code) : cat("unknown (", code, ")");
}

std::vector<double> hef_quantization(const WireMessage& numbers, int by_channel, int overall) {
  std::vector<double> values = numbers.doubles(by_channel);
  if (values.empty()) values = {numbers.single(overall)};
  for (double& value : values) value += 0.0;  // files have -0 for a zero point
  if (std::ranges::count(values, values[0]) == std::ssize(values)) values.resize(1);
  return values;
}

HefStream read_hef_stream(const WireMessage& info, bool is_input) {
  using namespace hef_field::info;
  const WireMessage base = info.message(kBase);
  const WireMessage numbers = info.message(kNumbers);
  const auto size = [&](int field) -> int64_t { return static_cast<uint32_t>(base.integer(field)); };
  const std::vector<std::string_view> original_names = info.strings(kOriginalNames);
  return {.name = std::string(info.bytes(kName)),
          .is_input = is_input,
          .shape = {size(kHeight), size(kWidth), size(kChannels)},
          .bits = 8 * size(kElementBytes),
          .scales = hef_quantization(numbers, kScales, kScale),
          .zero_points = hef_quantization(numbers, kZeroPoints, kZeroPoint),
          .original_names = {original_names.begin(), original_names.end()}};
}

// An edge is one stream, or bundles several. `fields` are its stream, its multiplexer and its planes.
void add_hef_streams(const WireMessage& bundle, std::array<int, 3> fields, bool is_input, int depth,
                     std::vector<HefStream>& streams) {
  using namespace hef_field::edge;
  if (depth > kMaxHefNesting) throw WireMessage::Malformed("its streams are nested too deeply");
  const auto [info, mux, planes] = fields;
  if (bundle.has(info)) return streams.push_back(read_hef_stream(bundle.message(info), is_input));
  for (const WireMessage& part : bundle.has(mux) ? bundle.message(mux).messages(kPartsInMux)
                                                 : bundle.message(planes).messages(kPartsInPlanes))
    add_hef_streams(part, {kInfoInPart, kMuxInPart, kPlanesInPart}, is_input, depth + 1, streams);
}

void add_hef_boundary(const WireMessage& context, std::vector<HefStream>& streams) {
  using namespace hef_field::edge;
  const WireMessage metadata = context.message(hef_field::context::kMetadata);
  for (const WireMessage& edge : metadata.messages(hef_field::context::kEdgesInMetadata)) {
    const bool is_boundary = edge.message(kSwitch).integer(kConnectionInSwitch) == 0;
    if (is_boundary) add_hef_streams(edge, {kInfo, kMux, kPlanes}, edge.integer(kDirection) == 0, 0, streams);
  }
}

HefContext tally_hef_actions(const std::vector<WireMessage>& operations) {
  using namespace hef_field::action;
  std::set<uint64_t> clusters;
  std::set<std::pair<uint64_t, uint64_t>> lcus;
  uint64_t bytes = 0;
  for (const WireMessage& operation : operations) {
    for (const WireMessage& action : operation.messages(hef_field::context::kActionsInOperation)) {
      if (action.has(kEnableSequencer)) clusters.insert(action.message(kEnableSequencer).integer(1));
      if (const WireMessage lcu = action.message(kEnableLcu); action.has(kEnableLcu))
        lcus.emplace(lcu.integer(1), lcu.integer(2));
      bytes += action.message(kWriteWords).bytes(1).size() + action.message(kPointToWords).integer(2);
    }
  }
  return {std::ssize(clusters), std::ssize(lcus), bytes};
}

HefNetwork read_hef_network(const WireMessage& group) {
  using namespace hef_field::group;
  HefNetwork network = {std::string(group.bytes(kName))};
  // The contexts are in the group, or in its core op, or in each variant for a chip with some clusters off.
  WireMessage core = group;
  for (const WireMessage& op : group.messages(kOps)) {
    if (op.has(hef_field::op::kCore)) {
      core = op.message(hef_field::op::kCore);
    } else {
      network.host_ops.emplace_back(op.bytes(hef_field::op::kName));
    }
  }
  if (!core.has(kContexts) && core.has(kPartials)) core = core.message(kPartials).message(1);
  if (network.name.empty()) network.name = core.message(kMetadata).bytes(1);

  std::vector<WireMessage> operations = core.message(kPreliminary).messages(1);
  for (const WireMessage& context : core.messages(kContexts)) {
    std::ranges::move(context.messages(hef_field::context::kOperations), std::back_inserter(operations));
    network.contexts.push_back(tally_hef_actions(operations));
    operations.clear();
    add_hef_boundary(context, network.streams);
  }
  return network;
}

}  // namespace

Hef parse_hef(const Bytes& file, const std::string& path) {
  const auto refusal = [&](std::string_view fault, const char* help = "copy the file again") {
    return Error("hef-read", cat("cannot read the HEF ", ticked(path), ": ", fault), help);
  };
  const std::string_view bytes = file.text();
  if (!is_hef(file)) throw refusal("it does not begin as a HEF does");
  if (bytes.size() < 12) throw refusal("it is truncated");
  const uint32_t version = hef_header_word(bytes, 4);
  if (version >= kHefHeaders.size()) {
    throw refusal(
        cat("its header is of version ", version, ", and headrace knows 0 to ", kHefHeaders.size() - 1),
        "`hailortcli parse-hef` may read it");
  }
  const HefHeaderLayout& layout = kHefHeaders[version];
  const uint32_t message_size = hef_header_word(bytes, 8);
  if (!file.contains(layout.size, message_size)) throw refusal("it is truncated");
  try {
    const WireMessage root(bytes.substr(layout.size, message_size));
    const WireMessage header = root.message(hef_field::root::kHeader);
    Hef hef = {.size = std::ssize(bytes),
               .header_version = version,
               .chip = hef_chip_name(header.integer(hef_field::header::kChip)),
               .compiler_version = std::string(header.bytes(hef_field::header::kCompilerVersion)),
               .checksum_kind = std::string(layout.checksum_kind),
               .checksum_matches =
                   bytes.substr(layout.checksum_offset).starts_with(layout.digest(bytes.substr(layout.size))),
               .mapping_bytes = std::ssize(root.bytes(hef_field::root::kMapping))};
    for (const WireMessage& group : root.messages(hef_field::root::kGroups))
      hef.networks.push_back(read_hef_network(group));
    return hef;
  } catch (const WireMessage::Malformed& fault) {
    throw refusal(fault.what());
  }
}

}  // namespace headrace
