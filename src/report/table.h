#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace {

// Rows as aligned columns. `right` has an 'r' for each column that is aligned to the right.
std::string table_text(const std::vector<std::vector<std::string>>& rows, std::string_view right = {});

}  // namespace headrace
