// What must be said beside an estimate, in the same words in every form of a profile.
#pragma once

#include "driver/profile.h"

namespace headrace {

// How far such estimates are from silicon, or that nobody knows.
std::string error_sentence(const Profile& profile);

// What the estimates leave out, and what a mapping of ours does not show.
std::string caveat_sentences();

}  // namespace headrace
