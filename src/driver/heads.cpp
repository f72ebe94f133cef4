#include "driver/heads.h"

#include <algorithm>

namespace headrace {
namespace {

// [1, 4 + classes + extras, anchors], joined on the host from four box rows and then scores.
std::optional<int64_t> yolov8_classes(const Graph& graph) {
  const Node* join = graph.producer(graph.outputs().front().value);
  while (join != nullptr && join->is<Cast, Transpose>()) join = graph.producer(join->input());
  if (join == nullptr || !join->is<Concat>() || join->inputs.size() < 2 || graph.rank(join->output()) != 3)
    return std::nullopt;
  const int axis = join->as<Concat>()->axis;
  const int64_t classes = graph.shape(join->input(1))[axis];
  const bool fits = graph.shape(join->input(0))[axis] == 4 &&
                    graph.shape(graph.outputs().front().value)[1] == graph.shape(join->output())[axis];
  return fits ? std::optional(classes) : std::nullopt;
}

}  // namespace

std::vector<std::string> parse_class_names(std::string_view text) {
  std::vector<std::string> names;
  for (size_t at = 0; (at = text.find_first_of("'\"", at)) != std::string_view::npos;) {
    const char quote = text[at++];
    std::string name;
    for (; at < text.size() && text[at] != quote; ++at)
      name += text[text[at] == '\\' && at + 1 < text.size() ? ++at : at];
    const size_t next = text.find_first_not_of(' ', ++at);
    if (next == std::string_view::npos || text[next] != ':') names.push_back(std::move(name));
  }
  return names;
}

Postprocessing choose_postprocessing(const Archive& archive, const Network& network) {
  Postprocessing chosen;
  const OutputOptions& options = archive.output_options;
  const std::optional<int64_t> classes = yolov8_classes(network.graph());
  chosen.head = options.head.value_or(classes ? Head::yolov8 : Head::none);
  chosen.classes = classes.value_or(0);
  const auto names = archive.source.metadata.find("names");
  chosen.labels = !options.labels.empty() || names == archive.source.metadata.end()
                      ? options.labels
                      : parse_class_names(names->second);
  return chosen;
}

}  // namespace headrace
