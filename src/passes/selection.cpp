// People who cannot export a slice or a concatenation multiply by a matrix of zeros and ones instead.
// Moving the rows is exact, and does no multiplications by zero.
#include <algorithm>

#include "passes/rules.h"

namespace headrace {
namespace {

constexpr int64_t kZeroRow = -1;

// For each row of a constant matrix, the column of its single 1. Nothing if a row holds anything else.
std::optional<std::vector<int64_t>> selected_columns(const Tensor* matrix) {
  if (matrix == nullptr || matrix->size() == 0 || matrix->shape().rows() != matrix->shape()[-2])
    return std::nullopt;
  const Tensor rows = matrix->reshaped({matrix->shape()[-2], matrix->shape()[-1]});
  std::vector<int64_t> columns;
  for (int64_t index = 0; index < rows.shape()[0]; ++index) {
    const std::vector<float> row = rows.slice(index, 1).to_vector<float>();
    const auto one = std::ranges::find(row, 1.0F);
    if (std::ranges::count(row, 0.0F) != std::ssize(row) - (one == row.end() ? 0 : 1)) return std::nullopt;
    columns.push_back(one == row.end() ? kZeroRow : one - row.begin());
  }
  if (std::ranges::max(columns) == kZeroRow) return std::nullopt;
  return columns;
}

ValueId picked(Builder& b, ValueId value, int axis, std::vector<int64_t> picks) {
  const auto is_row = [](int64_t pick) { return pick != kZeroRow; };
  const int64_t after = std::find_if(picks.rbegin(), picks.rend(), is_row) - picks.rbegin();
  const int64_t before = std::ranges::find_if(picks, is_row) - picks.begin();
  picks = {picks.begin() + before, picks.end() - after};
  if (!std::ranges::all_of(picks, is_row)) {
    std::ranges::replace(picks, kZeroRow, b.shape(value)[axis]);
    value = padded(b, value, axis, 0, 1);
  }
  return padded(b, take(b, value, axis, picks), axis, before, after);
}

}  // namespace

// MatMul(S, x) and Dense(x, S), where each row of the constant S holds at most a single 1  ->  Gather and
// Pad.
std::optional<Patch> selection_to_gather(const Graph& graph, const Node& node) {
  const bool picks_rows = node.is<MatMul>() && !node.as<MatMul>()->transpose_b;
  const bool picks_channels =
      node.is<Dense>() && node.as<Dense>()->epilogue == Epilogue{} && node.inputs.size() == kAddend;
  if (!picks_rows && !picks_channels) return std::nullopt;
  const ValueId data = node.input(picks_rows ? 1 : 0);
  const auto picks = selected_columns(graph.constant(node.input(picks_rows ? 0 : 1)));
  if (!picks || !graph.shape(data).is_fixed()) return std::nullopt;

  Draft draft(graph);
  const ValueId moved = picked(draft, data, picks_rows ? -2 : -1, *picks);
  if (picks_rows) return draft.replacing(node, with_rank(draft, moved, graph.rank(node.output())));
  const bool has_bias = !is_all(graph.constant(node.input(kBias)), 0);
  return draft.replacing(node, has_bias ? plus(draft, moved, node.input(kBias)) : moved);
}

}  // namespace headrace
