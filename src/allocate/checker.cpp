#include "allocate/checker.h"

#include <algorithm>
#include <map>
#include <set>

#include "target/demand.h"

namespace headrace {
namespace {

class MappingChecker {
 public:
  MappingChecker(const Program& program, const Target& target, const Mapping& mapping)
      : program_(program),
        function_(program.main()),
        target_(target),
        mapping_(mapping),
        parts_(function_.layers.size()) {}

  // Each stage relies on what those before it have established.
  std::vector<std::string> faults() {
    require(mapping_.target == target_.name, "it is for ", ticked(mapping_.target), ", not ",
            ticked(target_.name));
    for (int context = 0; context < std::ssize(mapping_.contexts); ++context) collect_parts(context);
    if (!faults_.empty()) return faults_;

    for (int layer = 0; layer < std::ssize(parts_); ++layer) check_parts(layer);
    if (!faults_.empty()) return faults_;

    check_order();
    const std::vector<Crossings> crossings = find_crossings();
    for (int context = 0; context < std::ssize(mapping_.contexts); ++context) {
      check_capacity(context);
      check_streams(context, crossings[context]);
    }
    return faults_;
  }

 private:
  struct Part {
    const MappedNode* node;
    int context;
  };
  // The values that must enter and leave a context.
  struct Crossings {
    std::set<int> in;
    std::set<int> out;
  };

  template <class... Words>
  bool require(bool condition, const Words&... message) {
    if (!condition) faults_.push_back(cat(message...));
    return condition;
  }

  std::string layer_name(int layer) const { return describe(function_.layers[layer]); }
  std::string value_name(int value) const {
    const bool exists = value >= 0 && value < std::ssize(function_.values);
    return exists ? cat("value ", value, " (", ticked(function_.values[value].name), ")")
                  : cat("value ", value);
  }

  // Parts are collected in the order of their contexts.
  int first_context(int layer) const { return parts_[layer].front().context; }
  int last_context(int layer) const { return parts_[layer].back().context; }

  void collect_parts(int context) {
    const std::vector<MappedNode>& nodes = mapping_.contexts[context].nodes;
    require(!nodes.empty(), "context ", context, " is empty");
    require(std::ranges::is_sorted(
                nodes, {}, [](const MappedNode& node) { return std::pair(node.layer, node.first_channel); }),
            "the nodes of context ", context, " are out of order");
    for (const MappedNode& node : nodes) {
      require(node.cluster >= 0 && node.cluster < target_.clusters, "there is no cluster ", node.cluster);
      if (require(node.layer >= 0 && node.layer < std::ssize(parts_), "there is no layer ", node.layer)) {
        parts_[node.layer].push_back({&node, context});
      }
    }
  }

  void check_parts(int index) {
    const Layer& layer = function_.layers[index];
    const std::string name = describe(layer);
    if (layer.device == Device::host) {
      require(parts_[index].empty(), name, " is a host layer, but is mapped");
      return;
    }
    const std::vector<Operand> operands = operands_of(program_, function_, layer);
    const Type& output = function_.type(layer.outputs[0]);
    const std::string reason = obstacle(target_, layer.op, Operands(operands), output);
    if (!require(reason.empty(), name, " is an NPU layer, but ", reason)) return;
    if (!require(!parts_[index].empty(), name, " is not mapped")) return;

    const LayerDemand demand(target_, layer.op, Operands(operands), output);
    require(demand.divisible() || parts_[index].size() == 1, name, " cannot be split");
    if (!require(covers_once(parts_[index], demand.channels()), "the nodes of ", name, " do not cover its ",
                 count_of(demand.channels(), "channel"), " exactly once")) {
      return;
    }
    for (const Part& part : parts_[index])
      check_resources(name, part.node->resources, demand.of(part.node->channels));
  }

  static bool covers_once(std::vector<Part> parts, int64_t channels) {
    std::ranges::sort(parts, {}, [](const Part& part) { return part.node->first_channel; });
    int64_t next = 0;
    for (const auto& [node, context] : parts) {
      const int64_t least = std::min<int64_t>(channels, 1);
      if (node->first_channel != next || node->channels < least || node->channels > channels - next)
        return false;
      next += node->channels;
    }
    return next == channels;
  }

  // A node may have more than it needs.
  void check_resources(const std::string& name, const NodeResources& has, const NodeResources& needs) {
    const auto check = [&](std::string_view noun, int64_t NodeResources::* field, int64_t most) {
      require(has.*field >= needs.*field, name, " has ", count_of(has.*field, noun), ", but needs ",
              needs.*field);
      require(has.*field <= most, name, " has ", count_of(has.*field, noun), ", but a node can have ", most);
    };
    check("controller", &NodeResources::controllers, target_.controllers_per_cluster);
    check("subcluster", &NodeResources::subclusters, target_.subclusters_per_node);
    check("weight bank", &NodeResources::weight_banks, target_.banks_per_cluster);
    check("buffer bank", &NodeResources::buffer_banks, target_.banks_per_cluster);
    require(has.spills_weights || !needs.spills_weights, name, " must spill its weights");
    require(has.spills_buffers || !needs.spills_buffers, name, " must spill its buffers");
  }

  // A context sees a value as it is made. The host sees it only once that context has ended.
  void check_order() {
    std::vector<int> ready_for_npu(function_.values.size());
    std::vector<int> ready_for_host(function_.values.size());
    for (int index = 0; index < std::ssize(parts_); ++index) {
      const Layer& layer = function_.layers[index];
      if (layer.device == Device::host) {
        int ready = 0;
        for (const int input : layer.inputs) ready = std::max(ready, ready_for_host[input]);
        for (const int output : layer.outputs) ready_for_npu[output] = ready_for_host[output] = ready;
        continue;
      }
      for (const int input : layer.inputs) {
        if (first_context(index) >= ready_for_npu[input]) continue;
        faults_.push_back(cat(layer_name(index), " is in context ", first_context(index), ", but ",
                              value_name(input), " is not ready before context ", ready_for_npu[input]));
      }
      ready_for_npu[layer.outputs[0]] = last_context(index);
      ready_for_host[layer.outputs[0]] = last_context(index) + 1;
    }
  }

  void check_capacity(int context) {
    std::map<int, NodeResources> clusters;
    for (const MappedNode& node : mapping_.contexts[context].nodes) {
      NodeResources& used = clusters[node.cluster];
      used.controllers += node.resources.controllers;
      used.subclusters += node.resources.subclusters;
      used.weight_banks += node.resources.weight_banks;
      used.buffer_banks += node.resources.buffer_banks;
    }
    for (const auto& [cluster, used] : clusters) {
      const std::string place = cat("cluster ", cluster, " of context ", context);
      check_limit(place, "controller", used.controllers, target_.controllers_per_cluster);
      check_limit(place, "subcluster", used.subclusters, target_.subclusters_per_cluster);
      check_limit(place, "bank", used.banks(), target_.banks_per_cluster);
    }
  }

  void check_limit(const std::string& place, std::string_view noun, int64_t used, int64_t capacity) {
    require(used <= capacity, place, " uses ", count_of(used, noun), " of ", capacity);
  }

  // Follows each edge from its reader back to the contexts that write it.
  std::vector<Crossings> find_crossings() const {
    constexpr int kHost = -1;
    std::vector<Crossings> crossings(mapping_.contexts.size());
    std::vector<std::set<int>> written_in(function_.values.size());
    const auto deliver = [&](int value, int reader) {
      const Storage storage = function_.values[value].storage;
      if (storage == Storage::constant || storage == Storage::slot) return;
      bool is_local = !written_in[value].empty();
      for (const int writer : written_in[value]) {
        if (writer == reader) continue;
        crossings[writer].out.insert(value);
        is_local = false;
      }
      if (!is_local && reader != kHost) crossings[reader].in.insert(value);
    };
    for (int index = 0; index < std::ssize(parts_); ++index) {
      const Layer& layer = function_.layers[index];
      std::set<int> contexts;
      for (const Part& part : parts_[index]) contexts.insert(part.context);
      for (const int input : layer.inputs) {
        if (layer.device == Device::host) deliver(input, kHost);
        for (const int context : contexts) deliver(input, context);
      }
      for (const int output : layer.outputs) written_in[output] = contexts;
      if (is_any<UpdateState>(layer.op)) deliver(layer.outputs[0], kHost);
    }
    for (const Port& port : function_.outputs) deliver(port.value, kHost);
    return crossings;
  }

  void check_streams(int index, const Crossings& crossings) {
    const NpuContext& context = mapping_.contexts[index];
    const std::string place = cat("context ", index);
    int64_t in = std::ssize(context.inputs);
    int64_t out = std::ssize(context.outputs);
    for (const MappedNode& node : context.nodes) {
      in += node.resources.spill_streams_in();
      out += node.resources.spill_streams_out();
    }
    check_limit(place, "input stream", in, target_.streams_in);
    check_limit(place, "output stream", out, target_.streams_out);
    check_carried(place, "input", context.inputs, crossings.in);
    check_carried(place, "output", context.outputs, crossings.out);
    for (const HostStream& stream : context.inputs) {
      require(stream.values.size() <= 1 || feeds_one_layer(stream, context), place,
              " interleaves inputs that no one layer reads together");
    }
    for (const HostStream& stream : context.outputs)
      require(stream.values.size() <= 1, place, " interleaves outputs");
  }

  void check_carried(const std::string& place, std::string_view direction,
                     const std::vector<HostStream>& streams, std::set<int> needed) {
    for (const HostStream& stream : streams) {
      require(!stream.values.empty(), place, " has an empty ", direction, " stream");
      for (const int value : stream.values) {
        if (needed.erase(value) == 0)
          faults_.push_back(cat(place, " has a needless ", direction, " stream for ", value_name(value)));
      }
    }
    for (const int value : needed)
      faults_.push_back(cat(place, " has no ", direction, " stream for ", value_name(value)));
  }

  bool feeds_one_layer(const HostStream& stream, const NpuContext& context) const {
    return std::ranges::any_of(context.nodes, [&](const MappedNode& node) {
      const std::vector<int>& inputs = function_.layers[node.layer].inputs;
      const std::set<int> read(inputs.begin(), inputs.end());
      return std::ranges::all_of(stream.values, [&](int value) { return read.contains(value); });
    });
  }

  const Program& program_;
  const Function& function_;
  const Target& target_;
  const Mapping& mapping_;
  std::vector<std::vector<Part>> parts_;  // by layer
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> check_mapping(const Program& program, const Target& target, const Mapping& mapping) {
  return MappingChecker(program, target, mapping).faults();
}

}  // namespace headrace
