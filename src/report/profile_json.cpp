#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "report/caveats.h"
#include "report/profile_report.h"

namespace headrace {
namespace {

using Tree = nlohmann::ordered_json;

Tree snr_tree(float decibels) { return std::round(100.0 * decibels) / 100; }

Tree speed_tree(const SpeedEstimate& speed) {
  return {
      {"contexts", speed.contexts}, {"estimated_fps", speed.fps}, {"estimated_latency_ms", speed.latency_ms}};
}

Tree resources_tree(const Resources& resources) {
  return {{"controllers", resources.controllers},
          {"subclusters", resources.subclusters},
          {"banks", resources.banks}};
}

Tree hardware_tree(const Hardware& hardware) {
  return {{"clusters", hardware.clusters},
          {"per_cluster", resources_tree({hardware.controllers_per_cluster, hardware.subclusters_per_cluster,
                                          hardware.banks_per_cluster})},
          {"ports_per_cluster", hardware.ports_per_cluster},
          {"bank_bytes", hardware.bank_bytes},
          {"streams_in", hardware.streams_in},
          {"streams_out", hardware.streams_out},
          {"clock_mhz", hardware.clock_mhz},
          {"link_lanes", hardware.link_lanes}};
}

Tree context_tree(const ContextProfile& context) {
  Tree clusters = Tree::array();
  for (const ClusterProfile& cluster : context.clusters) {
    clusters.push_back({{"used", resources_tree(cluster.used)},
                        {"ports_in", cluster.ports_in},
                        {"ports_out", cluster.ports_out}});
  }
  Tree nodes = Tree::array();
  for (const NodeProfile& node : context.nodes) {
    nodes.push_back({{"layer", node.layer},
                     {"share", node.share},
                     {"cluster", node.cluster},
                     {"used", resources_tree(node.resources)},
                     {"busy_ms", node.busy_ms},
                     {"start_ms", node.start_ms},
                     {"end_ms", node.end_ms},
                     {"spills", node.spills}});
  }
  return {{"used", resources_tree(context.used)}, {"streams_in", context.streams_in},
          {"streams_out", context.streams_out},   {"weight_bytes", context.weight_bytes},
          {"bytes_in", context.bytes_in},         {"bytes_out", context.bytes_out},
          {"load_ms", context.load_ms},           {"latency_ms", context.latency_ms},
          {"interval_ms", context.interval_ms},   {"slowest", context.slowest},
          {"clusters", std::move(clusters)},      {"nodes", std::move(nodes)}};
}

Tree shapes_tree(const std::vector<Shape>& shapes) {
  Tree list = Tree::array();
  for (const Shape& shape : shapes) {
    Tree& sizes = list.emplace_back(Tree::array());
    for (int axis = 0; axis < shape.rank(); ++axis)
      sizes.push_back(shape.dim(axis).fixed ? Tree(shape[axis]) : Tree());
  }
  return list;
}

Tree layers_tree(const Profile& profile) {
  std::map<std::string, Tree> noise;
  for (const LayerNoise& layer : profile.noise)
    noise[layer.layer] = {{"accumulated_db", snr_tree(layer.accumulated)},
                          {"alone_db", layer.alone ? snr_tree(*layer.alone) : Tree()}};
  Tree layers = Tree::array();
  for (const LayerInfo& layer : profile.layers) {
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"attributes", layer.attributes},
                      {"onnx_nodes", layer.onnx_nodes},
                      {"inputs", layer.inputs},
                      {"device", to_string(layer.device)},
                      {"context", layer.context ? Tree(*layer.context) : Tree()},
                      {"input_shapes", shapes_tree(layer.input_shapes)},
                      {"output_shapes", shapes_tree(layer.output_shapes)},
                      {"precision", layer.precision},
                      {"macs", layer.macs},
                      {"noise", noise[layer.name]}});
  }
  return layers;
}

}  // namespace

std::string profile_json(const Profile& profile, int indent) {
  Tree json = {{"name", profile.name}, {"target", profile.hardware.name}, {"batch", profile.batch}};
  json.update(speed_tree(profile.speed));
  json["is_like_dfc"] = profile.is_like_dfc;
  json["like_dfc"] = speed_tree(profile.like_dfc);
  json["measured_error"] =
      profile.error ? Tree{{"median", profile.error->median}, {"p90", profile.error->p90}} : Tree();
  json["bottleneck"] = profile.bottleneck;
  json["caveats"] = caveats(profile);
  json["snr_db"] = profile.snr ? snr_tree(*profile.snr) : Tree();
  json["hardware"] = hardware_tree(profile.hardware);
  json["context_details"] = Tree::array();
  for (const ContextProfile& context : profile.contexts)
    json["context_details"].push_back(context_tree(context));
  json["layers"] = layers_tree(profile);
  return json.dump(indent, ' ', true, Tree::error_handler_t::replace);
}

}  // namespace headrace
