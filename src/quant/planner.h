#pragma once

#include "quant/grids.h"

namespace headrace {

enum class Biases { kept, corrected };

// Calibrates a graph once, and then makes a plan for any choice of precision, with weights rounded to
// nearest.
class Planner {
 public:
  // `graph` and `shop` must outlive it.
  Planner(const Graph& graph, const Samples& samples, const Workshop& shop, const RangeRules& rules = {});

  const Graph& graph() const { return graph_; }
  const ScaleClasses& classes() const { return classes_; }
  const GridChooser& grids() const { return chooser_; }

  Plan plan(const Precision& precision, Biases biases) const;
  Plan with_corrected_biases(Plan plan) const;

 private:
  const Graph& graph_;
  const Workshop& shop_;
  std::vector<const Node*> layers_;
  ScaleClasses classes_;
  Statistics statistics_;
  GridChooser chooser_;
};

}  // namespace headrace
