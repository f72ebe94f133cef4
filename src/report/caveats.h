// What must be said beside an estimate, in the same words in every form of a profile.
#pragma once

#include "driver/profile.h"

namespace headrace {

// Sentences: how far such estimates are from silicon, what a mapping of ours does not show, and what was
// assumed or left out.
std::vector<std::string> caveats(const Profile& profile);

}  // namespace headrace
