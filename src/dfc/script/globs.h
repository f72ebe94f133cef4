// A model script's `{conv*, dw1}`: patterns as a shell has them, with commas between.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace {

// Of the text between the braces.
std::vector<std::string> glob_patterns(std::string_view text);

bool has_wildcard(const std::string& pattern);
bool glob_matches(const std::string& pattern, const std::string& name);

}  // namespace headrace
