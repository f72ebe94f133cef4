#include <algorithm>

#include "driver/heads/forms.h"

namespace headrace {
namespace {

// TensorFlow's ImageNet models put a background class before the thousand.
constexpr int64_t kImageNetWithBackground = 1001;

// Nothing in a graph tells logits from an embedding, but embeddings come in multiples of this.
constexpr int64_t kEmbeddingMultiple = 64;

bool gives_logits(const HeadSearch& search, int64_t width) {
  const std::vector<const Node*> tail = tail_of(search.graph, search.output(0));
  const auto only_pools = [](const Node* node) {
    return node->is<Conv, Dense, Reduce, Pool, Cast>() || op_role(node->op) == Role::movement;
  };
  const bool is_linear = trace_element(search.graph, search.output(0), 0).treatment == Treatment::raw;
  const bool pools_a_class_map = !tail.empty() && std::ranges::all_of(tail, only_pools) &&
                                 tail.back()->is<Conv>() &&
                                 (width == 1000 || width == kImageNetWithBackground);
  return pools_a_class_map || (is_linear && width % kEmbeddingMultiple != 0 && search.image[0] > 0);
}

}  // namespace

std::optional<Postprocessing> find_classifier_head(const HeadSearch& search) {
  const Shape& shape = search.graph.shape(search.output(0));
  if (!shape.is_fixed() || shape.rank() == 0 || shape.elements() == 0) return std::nullopt;
  const int64_t width = shape.rank() == 1 ? shape[0] : shape.elements(1, shape.rank());
  if (width < 2 || std::ranges::count(shape.sizes(), width) == 0) return std::nullopt;

  const Treatment treatment = trace_element(search.graph, search.output(0), 0).treatment;
  const bool is_vouched_for = search.named || search.label_count > 0;
  const bool looks_like_one =
      search.output_count() == 1 && (treatment == Treatment::softmax || gives_logits(search, width));
  if (!is_vouched_for && !looks_like_one) return std::nullopt;

  const bool has_background = width == kImageNetWithBackground;
  const bool is_squashed = treatment == Treatment::softmax || treatment == Treatment::sigmoid;
  return Postprocessing{
      .head = Head::classifier,
      .classes = width - (has_background ? 1 : 0),
      .groups = {{.count = 1, .scores = {.squashing = is_squashed ? Squashing::none : Squashing::softmax}}},
      .has_background = has_background};
}

}  // namespace headrace
