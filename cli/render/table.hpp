#pragma once

#include <string>
#include <vector>

namespace weft {

/// Text in columns. A column of whole numbers is aligned on the right.
class Table {
 public:
  using Row = std::vector<std::string>;

  explicit Table(Row headings) : rows_{std::move(headings)} {}

  void add(Row row) { rows_.push_back(std::move(row)); }
  bool empty() const { return rows_.size() == 1; }
  std::string text() const;

 private:
  std::vector<Row> rows_;
};

}  // namespace weft
