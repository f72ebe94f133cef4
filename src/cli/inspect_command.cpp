#include <fmt/format.h>

#include "base/file.h"
#include "cli/adapter_report.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/vendor_files.h"
#include "driver/inspect.h"
#include "driver/language/stages.h"
#include "driver/summary.h"
#include "program/attachments.h"
#include "report/table.h"

namespace headrace {
namespace {

Document layer_json(const LayerInfo& layer) {
  const auto shapes = [](const std::vector<Shape>& list) {
    Document json = Document::array();
    for (const Shape& shape : list) json.push_back(shape_json(shape));
    return json;
  };
  Document json = {{"name", layer.name},
                   {"type", layer.type},
                   {"onnx_nodes", layer.onnx_nodes},
                   {"inputs", layer.inputs},
                   {"users", layer.users},
                   {"device", to_string(layer.device)},
                   {"context", json_or_null(layer.context)},
                   {"input_shapes", shapes(layer.input_shapes)},
                   {"output_shapes", shapes(layer.output_shapes)},
                   {"precision", layer.precision},
                   {"macs", layer.macs},
                   {"numbered_in", to_string(layer.numbered_in)}};
  if (!layer.runs_as.empty()) json["runs_as"] = layer.runs_as;
  return json;
}

std::string place_text(const LayerInfo& layer) {
  return layer.context ? cat("npu, context ", *layer.context) : cat(layer.device);
}

std::string origins_title(const Program& program) {
  return is_language_model(program) ? "module" : "ONNX nodes";
}

std::string layer_table(const Inspection& inspection) {
  const std::vector<LayerNoise>& noise = inspection.program.findings.noise;
  std::vector<std::vector<std::string>> rows = {
      {"layer", "runs on", "precision", "output", origins_title(inspection.program)}};
  if (!noise.empty()) rows[0].insert(rows[0].end() - 1, "SNR");
  if (!noise.empty() && noise[0].alone) rows[0].insert(rows[0].end() - 1, "alone");
  for (const LayerInfo& layer : inspection.layers) {
    std::vector<std::string>& row = rows.emplace_back(std::vector{
        printable(layer.name), place_text(layer), layer.precision, join(layer.output_shapes, " ")});
    if (const auto found = std::ranges::find(noise, layer.name, &LayerNoise::layer); found != noise.end()) {
      row.push_back(fmt::format("{:.1f}", found->accumulated));
      if (const std::optional<float> alone = found->alone) row.push_back(fmt::format("{:.1f}", *alone));
    }
    row.resize(rows[0].size() - 1);
    row.push_back(layer.onnx_nodes.empty() ? "" : printable(layer.onnx_nodes[0]));
    if (layer.onnx_nodes.size() > 1) row.back() += cat(" and ", layer.onnx_nodes.size() - 1, " more");
  }
  return table_text(rows);
}

std::string layer_details(const LayerInfo& layer, const Program& program) {
  const bool is_uncut = layer.numbered_in == NumberedIn::uncut;
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](const std::string& label, const std::string& value) {
    if (!value.empty()) rows.push_back({label, printable(value)});
  };
  add("type", layer.attributes.empty() ? layer.type : cat(layer.type, " ", layer.attributes));
  for (const std::string& node : layer.onnx_nodes)
    add(&node == layer.onnx_nodes.data() ? origins_title(program) : "", node);
  if (!layer.output_shapes.empty())
    add("shapes", cat(join(layer.input_shapes), " -> ", join(layer.output_shapes)));
  add("reads", join(layer.inputs));
  add("feeds", join(layer.users));
  add("runs on", layer.precision.empty() ? "" : cat(place_text(layer), ", ", layer.precision));
  add("part of", layer.runs_as.empty()
                     ? ""
                     : cat(join(layer.runs_as), " in headrace's program, on the ", place_text(layer)));
  return cat(printable(layer.name),
             is_language_model(program) ? ""
             : is_uncut ? ", in the uncut graph (as a compiler that is given no end nodes numbers it)"
                        : ", in the graph as headrace cuts it",
             "\n", table_text(rows));
}

}  // namespace

void inspect_command(const Arguments& arguments, Terminal& terminal) {
  ModelSource source = arguments.model;
  const Options& options = arguments.options;
  const bool needs_graph = arguments.layer || options.parse != ParseOptions{} || !options.dump_dir.empty();
  if (const std::optional<AdapterFacts> adapter = inspect_adapter(source.path)) {
    if (needs_graph)
      throw Error("usage", "an adapter has no graph to search, cut or dump", "leave those flags out");
    return arguments.json ? print_json(adapter_json(*adapter)) : print(adapter_text(source.path, *adapter));
  }
  if (!is_checkpoint(source)) source.bytes = read_file(source.path);
  const VendorFile vendor = source.bytes ? inspect_vendor_file(source, terminal) : VendorFile();
  // With a flag that needs the graph, the user gets the reason why there is none.
  if (!vendor.is_model && !needs_graph)
    return arguments.json ? print_json(vendor_file_json(vendor)) : print(vendor_file_text(vendor));

  const Inspection inspection = inspect(source, options, arguments.layer, terminal);
  if (arguments.json) {
    Document json = program_json(inspection.program);
    json["kind"] = inspection.kind;
    json["layers"] = Document::array();
    for (const LayerInfo& layer : inspection.layers) json["layers"].push_back(layer_json(layer));
    json.update(vendor_file_json(vendor));
    print_json(json);
  } else if (arguments.layer) {
    for (const LayerInfo& layer : inspection.layers)
      print((&layer == inspection.layers.data() ? "" : "\n") + layer_details(layer, inspection.program));
  } else {
    if (vendor.har) print(vendor_file_text(vendor) + "\n");
    print(cat(printable(inspection.program.name), ": ", inspection.kind, "\n",
              summary_text(inspection.program), "\n", layer_table(inspection),
              noise_advice(inspection.program)));
  }
}

}  // namespace headrace
