// Softmax and normalization along rows.
#pragma once

#include "kernels/generic/functions.h"
#include "kernels/kernels.h"

namespace headrace::generic {

// Folds `term(x)` over a row in the one order that every back end can follow: element i goes into running
// total i % 16, and the totals are then folded in halves.
template <class S, class Term, class Combine>
HEADRACE_INLINE float fold_row(const float* row, int64_t count, float identity, Term term, Combine combine) {
  constexpr int kVectors = kMaxLanes / S::kLanes;
  Floats<S> totals[kVectors];
  for (Floats<S>& total : totals) total = S::splat(identity);
  int64_t first = 0;
  for (; first + kMaxLanes <= count; first += kMaxLanes) {
    for (int v = 0; v < kVectors; ++v)
      totals[v] = combine(totals[v], term(S::load(row + first + v * S::kLanes)));
  }
  static constexpr int32_t kLaneIndex[kMaxLanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  for (int v = 0; first < count; ++v, first += S::kLanes) {
    const int used = count - first < S::kLanes ? static_cast<int>(count - first) : S::kLanes;
    const Floats<S> next = combine(totals[v], term(load<S>(row + first, Part{used})));
    totals[v] = S::load(kLaneIndex) < used ? next : totals[v];
  }
  using Quad [[gnu::vector_size(16)]] = float;
  Quad quads[4];
  __builtin_memcpy(quads, totals, sizeof quads);
  const Quad quad = combine(combine(quads[0], quads[2]), combine(quads[1], quads[3]));
  return combine(combine(quad[0], quad[2]), combine(quad[1], quad[3]));
}

template <class S, class Term>
HEADRACE_INLINE float sum_row(const float* row, int64_t count, Term term) {
  return fold_row<S>(row, count, 0.0F, term, [](auto a, auto b) { return a + b; });
}

template <class S, class Change>
HEADRACE_INLINE void change_row(float* row, int64_t count, Change change) {
  for_each_vector<S>(
      count, [&](int64_t i, auto lanes) { store<S>(row + i, change(load<S>(row + i, lanes)), lanes); });
}

template <class S>
void softmax(const FloatRows& job, bool logarithm) {
  using F = Floats<S>;
  using Fn = Functions<S>;
  const int64_t count = job.channels;
  float* const end = job.data + job.rows * count;
  const auto same = [](F x) { return x; };
  // Each pass covers all rows before the next starts, so that short rows overlap in the pipeline.
  for (float* row = job.data; row != end; row += count) {
    const float top =
        fold_row<S>(row, count, -Fn::kInfinity, same, [](auto a, auto b) { return a > b ? a : b; });
    // A row that is masked throughout stays so, and comes out as zeros.
    if (top != -Fn::kInfinity) change_row<S>(row, count, [=](F x) { return x - top; });
  }
  // Probabilities below e^-64 become zero, before they can turn subnormal and slow the next layer.
  const auto exp = [](F x) { return x < -64.0F ? S::splat(0.0F) : Fn::finite_exp(x); };
  if (!logarithm) change_row<S>(job.data, job.rows * count, exp);
  for (float* row = job.data; row != end; row += count) {
    if (logarithm) {
      // The maximum's own term, 1, is kept apart, so that a probability near 1 keeps its digits.
      const float ties =
          sum_row<S>(row, count, [](F x) { return x == 0.0F ? S::splat(1.0F) : S::splat(0.0F); });
      const float rest =
          sum_row<S>(row, count, [=](F x) { return x == 0.0F ? S::splat(0.0F) : exp(x); }) + (ties - 1);
      const float total = 1 + rest;
      const F offset = Fn::log(S::splat(total)) + (total > 0 ? (rest - (total - 1)) / total : 0.0F);
      change_row<S>(row, count, [=](F x) { return x - offset; });
    } else if (const float total = sum_row<S>(row, count, same); total != 0) {
      change_row<S>(row, count, [factor = 1.0F / total](F x) { return x * factor; });
    }
  }
}

template <class S>
void normalize(const FloatRows& job, bool centre, float epsilon) {
  using F = Floats<S>;
  const int64_t count = job.channels;
  for (float* row = job.data; row != job.data + job.rows * count; row += count) {
    const float mean =
        centre ? sum_row<S>(row, count, [](F x) { return x; }) / static_cast<float>(count) : 0.0F;
    const float squares = sum_row<S>(row, count, [=](F x) { return (x - mean) * (x - mean); });
    const F factor = 1.0F / S::sqrt(S::splat(squares / static_cast<float>(count) + epsilon));
    change_row<S>(row, count, [=](F x) { return (x - mean) * factor; });
  }
}

}  // namespace headrace::generic
