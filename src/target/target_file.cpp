#include "target/target_file.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <variant>

#include "base/error.h"
#include "base/text_file.h"

namespace headrace {
namespace {

struct FigureKey {
  const char* name;
  std::variant<int64_t Hardware::*, double Hardware::*> field;
  double least;
  double most;
  bool may_be_zero = false;  // as well, for a part that the device lacks

  bool is_whole() const { return field.index() == 0; }
  bool admits(double number) const {
    return (number >= least && number <= most) || (may_be_zero && number == 0);
  }
};

// The least are what one node needs when it spills: a bank for weights and one for rows, and a stream each
// way beside its own. So any layer fits any valid target. The most keep every product of figures in range.
constexpr std::array kFigureKeys = {
    FigureKey{"clusters", &Hardware::clusters, 1, 256},
    FigureKey{"controllers_per_cluster", &Hardware::controllers_per_cluster, 1, 1024},
    FigureKey{"subclusters_per_cluster", &Hardware::subclusters_per_cluster, 1, 65536},
    FigureKey{"subclusters_per_node", &Hardware::subclusters_per_node, 1, 65536},
    FigureKey{"banks_per_cluster", &Hardware::banks_per_cluster, 2, 65536},
    FigureKey{"bank_bytes", &Hardware::bank_bytes, 1, 1 << 30},
    FigureKey{"ports_per_cluster", &Hardware::ports_per_cluster, 0, 1024},
    FigureKey{"streams_in", &Hardware::streams_in, 2, 1024},
    FigureKey{"streams_out", &Hardware::streams_out, 2, 1024},
    FigureKey{"clock_mhz", &Hardware::clock_mhz, 1, 100000},
    FigureKey{"macs_per_subcluster", &Hardware::macs_per_subcluster, 1, 1 << 20},
    FigureKey{"lanes", &Hardware::lanes, 1, 1024},
    FigureKey{"mac_efficiency", &Hardware::mac_efficiency, 0.001, 1},
    FigureKey{"depthwise_efficiency", &Hardware::depthwise_efficiency, 0.001, 1},
    FigureKey{"four_bit_speedup", &Hardware::four_bit_speedup, 1, 4},
    FigureKey{"elements_per_cycle", &Hardware::elements_per_cycle, 0.001, 65536},
    FigureKey{"node_bytes_per_cycle", &Hardware::node_bytes_per_cycle, 0.001, 65536},
    FigureKey{"stream_bytes_per_cycle", &Hardware::stream_bytes_per_cycle, 0.001, 65536},
    FigureKey{"stream_row_cycles", &Hardware::stream_row_cycles, 0, 1 << 20},
    FigureKey{"link_lanes", &Hardware::link_lanes, 1, 32},
    FigureKey{"lane_gb_per_s", &Hardware::lane_gb_per_s, 0.001, 10000},
    FigureKey{"memory_gb_per_s", &Hardware::memory_gb_per_s, 0.001, 10000, true},
    FigureKey{"weight_load_gb_per_s", &Hardware::weight_load_gb_per_s, 0.001, 10000},
    FigureKey{"context_switch_ms", &Hardware::context_switch_ms, 0, 10000},
};

constexpr const char* kSeeTargetDocs = "docs/targets.md lists the keys, with an example";

std::string node_size_fault(const Hardware& hardware) {
  if (hardware.subclusters_per_node <= hardware.subclusters_per_cluster) return {};
  return cat("`subclusters_per_node` is ", hardware.subclusters_per_node, ", but a cluster has only ",
             hardware.subclusters_per_cluster);
}

// A value with the line of its key, since an empty value has no line of its own.
struct YamlEntry {
  YAML::Node value;
  int line;
};
using YamlEntries = std::map<std::string, YamlEntry>;

class TargetReader {
 public:
  explicit TargetReader(std::string origin) : origin_(std::move(origin)) {}

  Target read(std::string_view yaml) const {
    std::vector<std::string> required = {"name"};
    for (const FigureKey& key : kFigureKeys) required.emplace_back(key.name);
    std::vector<std::string> known = required;
    known.emplace_back("like");
    const YAML::Node root = load(yaml);
    const bool inherits = root["like"].IsDefined();
    if (inherits) required.resize(1);
    const YamlEntries entries = entries_of(root, known, required);

    Target target = inherits ? built_in(entries.at("like")) : Target();
    target.name = text_of(entries.at("name"), "name");
    for (const FigureKey& key : kFigureKeys) {
      if (entries.contains(key.name)) read_figure(entries.at(key.name), key, target);
    }
    if (const std::string fault = node_size_fault(target); !fault.empty()) {
      const char* given =
          entries.contains("subclusters_per_node") ? "subclusters_per_node" : "subclusters_per_cluster";
      fail(entries.at(given).line, fault,
           "a node sits on one cluster: lower this, or raise `subclusters_per_cluster`");
    }
    return target;
  }

 private:
  // Lines count from 0, as yaml-cpp's do. A negative one stands for the whole file.
  [[noreturn]] void fail(int line, const std::string& reason,
                         const std::string& help = kSeeTargetDocs) const {
    throw Error("target-invalid",
                cat("target ", ticked(origin_), line < 0 ? "" : cat(", line ", line + 1), ": ", reason),
                help);
  }

  // yaml-cpp misreads a tab in the indentation, and drops a second document, so both are caught here.
  void check_lines(std::string_view yaml) const {
    bool has_content = false;
    bool has_ended = false;
    for (int number = 0; !yaml.empty(); ++number) {
      const std::string_view line = yaml.substr(0, yaml.find('\n'));
      yaml.remove_prefix(std::min(line.size() + 1, yaml.size()));
      const size_t indent = line.find_first_not_of(" \t");
      if (indent == std::string_view::npos || line[indent] == '#' || line[0] == '%') continue;
      if (line.find('\t') < indent)
        fail(number, "the line is indented with a tab", "YAML indents with spaces only");
      if (line.starts_with("---") || line.starts_with("...")) {
        has_ended = has_content;
      } else if (has_ended) {
        fail(number, "a second YAML document starts here", "describe one target in a file");
      } else {
        has_content = true;
      }
    }
  }

  YAML::Node load(std::string_view yaml) const {
    const std::string text = plain_yaml(yaml);
    if (text.find('\0') != std::string::npos) fail(-1, "the file is not text", "a target is a YAML file");
    check_lines(text);
    try {
      const YAML::Node root = YAML::Load(text);
      if (!root.IsMap()) fail(-1, "the file holds no `key: value` lines");
      return root;
    } catch (const YAML::Exception& error) {
      fail(error.mark.line, cat("this is not valid YAML: ", printable(error.msg)));
    }
  }

  // `line` is where to report a missing key.
  YamlEntries entries_of(const YAML::Node& map, const std::vector<std::string>& known,
                         const std::vector<std::string>& required, int line = -1) const {
    YamlEntries entries;
    for (const auto& pair : map) {
      const std::string& key = pair.first.Scalar();
      const int key_line = pair.first.Mark().line;
      if (std::ranges::find(known, key) == known.end()) {
        const std::vector<std::string> near = near_matches(key, known, 1);
        fail(key_line, cat("the key ", ticked(key), " is unknown"),
             near.empty() ? cat("the keys here are ", join(known))
                          : cat("did you mean ", ticked(near[0]), "?"));
      }
      const auto [entry, is_new] = entries.try_emplace(key, YamlEntry{pair.second, key_line});
      if (!is_new)
        fail(key_line, cat(ticked(key), " is already set on line ", entry->second.line + 1),
             "keep one of them");
    }
    std::vector<std::string> missing;
    for (const std::string& key : required) {
      if (!entries.contains(key)) missing.push_back(ticked(key));
    }
    if (!missing.empty()) {
      fail(line, cat(join(missing), missing.size() == 1 ? " is" : " are", " missing"),
           line < 0 && entries.contains("name")
               ? cat("`like: hailo8` takes missing figures from that target; ", kSeeTargetDocs)
               : kSeeTargetDocs);
    }
    return entries;
  }

  std::string text_of(const YamlEntry& entry, std::string_view key) const {
    if (entry.value.IsMap() || entry.value.IsSequence())
      fail(entry.line, cat(ticked(key), " takes a single value"));
    if (entry.value.Scalar().empty()) fail(entry.line, cat(ticked(key), " has no value"));
    return entry.value.Scalar();
  }

  Target built_in(const YamlEntry& entry) const {
    const std::string name = text_of(entry, "like");
    std::vector<std::string> names = target_names();
    names.pop_back();
    if (std::ranges::count(names, name) == 0)
      fail(entry.line, cat("`like` is ", ticked(name)), cat("choose one of ", join(names)));
    return *load_target(name);
  }

  void read_number(const YamlEntry& entry, const FigureKey& key, Target& target) const {
    const std::string text = text_of(entry, key.name);
    const auto read = [&](auto field) {
      auto& number = target.*field;
      const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
      return status == std::errc() && end == text.data() + text.size() &&
             key.admits(static_cast<double>(number));
    };
    if (std::visit(read, key.field)) return;
    fail(entry.line, cat(ticked(key.name), " is ", ticked(text)),
         key.is_whole()
             ? cat("write a whole number from ", static_cast<int64_t>(key.least), " to ",
                   static_cast<int64_t>(key.most), ", in digits only")
             : cat("write a number from ", key.least, " to ", key.most, key.may_be_zero ? ", or 0" : ""));
  }

  void read_figure(const YamlEntry& entry, const FigureKey& key, Target& target) const {
    target.sources.erase(key.name);
    if (!entry.value.IsMap()) return read_number(entry, key, target);
    const YamlEntries parts =
        entries_of(entry.value, {"value", "confidence", "basis"}, {"value", "confidence"}, entry.line);
    read_number(parts.at("value"), key, target);

    const std::string mark = text_of(parts.at("confidence"), "confidence");
    const std::optional<Confidence> confidence = parse_enum<Confidence>(mark);
    if (!confidence) {
      fail(parts.at("confidence").line, cat("`confidence` is ", ticked(mark)),
           cat("choose one of ", enum_names(Confidence{})));
    }
    target.sources[key.name] = {*confidence,
                                parts.contains("basis") ? text_of(parts.at("basis"), "basis") : ""};
  }

  std::string origin_;
};

}  // namespace

std::string hardware_fault(const Hardware& hardware) {
  for (const FigureKey& key : kFigureKeys) {
    const double number =
        std::visit([&](auto field) { return static_cast<double>(hardware.*field); }, key.field);
    if (!key.admits(number)) return cat(ticked(key.name), " is ", number);
  }
  return node_size_fault(hardware);
}

Target parse_target(std::string_view yaml, const std::string& origin) {
  return TargetReader(origin).read(yaml);
}

}  // namespace headrace
