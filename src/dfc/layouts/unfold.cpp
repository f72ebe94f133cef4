// Tensor.unfold is traced as a Slice for every window, each turned and given an axis, and a Concat of them.
// If the windows tile their axis, all that is one rearrangement.
#include <algorithm>

#include "dfc/layouts/rules.h"

namespace headrace::layouts {
namespace {

struct UnfoldWindow {
  const SourceNode* slice = nullptr;
  Chain chain;
  int axis = 0;
  int64_t start = 0;
};

std::optional<UnfoldWindow> unfold_window(const Survey& survey, const std::string& tensor) {
  const SourceNode* last = survey.producer(tensor);
  if (!is_layout_node(survey, last)) return std::nullopt;
  Chain chain = chain_ending_at(survey, *last);
  const SourceNode* slice = survey.producer(chain.input(), "Slice");
  if (!shares_part(survey, *last, slice) || fixed_rank(survey, slice->inputs[0]) < 1) return std::nullopt;
  const Axes axes = listed(survey, *slice, "axes", 3);
  const Axes starts = listed(survey, *slice, "starts", 1);
  const Axes strides = listed(survey, *slice, "steps", 4);
  if (axes.size() != 1 || starts.size() != 1 || (!strides.empty() && strides[0] != 1)) return std::nullopt;
  const int axis = from_front(axes[0], chain.effect.source().rank());
  return UnfoldWindow{slice, std::move(chain), axis, starts[0]};
}

std::optional<Match> unfold_ending_at(const Survey& survey, const SourceNode& concat) {
  const int rank = fixed_rank(survey, concat.outputs[0]);
  const auto first = unfold_window(survey, concat.inputs[0]);
  if (rank < 5 || concat.inputs.size() < 2 || !first) return std::nullopt;
  const std::string& source = first->slice->inputs[0];
  const Shape& shape = *survey.shape(source);
  const int64_t extent = first->chain.effect.source()[first->axis];
  const auto count = static_cast<int64_t>(concat.inputs.size());

  Match match = {
      {&concat},
      cat(to_string(shape), " is cut into ", count, " windows of ", extent, " on axis ", first->axis)};
  bool is_tiled = count * extent == shape[first->axis];
  for (int64_t index = 0; index < count; ++index) {
    const auto window = unfold_window(survey, concat.inputs[index]);
    if (!window || window->slice->inputs[0] != source || window->axis != first->axis ||
        !window->chain.effect.same_as(first->chain.effect))
      return std::nullopt;
    is_tiled = is_tiled && window->start == index * extent;
    match.nodes.push_back(window->slice);
    match.nodes.insert(match.nodes.end(), window->chain.nodes.begin(), window->chain.nodes.end());
  }
  if (const SourceNode* next = survey.sole_consumer(concat.outputs[0]); is_layout_node(survey, next))
    match.nodes.push_back(next);

  const Rearrangement whole =
      Rearrangement::strip(shape, first->axis, extent)
          .then(first->chain.steps)
          .stacked(axis_of(survey, concat, 0), count, extent * shape.elements(first->axis + 1, shape.rank()));
  if (is_tiled && whole.is_regular()) {
    match.repair = [&concat, source, whole](SourceEditor& editor) {
      replace_with_steps(editor, concat, source, whole.steps());
    };
  }
  return match;
}

std::vector<Match> find_traced_unfolds(const Survey& survey) {
  std::vector<Match> matches;
  for (const SourceNode* concat : survey.chip_nodes("Concat")) {
    if (auto match = unfold_ending_at(survey, *concat)) matches.push_back(std::move(*match));
  }
  return matches;
}

}  // namespace

Rule traced_unfold_rule() {
  return {{.code = "traced-unfold",
           .title = "Tensor.unfold was traced as slices stacked in five or more axes",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "Use pixel_unshuffle, or a strided convolution if the windows overlap",
           .evidence = Evidence::confirmed,
           .source = "a user's report on XFeat, whose repaired model ran on the chip",
           .repair_evidence = Evidence::confirmed},
          find_traced_unfolds};
}

}  // namespace headrace::layouts
