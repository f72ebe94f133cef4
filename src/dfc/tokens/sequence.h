// One axis, followed through a part of the model to everything that would have to grow with it.
#pragma once

#include "dfc/tokens/axis_labels.h"

namespace headrace::tokens {

struct Sequence {
  int part = 0;
  int64_t length = 0;
  // The axes that it is in each tensor, constants aside. Self-attention's scores have two.
  std::map<std::string, std::set<int>> axes;
  // The part's nodes that read or write those tensors, with the labels by which it goes through each.
  std::map<const SourceNode*, std::set<int>> nodes;
  // Whether the model treats its entries as tokens, rather than as channels or as an image's rows.
  bool holds_tokens = false;
  // A node whose results would change if the axis grew.
  const SourceNode* obstacle = nullptr;

  bool has(const std::string& tensor, int axis) const;
};

Sequence follow_axis(const Survey& survey, int part, const std::string& tensor, int axis);

// Lengthens a sequence that has no obstacle. The host pads the part's inputs and crops its outputs.
//
// The added tokens are copies of a real one, and so are their rows of every constant. Being masked as keys,
// they stay copies through the whole part: they widen no tensor's range, and their scores are never above the
// best real key's, so a small mask is enough whatever the weights and the data are.
void pad_sequence(const Survey& survey, SourceEditor& editor, const Sequence& sequence, int64_t length);

}  // namespace headrace::tokens
