#pragma once

#include <string>

#include "config/keys/table.hpp"

// What is generated from a file's tables. Each function takes the table of the file's top level, and follows its rows
// to the others.
namespace weft::keys {

/// A JSON Schema of draft 7, for editors.
std::string json_schema(const Table& root, const std::string& title);

/// The manual's reference in Markdown, a section for each table. `introduction` follows the page's title.
std::string reference_page(const Table& root, const std::string& title, const std::string& introduction);

}  // namespace weft::keys
