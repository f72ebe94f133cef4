// A layer cut down to one row of one share, so that the engine's own steps can compute it.
#pragma once

#include "target/flow.h"

namespace headrace {

// The op for a row, given just the rows and the region that LayerFlow says it reads. A Conv is the exception:
// it is given a row for each line of its filter, padding included, so that one op serves all rows.
Op op_for_row(const LayerFlow& flow, const Share& share, int64_t row);

// The type of a region of so many rows, with the scales of its channels.
Type cropped(const Type& type, int64_t rows, const Region& region);

// Some of the outputs and inputs of weights or of a bias.
Type cropped_weights(const Type& type, Span outputs, Span inputs);
Tensor cropped_weights(const Tensor& weights, Span outputs, Span inputs);

}  // namespace headrace
