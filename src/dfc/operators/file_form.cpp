// What exporters leave in a file that is no part of the network: fixed branches, other float types, computed
// constants and nodes that do nothing.
#include <algorithm>

#include "dfc/operators/groups.h"
#include "dfc/surgery/bodies.h"
#include "formats/onnx/export/write.h"

namespace headrace {
namespace {

std::vector<Match> one_match_for_all(SourceNodes nodes, Repair repair) {
  if (nodes.empty()) return {};
  return {{std::move(nodes), "", std::move(repair)}};
}

std::vector<Match> find_fixed_branches(const Survey& survey) {
  std::vector<Match> matches;
  for (const SourceNode& node : survey.model().graph.nodes) {
    const OpSite site(survey, node);
    if (node.op != "If" || !site.scalar(0) || survey.computes_constant(node)) continue;
    const std::string branch = site.scalar(0) == 0 ? "else_branch" : "then_branch";
    matches.push_back(site.match("", [&node, branch](SourceEditor& editor) {
      const auto results =
          editor.add_body(*std::get<std::shared_ptr<const SourceGraph>>(node.attributes.at(branch)));
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        if (node.outputs[index].empty()) continue;
        editor.detach_output(node, index);
        editor.produce(node.outputs[index], "Identity", {results.at(index)});
      }
    }));
  }
  return matches;
}

bool is_other_float(std::optional<DType> dtype) {
  return dtype && is_float(*dtype) && *dtype != DType::float32;
}

// An initializer, or an attribute.
template <class Variant>
bool holds_other_float(const Variant& value) {
  const Tensor* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr && is_other_float(tensor->dtype());
}

bool names_other_float(const std::string& key, const Attribute& value) {
  const int64_t* code = std::get_if<int64_t>(&value);
  return code != nullptr && (key == "to" || key == "dtype" || key == "output_dtype") &&
         is_other_float(dtype_from_onnx(*code));
}

bool brings_other_float(const SourceGraph& graph, const SourceNode& node) {
  for (const auto& [key, value] : node.attributes) {
    if (holds_other_float(value) || names_other_float(key, value)) return true;
  }
  return std::ranges::any_of(node.tensors_read(), [&](const std::string& tensor) {
    const auto stored = graph.initializers.find(tensor);
    if (stored != graph.initializers.end()) return holds_other_float(stored->second);
    const auto port = std::ranges::find(graph.inputs, tensor, &SourcePort::name);
    return port != graph.inputs.end() && is_other_float(port->dtype);
  });
}

void make_float32(SourceGraph& graph) {
  const auto convert = [](auto& value) {
    if (holds_other_float(value)) value = std::get<Tensor>(value).cast(DType::float32);
  };
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (SourcePort& port : *ports) {
      if (is_other_float(port.dtype)) port.dtype = DType::float32;
    }
  }
  for (auto& [name, values] : graph.initializers) convert(values);
  for (SourceNode& node : graph.nodes) {
    for (auto& [key, value] : node.attributes) {
      convert(value);
      if (names_other_float(key, value)) value = onnx_type_code(DType::float32);
    }
    change_bodies(node, make_float32);
  }
}

// The model's own inputs and outputs keep their types, by a Cast on the host.
void compute_in_float32(const Survey& survey, SourceEditor& editor) {
  const SourceGraph& original = survey.model().graph;
  SourceGraph& graph = editor.whole().graph;
  make_float32(graph);
  graph.inputs = original.inputs;
  graph.outputs = original.outputs;
  std::map<std::string, std::string> new_names;
  for (const SourcePort& port : original.inputs) {
    if (!is_other_float(port.dtype) || survey.consumers(port.name).empty()) continue;
    editor.work_at(*survey.consumers(port.name).front(), PartedModel::kHostBefore);
    new_names[port.name] = editor.add("Cast", {port.name}, {{"to", onnx_type_code(DType::float32)}});
  }
  for (const SourcePort& port : original.outputs) {
    const SourceNode* last = survey.producer(port.name);
    if (!is_other_float(port.dtype) || last == nullptr) continue;
    editor.work_at(*last, (survey.parted().part_of(*last) + 1) / 2 * 2);
    new_names[port.name] =
        editor.detach_output(*last, std::ranges::find(last->outputs, port.name) - last->outputs.begin());
    editor.produce(port.name, "Cast", {new_names[port.name]}, {{"to", onnx_type_code(*port.dtype)}});
  }
  for (SourceNode& node : graph.nodes) rename_tensors(node, new_names);
}

bool converts_port_on_host(const Survey& survey, const SourceNode& node) {
  return node.op == "Cast" && !is_chip_part(survey.parted().part_of(node)) &&
         (survey.is_output(node.outputs[0]) ||
          std::ranges::count(survey.model().graph.inputs, node.inputs[0], &SourcePort::name) > 0);
}

std::vector<Match> find_other_floats(const Survey& survey) {
  const SourceGraph& graph = survey.model().graph;
  std::vector<const SourceNode*> nodes;
  for (const SourceNode& node : graph.nodes) {
    if (brings_other_float(graph, node) && !converts_port_on_host(survey, node)) nodes.push_back(&node);
  }
  return one_match_for_all(nodes, [&survey](SourceEditor& editor) { compute_in_float32(survey, editor); });
}

// Only the last nodes of each computation are named. The others go when nothing reads them.
std::vector<Match> find_computed_constants(const Survey& survey) {
  std::vector<const SourceNode*> nodes;
  for (const SourceNode& node : survey.model().graph.nodes) {
    const bool gives_sequence =
        is_op_among(node.op, "SequenceConstruct SequenceInsert SequenceErase SplitToSequence");
    const auto is_read = [&](const std::string& tensor) {
      return !survey.consumers(tensor).empty() && !survey.is_output(tensor);
    };
    if (survey.computes_constant(node) && !gives_sequence && std::ranges::any_of(node.outputs, is_read))
      nodes.push_back(&node);
  }
  return one_match_for_all(nodes, [&survey, nodes](SourceEditor& editor) {
    for (const SourceNode* node : nodes) {
      for (size_t index = 0; index < node->outputs.size(); ++index) {
        const std::string& tensor = node->outputs[index];
        if (tensor.empty() || survey.is_output(tensor)) continue;
        const Tensor& values = *survey.constant(tensor);
        editor.work_at(*node);
        editor.detach_output(*node, index);
        editor.whole().graph.initializers[tensor] =
            is_float(values.dtype()) ? values.cast(DType::float32) : values;
      }
    }
  });
}

bool only_copies(const OpSite& site) {
  const Survey& survey = site.survey;
  if (site.node.op == "Dropout") {
    const std::string mask = site.node.outputs.size() > 1 ? site.node.outputs[1] : "";
    return survey.consumers(mask).empty() && !survey.is_output(mask);
  }
  if (!is_op_among(site.node.op, "Cast CastLike")) return site.node.op == "Identity";
  const Type* from = survey.type(site.input());
  const Type* to = survey.type(site.output());
  return from != nullptr && to != nullptr &&
         (from->dtype == to->dtype || (is_float(from->dtype) && is_float(to->dtype)));
}

// Of the two names that a copy joins, one of the model's own inputs and outputs must be the one that stays.
std::vector<Match> find_idle_nodes(const Survey& survey) {
  std::vector<const SourceNode*> nodes;
  std::map<std::string, std::string> new_names;
  const auto final_name = [&new_names](std::string tensor) {
    while (new_names.contains(tensor)) tensor = new_names.at(tensor);
    return tensor;
  };
  for (const SourceNode* node : survey.chip_nodes()) {
    const OpSite site(survey, *node);
    if (!only_copies(site)) continue;
    const std::string source = final_name(site.input());
    if (!survey.is_output(site.output())) {
      new_names[site.output()] = source;
    } else if (survey.producer(source) != nullptr && !survey.is_output(source)) {
      new_names[source] = site.output();
    } else {
      continue;
    }
    nodes.push_back(node);
  }
  for (auto& [old_name, new_name] : new_names) new_name = final_name(new_name);
  return one_match_for_all(nodes, [nodes, new_names](SourceEditor& editor) {
    for (const SourceNode* node : nodes) editor.detach_output(*node);
    for (SourceNode& node : editor.whole().graph.nodes) rename_tensors(node, new_names);
  });
}

}  // namespace

std::vector<Rule> file_form_rules() {
  return {
      {{.code = "fixed-branch",
        .severity = Severity::note,
        .title = "An If always takes the same branch at these input shapes",
        .dfc_error = "None is known, if DFC's own simplifier removes it",
        .fix = "Put the branch in its place",
        .evidence = Evidence::unconfirmed,
        .source = "no public model that compiles has control flow",
        .repair_evidence = Evidence::unconfirmed},
       find_fixed_branches},
      {{.code = "float-type",
        .severity = Severity::note,
        .title = "The model has floats other than float32",
        .dfc_error = "None is known",
        .fix = "Compute in float32, and convert the inputs and outputs on the host",
        .evidence = Evidence::unconfirmed,
        .source = "the public models that are known to compile are float32",
        .repair_evidence = Evidence::unconfirmed},
       find_other_floats},
      {{.code = "computed-constant",
        .severity = Severity::note,
        .title = "Nodes compute values that are constant at these input shapes",
        .dfc_error = "Usually none. DFC skips its simplifier on a large model, which then fails with "
                     "NetworkXUnfeasible, and a constant Tile gives UnsupportedConcatLayerError",
        .fix = "Store the values as initializers",
        .evidence = Evidence::confirmed,
        .source = "https://github.com/weftspun/rf-detr-cpp",
        .repair_evidence = Evidence::confirmed},
       find_computed_constants},
      {{.code = "idle-node",
        .severity = Severity::note,
        .title = "An Identity, Dropout or Cast does nothing",
        .dfc_error = "None is known",
        .fix = "Remove it",
        .evidence = Evidence::unconfirmed,
        .source = "such nodes may hide the patterns that DFC's parser looks for",
        .repair_evidence = Evidence::unconfirmed},
       find_idle_nodes},
  };
}

}  // namespace headrace
