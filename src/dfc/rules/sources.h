// Public sources that rules of several families cite.
#pragma once

#include <string_view>

namespace headrace {

inline constexpr std::string_view kOperatorProbes = "one tester's probes";
inline constexpr std::string_view kParserFixLog =
    "https://github.com/kuks2309/Hailo-H8/blob/HEAD/docs/ISSUE_FIX_LOG.md";

}  // namespace headrace
