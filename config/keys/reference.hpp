#pragma once

#include <string>

#include "config/keys/table.hpp"

// What is generated from a file's tables. Each function takes the table of the file's top level, and follows its rows
// to the others.
namespace weft::keys {

/// A JSON Schema of draft 7, for editors.
std::string json_schema(const Table& root, const std::string& title);

/// A page of the manual's reference.
struct Page {
  const Table* root;
  std::string file_name;
  std::string title;
  std::string introduction;
};

/// The page in Markdown, with a section for each table. A table that is on the `earlier` page gets only links to it.
std::string reference_page(const Page& page, const Page* earlier = nullptr);

}  // namespace weft::keys
