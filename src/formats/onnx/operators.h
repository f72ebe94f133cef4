// The ONNX ops that headrace takes. Each file of ops/ translates one family, and ends with its table.
#pragma once

#include "formats/onnx/onnx_node.h"

namespace headrace {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 29;

struct Operator {
  std::string_view name;
  Results (*import)(OnnxNode&);
  Device device;  // where it runs, on floats of fixed shape before the cut
  std::string_view note = {};
};

std::vector<Operator> activation_operators();
std::vector<Operator> arithmetic_operators();
std::vector<Operator> attention_operators();
std::vector<Operator> constant_operators();
std::vector<Operator> control_operators();
std::vector<Operator> convolution_operators();
std::vector<Operator> indexing_operators();
std::vector<Operator> microsoft_operators();
std::vector<Operator> movement_operators();
std::vector<Operator> normalization_operators();
std::vector<Operator> patch_operators();
std::vector<Operator> pooling_operators();
std::vector<Operator> product_operators();
std::vector<Operator> quantization_operators();
std::vector<Operator> recurrent_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> resize_operators();
std::vector<Operator> signal_operators();
std::vector<Operator> vision_operators();

// Throws Error `unsupported` if the op, or its opset, is not one of ours.
const Operator& find_operator(const SourceNode& node);

// "Conv", or "com.example.Custom".
std::string qualified_op(const SourceNode& node);

// The text of docs/operators.md.
std::string operators_page();

}  // namespace headrace
