#include "dfc/layouts/patterns.h"

#include <algorithm>

namespace headrace::layouts {
namespace {

Spelling shuffle_through(const Shape& split, const Axes& order, const Shape& result) {
  return {Pattern::shuffle, {Step{split, {}}, Step{permuted(split, order), order}, Step{result, {}}}};
}

std::vector<Spelling> shuffles_between(const Shape& from, const Shape& to) {
  const int64_t batch = from[0];
  std::vector<Spelling> shuffles;
  if (from == to) {
    for (int64_t groups = 2; groups < from[1]; ++groups) {
      if (from[1] % groups != 0) continue;
      shuffles.push_back(
          shuffle_through({batch, groups, from[1] / groups, from[2], from[3]}, {0, 2, 1, 3, 4}, to));
    }
  } else if (const int64_t up = to[2] / from[2]; up > 1 && to[2] == up * from[2] && to[3] == up * from[3]) {
    shuffles.push_back(shuffle_through({batch, to[1], up, up, from[2], from[3]}, {0, 1, 4, 2, 5, 3}, to));
    shuffles.push_back(shuffle_through({batch, up, up, to[1], from[2], from[3]}, {0, 3, 4, 1, 5, 2}, to));
  } else if (const int64_t down = from[2] / to[2]; from[2] == down * to[2] && from[3] == down * to[3]) {
    shuffles.push_back(shuffle_through({batch, from[1], to[2], down, to[3], down}, {0, 1, 3, 5, 2, 4}, to));
  }
  return shuffles;
}

std::vector<Spelling> spellings_between(const Shape& from, const Shape& to) {
  const Axes swap = {0, 2, 1};
  if (from.rank() < 3 || to.rank() < 3 || from[0] != to[0]) return {};
  if (from.rank() == 4 && to.rank() == 4) return shuffles_between(from, to);
  if (from.rank() == 4 && to.rank() == 3 && from[1] == to[2])
    return {Spelling{Pattern::to_tokens, {Step{permuted(to, swap), {}}, Step{to, swap}}}};
  if (from.rank() == 3 && to.rank() == 4 && from[2] == to[1])
    return {Spelling{Pattern::to_map, {Step{permuted(from, swap), swap}, Step{to, {}}}}};
  return {};
}

// Features alone: [N,C], one pixel, or one token.
bool is_feature_vector(const Shape& shape) {
  return shape.rank() == 2 || (shape.rank() == 3 && shape[1] == 1) ||
         (shape.rank() == 4 && shape.elements(2, 4) == 1);
}

bool can_be_in_attention(const Survey& survey, const SourceNode& node) {
  return is_layout_node(survey, &node) || multiplies_activations(survey, node) || is_activation(node) ||
         is_arithmetic(node) || is_reduction(node) ||
         is_one_of(node, {"Softmax", "Split", "Slice", "Gather", "Concat", "Expand", "Tile", "Where", "Pad"});
}

}  // namespace

Spelling known_spelling(const Rearrangement& effect) {
  for (const Spelling& spelling : spellings_between(effect.source(), effect.result())) {
    if (effect.same_as(Rearrangement(effect.source()).then(spelling.steps))) return spelling;
  }
  return {};
}

std::set<std::string> attention_tensors(const Survey& survey) {
  std::set<std::string> tensors;
  for (const SourceNode* product : survey.chip_nodes()) {
    const bool is_fused = product->op.ends_with("Attention");
    if (!is_fused && !multiplies_activations(survey, *product)) continue;
    std::set<const SourceNode*> reached = {product};
    for (SourceNodes waiting = {product}; !waiting.empty();) {
      const SourceNode& node = *waiting.back();
      waiting.pop_back();
      for (const std::string& input : variable_inputs(survey, node)) {
        const SourceNode* source = survey.producer(input);
        if (source != nullptr && can_be_in_attention(survey, *source) && reached.insert(source).second)
          waiting.push_back(source);
      }
    }
    if (!is_fused && std::ranges::count(reached, "Softmax", &SourceNode::op) == 0) continue;
    for (const SourceNode* node : reached) tensors.insert(node->outputs.begin(), node->outputs.end());
  }
  return tensors;
}

Pattern pattern_of(const Survey& survey, const Chain& chain, const std::set<std::string>& attention) {
  const Rearrangement& effect = chain.effect;
  const Shape& from = effect.source();
  const Shape& to = effect.result();
  const auto readers = survey.consumers(chain.output());
  if (is_feature_vector(from) && is_feature_vector(to) && from[0] == to[0] && effect.keeps_order())
    return Pattern::vector;
  if (from.rank() == 4 && to.rank() == 2 && from[0] == to[0] && !readers.empty() &&
      std::ranges::all_of(readers, [&](const SourceNode* reader) { return is_dense(survey, *reader); }) &&
      (effect.keeps_order() || effect.same_as(Rearrangement(from).transposed({0, 2, 3, 1}).reshaped(to))))
    return Pattern::flatten;
  if (const Pattern spelled = known_spelling(effect).pattern; spelled != Pattern::unknown) return spelled;
  if (effect.keeps_order() && (survey.producer(chain.input(), "InstanceNormalization") != nullptr ||
                               std::ranges::count(readers, "InstanceNormalization", &SourceNode::op) > 0))
    return Pattern::group_norm;
  const bool is_attention = attention.contains(chain.input()) || attention.contains(chain.output());
  return is_attention ? Pattern::attention : Pattern::unknown;
}

}  // namespace headrace::layouts
