// One node, rewritten to compute the same on tensors whose axes have moved.
#pragma once

#include "dfc/layouts/rearrangement.h"
#include "dfc/surgery/editor.h"
#include "dfc/surgery/nodes.h"

namespace headrace::layouts {

// Where each axis goes. The axes to which none goes have size 1.
struct AxisMove {
  Axes places;
  int new_rank = 0;

  int old_rank() const { return static_cast<int>(places.size()); }
  int64_t place_of(int64_t axis) const { return places.at(from_front(axis, old_rank())); }
  // A list with an entry for each axis from `first` on, such as a shape or strides, with `fill` for new axes.
  template <class T>
  std::vector<T> spread(std::span<const T> entries, T fill, int first = 0) const {
    std::vector<T> moved(new_rank - first, fill);
    for (size_t index = 0; index < entries.size(); ++index)
      moved.at(places.at(first + index) - first) = entries[index];
    return moved;
  }
  // From a tensor of this shape to its moved form, and back. A move either adds axes or reorders them.
  Step forward(const Shape& shape) const;
  Step backward(const Shape& shape) const;
};

bool can_relayout(const Survey& survey, const SourceNode& node, const AxisMove& move);

// `moved` names the moved forms of tensors, and gains those of the node's operands and outputs. The original
// outputs are still made, from the moved ones.
void relayout(SourceEditor& editor, const Survey& survey, const SourceNode& node, const AxisMove& move,
              std::map<std::string, std::string>& moved);

}  // namespace headrace::layouts
