// What the layer names of a script mean in a model.
#pragma once

#include <map>
#include <set>

#include "dfc/script/call.h"
#include "formats/onnx/layer_names.h"

namespace headrace {

// A model as it is before any directive.
struct ScriptedModel {
  const SourceModel& source;
  const Graph& graph;  // placed and named
  std::span<const SourceLayer> source_layers;
  std::span<const std::string> end_nodes;
};

struct ScriptLayer {
  // A `plumbing` layer is one that the vendor's mapper adds, such as a shortcut. It has no counterpart here.
  enum class Role { layer, input, output, plumbing };

  std::string name;  // as Directives take it
  Role role = Role::layer;
  bool is_part = false;  // whether the script's name is only for some of the layer
};

class ScriptLayers {
 public:
  // With no model, every name stands for itself. That is enough to check a script.
  ScriptLayers() = default;
  explicit ScriptLayers(const ScriptedModel& model);

  // Names that a script gives: to a layer that it adds, to a part of `whole`, or to plumbing.
  void declare_layer(const std::string& name);
  void declare_part(const std::string& name, const std::string& whole);
  void declare_plumbing(const std::string& name);

  // What a name, a glob or a list of them selects. Those that select nothing get one warning.
  std::vector<ScriptLayer> select(const GivenValue& selector, Reporter& reporter) const;
  // For a command that cannot do without them: throws Error `no-such-layer` instead.
  std::vector<ScriptLayer> require(const GivenValue& selector) const;
  // The ONNX names of inputs. Throws Error `script-argument` for any other layer.
  std::vector<std::string> require_inputs(const GivenValue& selector) const;
  // Those that `output_layer1` and its like stand for.
  std::vector<std::string> outputs() const;

 private:
  void add_layers(const ScriptedModel& model);
  void add_ports(const ScriptedModel& model);
  std::optional<ScriptLayer> find(const std::string& name) const;
  std::optional<ScriptLayer> find_derived(const std::string& name) const;
  std::optional<std::vector<ScriptLayer>> match(const std::string& pattern) const;
  std::vector<ScriptLayer> gather(const GivenValue& selector, std::vector<ScriptValue>& unknown) const;
  std::string advice(const std::string& unknown) const;

  bool has_model_ = false;
  std::map<std::string, ScriptLayer> layers_;  // up to the cut, which is all that the vendor's compiler sees
  std::map<std::string, ScriptLayer> onnx_names_;  // of nodes, inputs and outputs
  std::set<std::string> host_layers_;
  std::map<std::string, ScriptLayer> declared_;
};

}  // namespace headrace
