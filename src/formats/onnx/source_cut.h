// Parts of a source graph, each as a flag for every node: all that is needed, or what comes before a cut.
#pragma once

#include "formats/onnx/import.h"

namespace headrace {

// Whether the tensor, or any output of the node, was imported and is no constant.
bool carries_data(const ImportedModel& imported, const std::string& tensor);
bool computes_data(const ImportedModel& imported, const SourceNode& node);

bool only_changes_layout(const SourceNode& node);

// The nodes whose values the outputs depend on. One that is read only for its shape is not among them.
std::vector<bool> uncut_nodes(const SourceModel& model, const ImportedModel& imported);

// These nodes, and every imported node that they depend on.
std::vector<bool> with_ancestors(const SourceModel& model, const ImportedModel& imported,
                                 std::vector<bool> nodes);

// The included nodes whose results leave the included part: what a user would pass as end nodes.
std::vector<int> end_nodes_of(const SourceModel& model, const ImportedModel& imported,
                              const std::vector<bool>& included);

// The nodes that come before the cut that is marked in the imported graph.
std::vector<bool> source_nodes_before_cut(const SourceModel& model, const ImportedModel& imported);

}  // namespace headrace
