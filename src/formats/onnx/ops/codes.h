// Between the integers of ONNX's quantized ops and the real values that they stand for.
#pragma once

#include "formats/onnx/onnx_node.h"

namespace headrace {

// Along which axis scales vary, if there are several, and how many positions share one.
struct ScaleAxis {
  int64_t axis = 1;
  int64_t block = 0;
};

// Input `data` as floats, less input `zero_point` if the node has it.
ValueId centred_codes(OnnxNode& n, int data, int zero_point, ScaleAxis along);

// Inputs `first` to `first + 2` are the integers, their scale and their zero point.
ValueId real_values(OnnxNode& n, int first, ScaleAxis along = {});

ValueId to_codes(Builder& b, ValueId x, ValueId scale, ValueId zero_point, DType dtype);

// With the scale and the zero point that are inputs `first` and `first + 1`. The result has the zero point's
// type, or `dtype` if there is none.
ValueId requantized(OnnxNode& n, ValueId x, int first, DType dtype, ScaleAxis along = {});

// QuantizeLinear and DequantizeLinear, which two domains have.
Results import_quantize(OnnxNode& n);
Results import_dequantize(OnnxNode& n);

// The whole number nearest to x that an integer type holds.
Activation rounding_to(DType dtype);

}  // namespace headrace
