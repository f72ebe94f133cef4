#pragma once

#include "ir/graph.h"

namespace headrace {

// Finds where the trained layers end and decoding begins, by structure alone, and marks the nodes before that
// as `npu` and the rest as `host`. Decoding mixes ranges that no one scale can hold, such as boxes of 0..640
// and scores of 0..1, and costs next to nothing in float.
//
// It expects norms and activations to be recognised, and nothing fused yet. No later rule fuses across it.
void mark_cut(Graph& graph);

// The cut that a user's end nodes make: everything is before it.
void mark_uncut(Graph& graph);

}  // namespace headrace
