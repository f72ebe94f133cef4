// Every rewrite of one node and its neighbours. Each keeps the function, up to float rounding.
// The pipeline says when they run, and each file says why its rules exist.
#pragma once

#include "passes/rewrite.h"

namespace headrace {

// tidy.cpp
std::optional<Patch> fold_constants(const Graph& graph, const Node& node);
std::optional<Patch> drop_no_op(const Graph& graph, const Node& node);
std::optional<Patch> drop_duplicate(const Graph& graph, const Node& node);
std::optional<Patch> drop_expand(const Graph& graph, const Node& node);
std::optional<Patch> drop_cast_pair(const Graph& graph, const Node& node);

// moves.cpp
std::optional<Patch> merge_reshapes(const Graph& graph, const Node& node);
std::optional<Patch> merge_transposes(const Graph& graph, const Node& node);
std::optional<Patch> merge_slices(const Graph& graph, const Node& node);
std::optional<Patch> rejoin_slices(const Graph& graph, const Node& node);
std::optional<Patch> transpose_to_reshape(const Graph& graph, const Node& node);
std::optional<Patch> shuffle_to_gather(const Graph& graph, const Node& node);
std::optional<Patch> gather_to_slice(const Graph& graph, const Node& node);

// layout.cpp
std::optional<Patch> merge_transposes_across_reshape(const Graph& graph, const Node& node);

// selection.cpp
std::optional<Patch> selection_to_gather(const Graph& graph, const Node& node);

// formulas.cpp
std::optional<Patch> scalar_operand_to_unary(const Graph& graph, const Node& node);
std::optional<Patch> merge_unaries(const Graph& graph, const Node& node);
std::optional<Patch> merge_branches(const Graph& graph, const Node& node);

// norms.cpp
std::optional<Patch> recognise_layer_norm(const Graph& graph, const Node& node);
std::optional<Patch> recognise_unit_length(const Graph& graph, const Node& node);
std::optional<Patch> recognise_folded_layer_norm(const Graph& graph, const Node& node);
std::optional<Patch> recognise_group_norm(const Graph& graph, const Node& node);

// softmax.cpp
std::optional<Patch> recognise_softmax(const Graph& graph, const Node& node);

// attention.cpp
std::optional<Patch> absorb_into_softmax(const Graph& graph, const Node& node);
std::optional<Patch> drop_empty_mask(const Graph& graph, const Node& node);
std::optional<Patch> drop_nan_guard(const Graph& graph, const Node& node);
std::optional<Patch> scale_after_matmul(const Graph& graph, const Node& node);
std::optional<Patch> temperature_before_matmul(const Graph& graph, const Node& node);
std::optional<Patch> absorb_operand_transpose(const Graph& graph, const Node& node);

// linear.cpp
std::optional<Patch> left_constant_to_dense(const Graph& graph, const Node& node);
std::optional<Patch> absorb_flattened_transpose(const Graph& graph, const Node& node);
std::optional<Patch> split_deep_sum(const Graph& graph, const Node& node);

// padding.cpp
std::optional<Patch> absorb_padding(const Graph& graph, const Node& node);

// fusion.cpp
std::optional<Patch> hoist_above_move(const Graph& graph, const Node& node);
std::optional<Patch> fold_channel_affine(const Graph& graph, const Node& node);
std::optional<Patch> fuse_activation(const Graph& graph, const Node& node);
std::optional<Patch> fuse_residual(const Graph& graph, const Node& node);

}  // namespace headrace
