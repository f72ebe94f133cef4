// What the operator rules share: a node with what the survey knows of it, and the way out to the host.
#pragma once

#include "dfc/rules/rule.h"
#include "dfc/rules/sources.h"
#include "dfc/surgery/nodes.h"
#include "dfc/surgery/repairs.h"

namespace headrace {

// Cheap to copy, so a repair can keep one.
class OpSite {
 public:
  using Ints = std::vector<int64_t>;

  OpSite(const Survey& survey, const SourceNode& node) : survey(survey), node(node) {}

  bool has(const std::string& attribute) const { return node.attributes.contains(attribute); }
  int64_t integer(const std::string& attribute, int64_t fallback) const;
  float number(const std::string& attribute, float fallback) const;
  std::string text(const std::string& attribute, const std::string& fallback) const;
  Ints integers(const std::string& attribute, const Ints& fallback = {}) const;
  // A list that is an attribute in some opsets, and a constant input in others. Empty if it is neither.
  Ints listed(const std::string& attribute, size_t index) const;

  // Empty if it is omitted.
  std::string input(size_t index = 0) const { return index < node.inputs.size() ? node.inputs[index] : ""; }
  const std::string& output() const { return node.outputs.front(); }
  const Tensor* constant(size_t index) const { return survey.constant_input(node, index); }
  // The value of a constant input that has one element.
  std::optional<float> scalar(size_t index) const;
  // Both are empty unless the shape is fixed.
  Ints sizes(size_t index = 0) const;
  Ints output_sizes() const;
  // The axes of a reduction, ascending and counted from the front.
  Ints reduced_axes() const;

  // The producer of an input, and the only reader of the output, if they are among these ops.
  std::optional<OpSite> before(std::string_view ops, size_t index = 0) const;
  std::optional<OpSite> after(std::string_view ops) const;

  // Moves the node to the host if none of these layers follows it in its part, or none comes before it.
  // Otherwise the result is empty.
  Repair move_to_host(std::string_view layers = kLayerOps) const;

  Match match(std::string detail, Repair repair) const;

  const Survey& survey;
  const SourceNode& node;
};

// The matches that `inspect` finds among the chip's nodes with these ops, or among all if none is named.
std::vector<Match> find_at_ops(const Survey& survey, std::string_view ops,
                               std::optional<Match> (*inspect)(const OpSite&));

}  // namespace headrace
