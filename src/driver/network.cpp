#include "driver/network.h"

#include <filesystem>

#include "base/file.h"
#include "dfc/har/translate.h"
#include "driver/edits/edits.h"
#include "driver/naming.h"
#include "driver/staging.h"
#include "formats/onnx/source_cut.h"
#include "ir/text_form.h"
#include "passes/cut.h"
#include "passes/pipeline.h"

namespace headrace {
namespace {

Network unedited_network(const SourceModel& model, const ParseOptions& options, GraphDumper& dump,
                         Reporter& reporter, const std::map<std::string, Tensor>& example_inputs) {
  const auto after_step = [&](std::string_view step, const Graph& changed) {
    dump(step, changed);
    allow_cancelling(reporter);
  };
  allow_cancelling(reporter);
  Network network = {import_onnx(model, options, example_inputs)};
  for (const std::string& assumption : network.imported.assumptions)
    reporter.note("batch-assumed", assumption);
  note_har_remainder(model, reporter);
  Graph& graph = network.imported.graph;
  if (!graph.inputs().empty()) network.own_input = graph.shape(graph.inputs()[0].value);
  after_step("import", graph);

  recognise(graph, after_step);
  network.is_cut = !options.end_nodes.empty();
  network.is_cut ? mark_uncut(graph) : mark_cut(graph);
  const std::vector<bool> before = network.is_cut ? uncut_nodes(model, network.imported)
                                                  : source_nodes_before_cut(model, network.imported);
  network.source_layers = name_layers(model, network.imported, before);
  for (const int node : end_nodes_of(model, network.imported, before))
    network.findings.end_nodes.push_back(model.graph.nodes[node].name);

  form_layers(graph, after_step);
  for (const SourceLayer* fused : name_nodes(graph, network.source_layers)) {
    LayerAlias& alias = network.findings.aliases.emplace_back(LayerAlias{fused->name()});
    for (const int node : fused->nodes) alias.onnx_nodes.push_back(model.graph.nodes[node].name);
  }
  after_step("names", graph);
  return network;
}

}  // namespace

void GraphDumper::operator()(std::string_view step, const Graph& graph) {
  if (folder_.empty()) return;
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder_, reported_by_the_write);
  ++steps_;
  write_file(cat(folder_, "/", steps_ < 10 ? "0" : "", steps_, "-", step, ".txt"), to_string(graph));
}

Network build_network(const Archive& archive, GraphDumper& dump, Reporter& reporter,
                      const std::map<std::string, Tensor>& example_inputs) {
  Network network = unedited_network(archive.source, archive.parse_options, dump, reporter, example_inputs);
  if (archive.directives.edits == ModelEdits{}) return network;
  if (edits_need_cut(network, archive)) {
    ParseOptions options = archive.parse_options;
    options.end_nodes = network.findings.end_nodes;
    reporter.note("edit-cut", cat("the edits are about the last trained layers, so the model ends at ",
                                  printable(join(options.end_nodes))));
    MutedReporter already_told(reporter);
    network = unedited_network(archive.source, options, dump, already_told, example_inputs);
  }
  apply_edits(network, archive);
  dump("edits", network.graph());
  return network;
}

Network quiet_network(const Archive& archive) {
  GraphDumper no_dump;
  Reporter silent;
  return build_network(archive, no_dump, silent);
}

}  // namespace headrace
