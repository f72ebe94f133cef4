// Running the rules over a model.
#pragma once

#include "dfc/rules/rule.h"

namespace headrace {

// Adds the places of `more` to the finding with its problem, or else to the list.
void add_finding(std::vector<Finding>& findings, const Finding& more);

// The model with its tail on the host, if a cut rule applies, and with no other repair.
std::unique_ptr<Survey> cut_model(PartedModel model);

// What would go wrong if DFC were given the model's chip parts as they are. Nodes that the cut rules would
// move to the host are not reported again for anything else.
std::vector<Finding> find_problems(const PartedModel& model, DfcLine line);

struct RepairedModel {
  PartedModel parted;
  std::vector<Finding> repairs;  // in the order in which they were first made
  bool has_chip_nodes = true;
};

// Repairs until no rule has anything left that it can repair.
RepairedModel repair_model(PartedModel model, DfcLine line, bool allows_approximations);

}  // namespace headrace
