#include "passes/pipeline.h"

#include "ir/verify.h"
#include "passes/layout.h"
#include "passes/place.h"
#include "passes/rules.h"

namespace headrace {
namespace {

void tidy_and_rewrite(Graph& graph, std::initializer_list<Rewrite> own) {
  std::vector<Rewrite> rules = {fold_constants,   drop_no_op,      drop_duplicate, merge_reshapes,
                                merge_transposes, gather_to_slice, merge_unaries};
  rules.insert(rules.end(), own);
  rewrite(graph, rules);
}

void finish_step(std::string_view step, const Graph& graph, PassObserver observer) {
  verify(graph);
  if (observer) observer(step, graph);
}

}  // namespace

void recognise(Graph& graph, PassObserver observer) {
  tidy_and_rewrite(
      graph, {drop_cast_pair, drop_expand, scalar_operand_to_unary, merge_branches, selection_to_gather});
  finish_step("formulas", graph, observer);

  tidy_and_rewrite(
      graph, {recognise_layer_norm, recognise_unit_length, recognise_folded_layer_norm, recognise_group_norm,
              recognise_softmax, left_constant_to_dense, scale_after_matmul, temperature_before_matmul,
              absorb_into_softmax, drop_empty_mask, drop_nan_guard});
  finish_step("patterns", graph, observer);
}

void form_layers(Graph& graph, PassObserver observer) {
  sink_transposes(graph);
  tidy_and_rewrite(graph, {absorb_operand_transpose, transpose_to_reshape, merge_transposes_across_reshape,
                           shuffle_to_gather, merge_slices, rejoin_slices});
  finish_step("layout", graph, observer);

  // Constants go into the weights before an activation or an addend closes the sum.
  tidy_and_rewrite(graph, {absorb_into_softmax, absorb_padding, absorb_flattened_transpose, split_deep_sum,
                           hoist_above_move, fold_channel_affine});
  tidy_and_rewrite(graph, {hoist_above_move, fuse_activation, fuse_residual});
  finish_step("fusion", graph, observer);

  place_on_host(graph);
  finish_step("placement", graph, observer);
}

}  // namespace headrace
