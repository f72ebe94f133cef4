// Pieces of repairs that the families of rules share.
#pragma once

#include <functional>

#include "dfc/surgery/editor.h"

namespace headrace {

using Repair = std::function<void(SourceEditor&)>;

// Hand a chip node to the host: after its part, with all that reads it; or before, with all that it reads.
Repair to_host_after(const Survey& survey, const SourceNode& node);
Repair to_host_before(const Survey& survey, const SourceNode& node);

// These return the name of a new tensor.
std::string float_constant(SourceEditor& editor, double value);
std::string with_number(SourceEditor& editor, const std::string& op, const std::string& x, double number);

// The inputs of a Slice that takes [start, end) of one axis.
SourceEditor::Names slice_operands(SourceEditor& editor, const std::string& tensor, int64_t axis,
                                   int64_t start, int64_t end);

// The inputs of the Div that gives `x` a mean of 0 and a variance of 1. `mean` adds the nodes that take one.
SourceEditor::Names norm_operands(SourceEditor& editor, const std::string& x, float epsilon,
                                  const std::function<std::string(const std::string&)>& mean);

}  // namespace headrace
