// Questions about a surveyed model's nodes that the families of rules share.
#pragma once

#include "dfc/surgery/attributes.h"

namespace headrace {

using SourceNodes = std::vector<const SourceNode*>;

// Whether the op is one of the names, which are separated by spaces.
bool is_op_among(std::string_view op, std::string_view names);

// Those that multiply and sum, which is the work that the chip is for.
inline constexpr std::string_view kLayerOps = "Conv ConvTranspose Gemm MatMul Einsum LSTM GRU RNN";

// One variable operand, and then settings at most.
bool is_activation(const SourceNode& node);
// Element-wise, with operands that broadcast.
bool is_arithmetic(const SourceNode& node);
bool is_reduction(const SourceNode& node);
// A convolution, or a pool that is not global.
bool has_window(const SourceNode& node);
// A Gemm or MatMul of a tensor with a constant matrix.
bool is_dense(const Survey& survey, const SourceNode& node);
// A MatMul or Einsum of two tensors, neither of which is constant.
bool multiplies_activations(const Survey& survey, const SourceNode& node);

// Empty unless the tensor has a fixed shape.
Shape shape_of(const Survey& survey, const std::string& tensor);
// -1 unless the tensor has a fixed shape with elements.
int fixed_rank(const Survey& survey, const std::string& tensor);
std::vector<std::string> variable_inputs(const Survey& survey, const SourceNode& node);

constexpr int from_front(int64_t axis, int rank) { return static_cast<int>(axis < 0 ? axis + rank : axis); }
// The attribute `axis`, counted from the front of the first input.
int axis_of(const Survey& survey, const SourceNode& node, int64_t fallback);
// The axis that a Softmax normalizes. Before opset 13, those after it go with it.
int softmax_axis(const Survey& survey, const SourceNode& softmax);

// Both are false for null, which is the producer of a model's input.
bool is_in_part(const Survey& survey, const SourceNode* node, int part);
bool shares_part(const Survey& survey, const SourceNode& node, const SourceNode* other);

// Whether, within its part, one of these ops depends on the node; and whether the node depends on one.
bool leads_to(const Survey& survey, const SourceNode& node, std::string_view ops);
bool comes_after(const Survey& survey, const SourceNode& node, std::string_view ops);

// These tensors, and all that depend on them.
std::set<std::string> tensors_after(const SourceGraph& graph, std::set<std::string> tensors);

}  // namespace headrace
