// The windows that a Conv or a Dense multiplies, as a matrix.
#pragma once

#include "quant/plan.h"
#include "quant/samples.h"

namespace headrace {

struct FloatMatrix {
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> values;

  FloatMatrix(int64_t row_count, int64_t column_count)
      : rows(row_count), columns(column_count), values(rows * columns) {}
  FloatMatrix(int64_t row_count, int64_t column_count, std::vector<float> elements)
      : rows(row_count), columns(column_count), values(std::move(elements)) {}
  std::span<float> row(int64_t index) { return std::span(values).subspan(index * columns, columns); }
  std::span<const float> row(int64_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }
};

// a b, or a bᵀ, on the engine. A small product takes one thread, however many are offered.
FloatMatrix product(const FloatMatrix& a, const FloatMatrix& b, bool transpose_b, int threads);

// Takes away each row's mean, and returns the means.
std::vector<float> centre_rows(FloatMatrix& matrix);

// Picks output positions of a layer, the same ones for any version of its input.
class PatchSampler {
 public:
  // About `wanted` positions over all the samples, or all that there are.
  PatchSampler(const Graph& graph, const Node& node, const Quantization& input, int64_t samples,
               int64_t wanted);

  // A row for each weight of one group's rows, and a column for each position. Values are codes less their
  // zero point. A float input is put in those units, and rounded if `rounds`.
  FloatMatrix gather(std::span<const Tensor> inputs, int64_t group, bool rounds) const;

 private:
  template <class Stored>
  void gather_sample(const Tensor& input, int64_t sample, int64_t group, bool rounds,
                     FloatMatrix& patches) const;

  const Quantization& grid_;
  Sweeps sweeps_;
  Shape input_;   // [batch, height, width, channels]
  Shape output_;  // the same
  Shape window_;  // [channels of a group, height, width]
  int64_t per_sample_;
};

}  // namespace headrace
