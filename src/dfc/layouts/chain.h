// Runs of nodes that only reshape and transpose.
#pragma once

#include "dfc/layouts/rearrangement.h"
#include "dfc/surgery/editor.h"
#include "dfc/surgery/nodes.h"

namespace headrace::layouts {

// A Transpose, or a Reshape by any of its names, between fixed shapes.
bool is_layout_node(const Survey& survey, const SourceNode* node);

struct Chain {
  SourceNodes nodes;  // each but the last is read only by the next
  std::vector<Step> steps;
  Rearrangement effect;

  Chain(const Survey& survey, SourceNodes layout_nodes);

  const std::string& input() const { return nodes.front()->inputs[0]; }
  const std::string& output() const { return nodes.back()->outputs[0]; }
  // "[1,8,4,4] becomes [1,4,4,8]".
  std::string description() const;
};

// The longest chain in the node's part that ends with it.
Chain chain_ending_at(const Survey& survey, const SourceNode& last);
// Every layout node on the chip is in one of these.
std::vector<Chain> chip_chains(const Survey& survey);

// Adds nodes for the steps, and returns their result.
std::string add_steps(SourceEditor& editor, std::string tensor, std::span<const Step> steps);
// These need a step at least. The last one writes `tensor`, or takes the place of the node.
void produce_by_steps(SourceEditor& editor, const std::string& tensor, const std::string& input,
                      std::span<const Step> steps);
void replace_with_steps(SourceEditor& editor, const SourceNode& node, const std::string& input,
                        std::span<const Step> steps);

}  // namespace headrace::layouts
