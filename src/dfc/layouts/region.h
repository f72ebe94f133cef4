// Connected nodes that are rewritten together in another layout. Reshapes or transposes are written at the
// region's border, where later rules cancel them against the user's own, or move them to the host.
#pragma once

#include "dfc/layouts/chain.h"
#include "dfc/layouts/relayout.h"
#include "dfc/rules/rule.h"

namespace headrace::layouts {

struct Region {
  AxisMove move;
  SourceNodes nodes;  // in a topological order
  // The nodes of the same part that write what it reads, and that read what it writes.
  SourceNodes sources;
  SourceNodes readers;

  bool has(const std::function<bool(const SourceNode&)>& test) const;
};

// The largest regions of chip nodes that can take the move, and that `admits` if it is given.
std::vector<Region> regions_for(const Survey& survey, const AxisMove& move,
                                const std::function<bool(const SourceNode&)>& admits = {});

// Its nodes are the region's, and then the layout nodes on its border.
Match relayout_match(const Survey& survey, const Region& region, std::string detail);

}  // namespace headrace::layouts
