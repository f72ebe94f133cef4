// A profile in three forms. docs/profile.md describes them.
#pragma once

#include "driver/profile.h"

namespace headrace {

// For a terminal: the estimates, then a table of contexts and one of clusters. Names are printable.
std::string profile_text(const Profile& profile);

// In ASCII. Bytes that are not UTF-8 become U+FFFD. With an `indent` of -1 it is one line.
std::string profile_json(const Profile& profile, int indent = 2);

// One HTML file that loads nothing else.
std::string profile_page(const Profile& profile);

}  // namespace headrace
