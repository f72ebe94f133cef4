#include "driver/inspect.h"

#include <algorithm>

#include "base/file.h"
#include "base/grouped.h"
#include "dfc/har/har.h"
#include "driver/language/stages.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "formats/onnx/layer_names.h"
#include "io/tar.h"
#include "program/attachments.h"

namespace headrace {
namespace {

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

std::string precision_of(const Function& function, const Layer& layer) {
  if (is_any<Dense>(layer.op) && is_grouped(function.type(layer.inputs[kWeights])))
    return cat("a8_w", function.type(layer.inputs[kWeights]).quantization->bits);
  int bits = 0;
  for (size_t index = 0; index < layer.inputs.size(); ++index) {
    const Type& type = function.type(layer.inputs[index]);
    if (type.is_quantized() && (index == 0 || !is_any<Conv, Dense>(layer.op)))
      bits = std::max(bits, type.quantization->bits);
  }
  if (bits == 0 || layer.device == Device::host) return "float";
  return is_any<Conv, Dense>(layer.op)
             ? cat("a", bits, "_w", function.type(layer.inputs[kWeights]).quantization->bits)
             : cat("a", bits);
}

// The layers that the vendor's compiler would make of these source nodes.
std::vector<LayerInfo> source_layers(const Archive& archive, const ImportedModel& imported,
                                     const std::vector<bool>& included, NumberedIn numbered_in) {
  const std::vector<SourceLayer> layers = name_layers(archive.source, imported, included);
  const auto shapes_of = [&](const std::vector<std::string>& tensors) {
    std::vector<Shape> shapes;
    for (const std::string& tensor : tensors) {
      if (const auto facts = imported.tensors.find(tensor);
          facts != imported.tensors.end() && !facts->second.constant)
        shapes.push_back(facts->second.type.shape);
    }
    return shapes;
  };
  std::vector<LayerInfo> infos;
  for (const SourceLayer& layer : layers) {
    const SourceNode& first = archive.source.graph.nodes[layer.nodes.front()];
    LayerInfo& info = infos.emplace_back(LayerInfo{.name = layer.name(),
                                                   .type = layer.kind,
                                                   .input_shapes = shapes_of(first.inputs),
                                                   .output_shapes = shapes_of(first.outputs),
                                                   .numbered_in = numbered_in});
    for (const int node : layer.nodes) info.onnx_nodes.push_back(archive.source.graph.nodes[node].name);
    for (const int input : layer.inputs) {
      info.inputs.push_back(layers[input].name());
      infos[input].users.push_back(info.name);
    }
  }
  return infos;
}

bool only_converts(const LayerInfo& layer) {
  return has_name({"transpose", "reshape", "cast", "quantize", "dequantize", "precision_change"}, layer.type);
}

// The vendor's later rewrites wrap a name in words of their own: conv_feature_splitter4_1, conv41_d0,
// reduce_max_softmax1, auto_spatial_reshape_from_conv1_to_concat1.
bool is_derived(const std::string& name, const std::string& original) {
  return cat("_", name, "_").find(cat("_", original, "_")) != std::string::npos;
}

class LayerSearch {
 public:
  LayerSearch(const Program& program, const Archive* archive, Reporter& reporter)
      : program_(program), archive_(archive), reporter_(reporter), layers_(list_layers(program)) {
    if (archive == nullptr) return;
    const SourceModel& model = archive->source;
    const ImportedModel imported = import_onnx(model, archive->parse_options);
    std::vector<bool> ends;
    for (const SourceNode& node : model.graph.nodes)
      ends.push_back(has_name(program.findings.end_nodes, node.name));
    cut_ = source_layers(*archive, imported, with_ancestors(model, imported, ends), NumberedIn::cut);
    if (archive->parse_options.end_nodes.empty())
      uncut_ = source_layers(*archive, imported, uncut_nodes(model, imported), NumberedIn::uncut);
  }

  std::vector<LayerInfo> find(const std::string& asked) const {
    const std::string node = node_meant(asked);
    // Logs and scripts put the network's name in front.
    const std::string name = is_node(node) ? "" : asked.substr(asked.rfind('/') + 1);
    std::vector<LayerInfo> found = matching([&](const std::string& layer, const auto& onnx_nodes) {
      return layer == name || has_name(onnx_nodes, node);
    });
    if (found.empty() && !is_source_node(node)) {
      found = matching([&](const std::string& layer, const auto&) { return is_derived(name, layer); });
      if (!found.empty()) {
        reporter_.note("layer-derived",
                       cat("no layer is called ", ticked(name), "; showing what that name is derived from"));
      }
    }
    if (found.empty()) throw not_found(asked);
    if (archive_ == nullptr && found.front().name == name && is_cut() && !is_language_model(program_)) {
      reporter_.note("layer-uncut", "a program knows only the numbers of the cut graph",
                     "for a name in the log of a compiler that had no end nodes, inspect the ONNX file");
    }
    return found;
  }

 private:
  template <class Test>
  std::vector<LayerInfo> matching(Test test) const {
    const auto is_meant = [&](const auto& layer) { return test(layer.name, layer.onnx_nodes); };
    std::vector<LayerInfo> found;
    std::ranges::copy_if(layers_, std::back_inserter(found), is_meant);
    // A conversion of ours borrows the ONNX nodes of the layer beside it.
    if (!std::ranges::all_of(found, only_converts)) std::erase_if(found, only_converts);
    for (const LayerAlias& alias : program_.findings.aliases) {
      if (is_meant(alias)) found.push_back(with_workers(described(alias)));
    }
    for (const LayerInfo& layer : uncut_) {
      const auto is_same = [&](const LayerInfo& shown) {
        return shown.name == layer.name && has_name(shown.onnx_nodes, layer.onnx_nodes.front());
      };
      if (is_meant(layer) && std::ranges::none_of(found, is_same)) found.push_back(with_workers(layer));
    }
    return found;
  }

  // A program keeps only the name and the nodes of a layer that was fused into another.
  LayerInfo described(const LayerAlias& alias) const {
    const auto known = std::ranges::find(cut_, alias.name, &LayerInfo::name);
    if (known != cut_.end()) return *known;
    return {alias.name, alias.name.substr(0, alias.name.find_last_not_of("0123456789") + 1),
            alias.onnx_nodes};
  }

  bool is_cut() const {
    return std::ranges::any_of(layers_, [](const LayerInfo& layer) {
      return layer.device == Device::host && !only_converts(layer);
    });
  }

  bool is_source_node(const std::string& name) const {
    return archive_ != nullptr &&
           std::ranges::count(archive_->source.graph.nodes, name, &SourceNode::name) > 0;
  }

  bool is_node(const std::string& name) const {
    return std::ranges::any_of(layers_,
                               [&](const LayerInfo& layer) { return has_name(layer.onnx_nodes, name); }) &&
           std::ranges::count(layers_, name, &LayerInfo::name) == 0;
  }

  std::string node_meant(const std::string& asked) const {
    if (archive_ == nullptr || is_source_node(asked)) return asked;
    const std::map<std::string, int> producers = producers_of(archive_->source.graph);
    return producers.contains(asked) ? archive_->source.graph.nodes[producers.at(asked)].name : asked;
  }

  LayerInfo with_workers(LayerInfo layer) const {
    for (const LayerInfo& worker : layers_) {
      if (!has_name(worker.onnx_nodes, layer.onnx_nodes.front())) continue;
      layer.runs_as.push_back(worker.name);
      layer.device = worker.device;
      layer.context = worker.context;
    }
    return layer;
  }

  Error not_found(const std::string& asked) const {
    if (is_source_node(node_meant(asked))) {
      return {"layer-name",
              cat("ONNX node ", ticked(asked),
                  " is in no layer: it is a constant, changes nothing, or lies outside the cut")};
    }
    std::vector<std::string> names;
    for (const auto* layers : {&layers_, &cut_, &uncut_}) {
      for (const LayerInfo& layer : *layers) {
        names.push_back(layer.name);
        names.insert(names.end(), layer.onnx_nodes.begin(), layer.onnx_nodes.end());
      }
    }
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    std::vector<std::string> near = near_matches(asked, names);
    std::ranges::transform(near, near.begin(), ticked);
    return {"layer-name", cat("the model has no layer or ONNX node ", ticked(asked)),
            near.empty() ? "without --layer, all are listed" : cat("did you mean ", join(near, " or "), "?")};
  }

  const Program& program_;
  const Archive* archive_;
  Reporter& reporter_;
  std::vector<LayerInfo> layers_;
  std::vector<LayerInfo> cut_;  // these two are of the source model
  std::vector<LayerInfo> uncut_;
};

}  // namespace

std::vector<LayerInfo> list_layers(const Program& program) {
  const Function& main = program.main();
  const auto contexts = layer_contexts(program.mapping.value_or(Mapping()), main.layers.size());
  std::vector<std::optional<size_t>> producers(main.values.size());
  std::vector<LayerInfo> infos;
  for (const Layer& layer : main.layers) {
    const std::vector<Operand> operands = operands_of(program, main, layer);
    const Type& output = main.type(layer.outputs[0]);
    LayerInfo info = {.name = layer.name,
                      .type = layer_kind(layer.op, Operands(operands), output),
                      .onnx_nodes = layer.onnx_nodes,
                      .device = layer.device,
                      .context = contexts[infos.size()],
                      .precision = precision_of(main, layer),
                      .attributes = attribute_text(layer.op),
                      .macs = count_macs(layer.op, Operands(operands), output)};
    for (const int input : layer.inputs) {
      if (main.values[input].storage != Storage::constant)
        info.input_shapes.push_back(main.type(input).shape);
      if (const std::optional<size_t>& producer = producers[input]) {
        add_once(info.inputs, infos[*producer].name);
        add_once(infos[*producer].users, layer.name);
      }
    }
    for (const int value : layer.outputs) {
      info.output_shapes.push_back(main.type(value).shape);
      producers[value] = infos.size();
    }
    infos.push_back(std::move(info));
  }
  return infos;
}

Inspection inspect(const ModelSource& source, const Options& options, const std::optional<std::string>& layer,
                   Reporter& reporter) {
  const bool is_folder = is_checkpoint(source);
  const ModelSource read =
      is_folder || source.bytes ? source : ModelSource{source.path, read_file(source.path)};
  Inspection inspection = {"program", load(read, options, reporter)};
  std::optional<Archive> archive;
  if (is_language_model(inspection.program)) {
    inspection.kind = is_folder ? "Hugging Face language model" : "language model's program";
  } else if (OpenedFile file = open_model(read); std::holds_alternative<Archive>(file)) {
    archive = std::get<Archive>(std::move(file));
    apply_options(*archive, options);
    inspection.kind = !is_tar(*read.bytes)  ? "ONNX model"
                      : is_har(*read.bytes) ? "float model of a HAR"
                      : archive->quantized  ? "optimized archive"
                                            : "parsed archive";
  }
  inspection.layers =
      layer ? LayerSearch(inspection.program, archive ? &*archive : nullptr, reporter).find(*layer)
            : list_layers(inspection.program);
  return inspection;
}

}  // namespace headrace
