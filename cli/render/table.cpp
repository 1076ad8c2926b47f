#include "cli/render/table.hpp"

#include <algorithm>

namespace weft {

std::string Table::text() const {
  const std::size_t columns = rows_.front().size();
  std::vector<std::size_t> widths(columns);
  std::vector<bool> numeric(columns, true);
  for (const Row& row : rows_) {
    for (std::size_t column = 0; column < columns; ++column) {
      widths[column] = std::max(widths[column], row[column].size());
      const bool is_number = row[column].find_first_not_of("0123456789,-") == std::string::npos;
      if (&row != rows_.data() && !is_number) numeric[column] = false;
    }
  }
  std::string result;
  for (const Row& row : rows_) {
    std::string line;
    for (std::size_t column = 0; column < columns; ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += (numeric[column] ? padding + row[column] : row[column] + padding) + "  ";
    }
    result += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return result;
}

}  // namespace weft
