#include "cli/vendor_files.h"

#include <algorithm>

#include "report/table.h"

namespace headrace {
namespace {

std::string har_text(const Har& har, bool lists_layers) {
  std::string text = cat(printable(har.name), ": vendor HAR\n",
                         table_text({{"state", printable(har.state)},
                                     {"compiler", printable(har.compiler_version)},
                                     {"chip", printable(har.chip)}}));
  if (!lists_layers) return text;
  std::vector<std::vector<std::string>> rows = {{"layer", "type", "output", "original names"}};
  for (const HarLayer& layer : har.layers) {
    rows.push_back({printable(layer.name), printable(layer.type), to_string(layer.shape),
                    printable(join(layer.original_names))});
  }
  return cat(text, "\n", table_text(rows));
}

std::string span_text(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  return values.size() == 1 ? cat(least) : cat(least, " to ", most);
}

std::string hef_network_text(const HefNetwork& network) {
  std::vector<std::vector<std::string>> streams = {
      {"stream", "direction", "shape", "bits", "scale", "zero point", "original name"}};
  for (const HefStream& stream : network.streams) {
    streams.push_back({printable(stream.name), stream.is_input ? "input" : "output", to_string(stream.shape),
                       cat(stream.bits), span_text(stream.scales), span_text(stream.zero_points),
                       stream.original_names.empty() ? "" : printable(stream.original_names[0])});
  }
  std::vector<std::vector<std::string>> contexts = {{"context", "clusters", "LCUs", "configuration bytes"}};
  for (const HefContext& context : network.contexts) {
    contexts.push_back({cat(contexts.size() - 1), cat(context.clusters),
                        context.lcus > 0 ? cat(context.lcus) : "-", cat(context.configuration_bytes)});
  }
  return cat("\nnetwork ", printable(network.name), ", in ",
             count_of(std::ssize(network.contexts), "context"),
             network.host_ops.empty() ? "" : cat(", then on the host ", printable(join(network.host_ops))),
             "\n", table_text(streams), "\n", table_text(contexts, "lrrr"));
}

std::string hef_text(const Hef& hef) {
  std::string text =
      cat("vendor HEF, which only a Hailo chip runs\n",
          table_text({{"chip", hef.chip},
                      {"compiler", printable(hef.compiler_version)},
                      {"header", cat("version ", hef.header_version)},
                      {"checksum", cat(hef.checksum_kind, hef.checksum_matches ? ", correct" : ", WRONG")}}));
  for (const HefNetwork& network : hef.networks) text += hef_network_text(network);
  return text;
}

Document har_json(const Har& har) {
  Document layers = Document::array();
  for (const HarLayer& layer : har.layers) {
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"inputs", layer.inputs},
                      {"shape", shape_json(layer.shape)},
                      {"original_names", layer.original_names}});
  }
  return {{"name", har.name},
          {"state", har.state},
          {"compiler_version", har.compiler_version},
          {"chip", har.chip},
          {"layers", layers}};
}

Document hef_network_json(const HefNetwork& network) {
  Document json = {{"name", network.name},
                   {"streams", Document::array()},
                   {"contexts", Document::array()},
                   {"host_ops", network.host_ops}};
  for (const HefStream& stream : network.streams) {
    json["streams"].push_back({{"name", stream.name},
                               {"direction", stream.is_input ? "input" : "output"},
                               {"shape", shape_json(stream.shape)},
                               {"bits", stream.bits},
                               {"scales", stream.scales},
                               {"zero_points", stream.zero_points},
                               {"original_names", stream.original_names}});
  }
  for (const HefContext& context : network.contexts) {
    json["contexts"].push_back({{"clusters", context.clusters},
                                {"lcus", context.lcus},
                                {"configuration_bytes", context.configuration_bytes}});
  }
  return json;
}

Document hef_json(const Hef& hef) {
  Document networks = Document::array();
  for (const HefNetwork& network : hef.networks) networks.push_back(hef_network_json(network));
  return {{"chip", hef.chip},
          {"compiler_version", hef.compiler_version},
          {"header_version", hef.header_version},
          {"checksum", hef.checksum_kind},
          {"checksum_matches", hef.checksum_matches},
          {"bytes", hef.size},
          {"mapping_bytes", hef.mapping_bytes},
          {"networks", networks}};
}

}  // namespace

std::string vendor_file_text(const VendorFile& file) {
  return cat(file.har ? har_text(*file.har, !file.is_model) : "", file.har && file.hef ? "\nIt holds a " : "",
             file.hef ? hef_text(*file.hef) : "");
}

Document vendor_file_json(const VendorFile& file) {
  Document json = Document::object();
  if (file.har || file.hef) json["kind"] = file.har ? "vendor HAR" : "vendor HEF";
  if (file.har) json["har"] = har_json(*file.har);
  if (file.hef) json["hef"] = hef_json(*file.hef);
  return json;
}

}  // namespace headrace
