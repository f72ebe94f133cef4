// What the repairs together would do for a model, which no single rule can say.
#pragma once

#include "dfc/rules/rule.h"

namespace headrace {

struct Forecast {
  std::vector<Finding> findings;
  // The repairs hand every node to the host. `export` then refuses the model, so no finding is repaired.
  bool empties_chip = false;
};

// As find_problems, but a place with no repair of its own counts as repaired if another repair removes it.
Forecast forecast_repairs(const PartedModel& model, DfcLine line);

}  // namespace headrace
