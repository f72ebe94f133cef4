#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>

namespace headrace {

std::string table_text(const std::vector<std::vector<std::string>>& rows, std::string_view right) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const bool to_right = column < right.size() && right[column] == 'r';
      text += to_right ? fmt::format("  {:>{}}", row[column], widths[column])
                       : fmt::format("  {:<{}}", row[column], widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace headrace
