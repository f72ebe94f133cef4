#include "runtime/memory_plan.h"

#include <algorithm>
#include <limits>

namespace headrace {
namespace {

int64_t dense_pitch(const Type& type) { return type.shape.channels() * size_of(type.dtype); }

// Decides which values live inside others.
class Nesting {
 public:
  explicit Nesting(const Function& function)
      : function_(function), readers_(function.values.size()), must_be_dense_(function.values.size()) {
    for (int value = 0; value < std::ssize(function.values); ++value) {
      placements_.push_back({value, 0, dense_pitch(function.type(value))});
    }
    for (const Port& port : function.outputs) {
      must_be_dense_[port.value] = true;
      ++readers_[port.value];
    }
    for (const Layer& layer : function.layers) {
      for (const int value : layer.inputs) ++readers_[value];
      if (is_any<Gather>(layer.op)) must_be_dense_[layer.inputs[1]] = true;
      if (op_role(layer.op) != Role::host && !is_any<UpdateState>(layer.op) && !is_dynamic(function, layer))
        continue;
      for (const int value : layer.inputs) must_be_dense_[value] = true;
      for (const int value : layer.outputs) must_be_dense_[value] = true;
    }
    for (const Layer& layer : function.layers) {
      if (is_any<UpdateState>(layer.op)) placements_[layer.outputs[0]].root = layer.inputs[0];
    }
  }

  std::vector<Placement> decide() {
    // Backwards first, so that a concatenation has its own place before its parts get theirs.
    for (auto layer = function_.layers.rbegin(); layer != function_.layers.rend(); ++layer) {
      if (is_dynamic(function_, *layer)) continue;
      if (const auto* concat = layer->op.as<Concat>()) nest_parts(*layer, concat->axis);
      if (is_any<Reshape>(layer->op) && !is_free(layer->outputs[0]))
        nest_reshaped(layer->inputs[0], layer->outputs[0]);
    }
    for (const Layer& layer : function_.layers) {
      if (is_any<LowRank>(layer.op)) overwrite_input(layer);
      if (is_dynamic(function_, layer)) continue;
      if (const auto* slice = layer.op.as<Slice>()) nest_slice(layer, *slice);
      if (is_any<Reshape>(layer.op)) nest_reshaped(layer.outputs[0], layer.inputs[0]);
      if (is_any<Softmax>(layer.op) && layer.device == Device::host) overwrite_input(layer);
    }
    return std::move(placements_);
  }

 private:
  bool is_free(int value) const {
    return placements_[value].root == value && function_.values[value].storage == Storage::computed;
  }

  void nest(int value, int host, int64_t offset, int64_t pitch) {
    const Type& type = function_.type(value);
    if (type.shape.rows() <= 1) pitch = dense_pitch(type);
    if (!is_free(value) || placements_[host].root == value ||
        (must_be_dense_[value] && pitch != dense_pitch(type)))
      return;
    placements_[value] = {placements_[host].root, placements_[host].offset + offset, pitch};
  }

  // Places `value` at `first` along one axis of `host`, if that is a run of channels or a run of rows.
  void nest_range(int value, int host, int axis, int64_t first) {
    const Type& type = function_.type(host);
    const int last = type.shape.rank() - 1;
    const int64_t pitch = placements_[host].pitch;
    if (axis == last) {
      nest(value, host, first * size_of(type.dtype), pitch);
    } else if (type.shape.elements(0, axis) == 1) {
      nest(value, host, first * type.shape.elements(axis + 1, last) * pitch, pitch);
    }
  }

  void nest_parts(const Layer& concat, int axis) {
    int64_t first = 0;
    for (const int part : concat.inputs) {
      nest_range(part, concat.outputs[0], axis, first);
      first += function_.type(part).shape[axis];
    }
  }

  void nest_slice(const Layer& layer, const Slice& slice) {
    if (slice.ranges.size() != 1 || slice.ranges[0].step != 1) return;
    const SliceRange& range = slice.ranges[0];
    const int64_t first = range.resolve(function_.type(layer.inputs[0]).shape[range.axis]).first;
    nest_range(layer.outputs[0], layer.inputs[0], range.axis, first);
  }

  void nest_reshaped(int value, int host) {
    const Type& type = function_.type(value);
    const Type& host_type = function_.type(host);
    if (type.shape.channels() == host_type.shape.channels()) {
      nest(value, host, 0, placements_[host].pitch);
    } else if (placements_[host].pitch == dense_pitch(host_type)) {
      nest(value, host, 0, dense_pitch(type));
    }
  }

  // Only if the input has a part of the arena to itself, and nothing else reads it.
  void overwrite_input(const Layer& layer) {
    const int input = layer.inputs[0];
    const Type& type = function_.type(input);
    if (is_free(input) && type.shape.is_bounded() && readers_[input] == 1 &&
        type == function_.type(layer.outputs[0]) &&
        std::ranges::count(placements_, input, &Placement::root) == 1)
      nest(layer.outputs[0], input, 0, placements_[input].pitch);
  }

  const Function& function_;
  std::vector<int> readers_;
  std::vector<bool> must_be_dense_;
  std::vector<Placement> placements_;
};

struct Tenant {
  int value;
  int64_t bytes;
  int first_layer = std::numeric_limits<int>::max();
  int last_layer = -1;
  int64_t offset = 0;
};

std::vector<Tenant> arena_tenants(const Function& function, const MemoryPlan& plan) {
  std::vector<Tenant> tenants;
  for (int value = 0; value < std::ssize(function.values); ++value) {
    const bool in_arena = plan.in_arena(function, value);
    tenants.push_back({value, in_arena ? round_up(function.type(value).bytes(), Buffer::kAlignment) : 0});
  }
  const auto touch = [&](int value, int layer) {
    Tenant& tenant = tenants[plan.placements[value].root];
    tenant.first_layer = std::min(tenant.first_layer, layer);
    tenant.last_layer = std::max(tenant.last_layer, layer);
  };
  const int layers = static_cast<int>(function.layers.size());
  for (int layer = 0; layer < layers; ++layer) {
    for (const int value : function.layers[layer].inputs) touch(value, layer);
    for (const int value : function.layers[layer].outputs) touch(value, layer);
  }
  for (const Port& port : function.outputs) touch(port.value, layers);
  std::erase_if(tenants, [](const Tenant& tenant) { return tenant.bytes == 0; });
  return tenants;
}

}  // namespace

bool is_dynamic(const Function& function, const Layer& layer) {
  const auto varies = [&](int value) { return !function.type(value).shape.is_fixed(); };
  return std::ranges::any_of(layer.inputs, varies) || std::ranges::any_of(layer.outputs, varies);
}

MemoryPlan plan_memory(const Function& function) {
  MemoryPlan plan = {Nesting(function).decide(), std::vector<int64_t>(function.values.size())};
  // Largest first, each in the lowest gap among those that are alive with it.
  std::vector<Tenant> tenants = arena_tenants(function, plan);
  std::ranges::sort(tenants, {}, [](const Tenant& tenant) { return std::pair(-tenant.bytes, tenant.value); });
  std::vector<Tenant> by_offset;
  for (Tenant tenant : tenants) {
    for (const Tenant& other : by_offset) {
      if (other.last_layer < tenant.first_layer || tenant.last_layer < other.first_layer) continue;
      if (tenant.offset + tenant.bytes <= other.offset) break;
      tenant.offset = std::max(tenant.offset, other.offset + other.bytes);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, tenant.offset, {}, &Tenant::offset), tenant);
    plan.arena_offsets[tenant.value] = tenant.offset;
    plan.arena_bytes = std::max(plan.arena_bytes, tenant.offset + tenant.bytes);
  }
  return plan;
}

}  // namespace headrace
