#include "driver/heads.h"

#include <algorithm>

#include "driver/check_directives.h"
#include "driver/edits/edits.h"
#include "driver/heads/described.h"
#include "driver/heads/forms.h"
#include "driver/preprocessing.h"
#include "driver/staging.h"

namespace headrace {
namespace {

// The overlaps at which each family's authors suppress.
float usual_iou_threshold(Head head) {
  switch (head) {
    case Head::yolov5:
    case Head::nanodet: return 0.6F;
    case Head::yolox:
    case Head::rtmdet: return 0.65F;
    case Head::ssd: return 0.45F;
    default: return 0.7F;
  }
}

// Zeros unless the model takes images, and has only inputs of fixed shapes.
std::array<float, 2> image_size_of(const Network& network) {
  const Graph& graph = network.graph();
  const auto is_fixed = [&](const GraphPort& port) { return graph.shape(port.value).is_fixed(); };
  if (graph.inputs().empty() || !std::ranges::all_of(graph.inputs(), is_fixed)) return {};
  const Shape& shape = network.own_input;
  const std::optional<bool> channels_last = has_image_channels_last(shape);
  if (!channels_last) return {};
  return {static_cast<float>(shape[*channels_last ? 2 : 3]),
          static_cast<float>(shape[*channels_last ? 1 : 2])};
}

// Boxes are in the pixels that the program takes, which an edit may resize for the model.
void scale_to_program_input(Postprocessing& head, const ModelEdits& edits, const Network& network) {
  const std::array<float, 2> own = image_size_of(network);
  if (own[0] == 0 || !head.detects()) return;
  const std::vector<InputEdit> steps = steps_before(edits, network.graph().inputs()[0].name);
  const auto resize = std::ranges::find(steps, InputStep::resize, &InputEdit::step);
  if (resize == steps.end()) return;
  const std::array factors = {static_cast<float>(resize->size[1]) / own[0],
                              static_cast<float>(resize->size[0]) / own[1]};
  for (AnchorGroup& group : head.groups) {
    for (const std::span<float> lengths :
         std::array<std::span<float>, 3>{group.stride, group.unit, group.priors}) {
      for (size_t index = 0; index < lengths.size(); ++index) lengths[index] *= factors[index % 2];
    }
  }
}

std::optional<Postprocessing> find_detector_head(const HeadSearch& search, const WholeModel* whole) {
  if (search.image[0] == 0 || search.output_count() == 0) return std::nullopt;
  std::optional<Postprocessing> head = find_decoded_head(search);
  if (!head) head = find_pyramid_head(search, whole);
  if (!search.named || (head && head->head == search.named)) return head;
  return assume_decoded_head(search, *search.named);
}

// Nothing if the tail cannot be imported, which is a common reason to cut it off.
std::optional<Network> network_without_cut(Archive archive, Reporter& reporter) {
  archive.parse_options.end_nodes.clear();
  archive.directives = {};
  GraphDumper no_dump;
  MutedReporter silent(reporter);
  try {
    return build_network(archive, no_dump, silent);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Postprocessing> find_head(const Archive& archive, const Network& network,
                                        const HeadSearch& search, Reporter& reporter) {
  if (search.output_count() == 0) return std::nullopt;
  if (const auto& detector = archive.directives.edits.detector; detector && search.named == detector->head) {
    if (auto head = described_head(*detector, network, search)) return head;
  }
  if (search.named.value_or(Head::classifier) == Head::classifier) {
    std::optional<Postprocessing> classifier = find_classifier_head(search);
    if (classifier || search.named) return classifier;
  }
  const bool is_cut = network.is_cut && search.image[0] > 0;
  if (const auto uncut = is_cut ? network_without_cut(archive, reporter) : std::nullopt) {
    if (const auto head = find_detector_head({uncut->graph(), archive.source, search.image}, nullptr)) {
      const WholeModel whole = {uncut->graph(), *head};
      return find_detector_head(search, &whole);
    }
    // Several families have four box channels, and a tail that is none of theirs may read them in any way.
    std::optional<Postprocessing> head = find_detector_head(search, nullptr);
    const bool is_a_guess =
        head && (head->coding == BoxCoding::distances || head->coding == BoxCoding::cell_log_size);
    return is_a_guess && !search.named ? std::nullopt : head;
  }
  return find_detector_head(search, nullptr);
}

Error head_does_not_fit(Head head, bool is_flag, const Graph& graph) {
  std::vector<Shape> shapes;
  for (const GraphPort& port : graph.outputs()) shapes.push_back(graph.shape(port.value));
  return {"postprocess",
          cat(is_flag ? "--postprocess is " : "the detector's family is ", head, ", but outputs of shape ",
              join(shapes), " are no such head"),
          head == Head::yolov5 || head == Head::ssd
              ? "its anchors are in the part of the graph that decodes boxes: export the model with that part"
              : "leave it out to let headrace look; docs/postprocessing.md has each family's outputs"};
}

// Scripts are copied from model to model, and one family's list of boxes has a shape that fits another's.
Head family_of(const DetectorSettings& detector, const HeadSearch& search, Reporter& reporter) {
  if (!detector.levels.empty() || search.image[0] == 0 || search.output_count() == 0) return detector.head;
  const std::optional<Postprocessing> own = find_decoded_head(search);
  if (!own || own->head == detector.head) return detector.head;
  reporter.warn("detector-family",
                cat("the detector's family is given as ", detector.head,
                    ", but the model's outputs are those of ", own->head, ", and are read as such"),
                "check that the script is for this model; --postprocess overrides both");
  return own->head;
}

// The names in the text of a Python dict or list, as exporters write them: "{0: 'person', 1: 'bicycle'}".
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

bool labels_fit(const Postprocessing& head, int64_t count) {
  return head.classes == 0 || count == head.classes || (head.has_background && count == head.classes + 1);
}

std::string classes_text(int64_t count) { return cat(count, count == 1 ? " class" : " classes"); }

}  // namespace

void set_labels(Postprocessing& postprocessing, std::vector<std::string> labels) {
  if (postprocessing.head == Head::none) {
    throw Error("labels",
                "--labels names classes, but the model is no detector or classifier that headrace knows",
                "name its head with --postprocess, or leave out --labels");
  }
  if (!labels_fit(postprocessing, std::ssize(labels))) {
    throw Error("labels",
                cat("--labels has ", count_of(std::ssize(labels), "name"), ", but the model has ",
                    classes_text(postprocessing.classes)),
                "write one name a line, in the order of the classes");
  }
  if (postprocessing.classes == 0) postprocessing.classes = std::ssize(labels);
  postprocessing.labels.assign(labels.end() - postprocessing.classes, labels.end());
}

Postprocessing choose_postprocessing(const Archive& archive, const Network& network, Reporter& reporter) {
  const OutputOptions& options = archive.output_options;
  const auto entry = archive.source.metadata.find("names");
  const std::vector<std::string> labels = !options.labels.empty() || entry == archive.source.metadata.end()
                                              ? options.labels
                                              : parse_class_names(entry->second);
  const Graph& graph = network.graph();
  Postprocessing chosen;
  const std::optional<DetectorSettings>& detector = archive.directives.edits.detector;
  std::optional<Head> named = options.head;
  if (detector && !named)
    named = family_of(*detector, {graph, archive.source, image_size_of(network)}, reporter);
  if (named != Head::none) {
    // The file's names are those of its own outputs, and do not vouch for a tensor further in.
    const bool vouches = !options.labels.empty() || !network.is_cut;
    const HeadSearch search = {graph, archive.source, image_size_of(network), named,
                               vouches ? std::ssize(labels) : 0};
    const auto found = find_head(archive, network, search, reporter);
    if (!found && named) throw head_does_not_fit(*named, options.head.has_value(), graph);
    chosen = found.value_or(chosen);
  }
  chosen.iou_threshold = usual_iou_threshold(chosen.head);
  if (detector && chosen.detects()) apply_detector_settings(chosen, *detector);
  scale_to_program_input(chosen, archive.directives.edits, network);
  if (labels.empty() || (options.labels.empty() && chosen.head == Head::none)) return chosen;
  if (options.labels.empty() && !labels_fit(chosen, std::ssize(labels))) {
    reporter.warn("labels",
                  cat("the file's metadata has ", count_of(std::ssize(labels), "class name"),
                      ", but the model has ", classes_text(chosen.classes), ", so they are not used"),
                  "give the right names with --labels");
  } else {
    set_labels(chosen, labels);
  }
  return chosen;
}

Postprocessing with_thresholds(Postprocessing head, std::optional<float> score, std::optional<float> iou,
                               Reporter& reporter) {
  expect_within("the score threshold", score, 0, 1);
  expect_within("the IoU threshold", iou, 0, 1);
  if (!head.detects() && (score || iou)) {
    throw Error("postprocess",
                "the thresholds are for detectors, and headrace has not recognised this model as one",
                "name its head with --postprocess");
  }
  if (iou && head.is_selected)
    reporter.warn("no-suppression", "the model selects its own boxes, so --iou-threshold has no effect");
  head.score_threshold = score.value_or(head.score_threshold);
  head.iou_threshold = iou.value_or(head.iou_threshold);
  return head;
}

std::string to_string(const Postprocessing& postprocessing) {
  return cat(postprocessing.head,
             postprocessing.classes > 0 ? ", " + classes_text(postprocessing.classes) : "",
             postprocessing.has_background ? " after a background" : "",
             postprocessing.has_extras ? ", boxes only" : "");
}

void note_head_limits(const Postprocessing& postprocessing, Reporter& reporter) {
  if (postprocessing.has_extras) {
    reporter.note("boxes-only",
                  "the model also gives masks, key points or angles, but headrace decodes only upright boxes",
                  "`headrace run -o` saves the outputs whole");
  }
  if (postprocessing.has_background) {
    reporter.note("background-class", cat("the first of the model's ", postprocessing.classes + 1,
                                          " scores is taken as the background, so class 0 is the second"));
  }
}

}  // namespace headrace
