#pragma once

#include <map>
#include <string>

#include "config/keys/reference.hpp"
#include "config/switch_keys.hpp"
#include "lab/config/read_lab.hpp"

namespace weft::test {

/// The checked-in files that come from the key tables: each one's path from the repository's root, and its text.
inline std::map<std::string, std::string> key_reference_files() {
  const std::string notation =
      "In the Value column, a word like `NAME:` begins a map whose keys you choose. One value may stand for a list of "
      "one.";
  const keys::Page switch_page{
      &switch_keys(), "switch-keys.md", "Keys of a switch file",
      "This page lists every key of a switch file. [Configuration](configuration.md) says how to "
      "write values.\n" +
          notation};
  const keys::Page lab_page{
      &lab::lab_keys(), "lab-keys.md", "Keys of a lab file",
      "This page lists every key of a lab file. [Labs](labs.md) and [Workloads](workloads.md) say how "
      "the keys work together.\n" +
          notation};
  return {
      {"schemas/switch.schema.json", keys::json_schema(switch_keys(), "A weft switch")},
      {"schemas/lab.schema.json", keys::json_schema(lab::lab_keys(), "A weft lab")},
      {"docs/" + switch_page.file_name, keys::reference_page(switch_page)},
      {"docs/" + lab_page.file_name, keys::reference_page(lab_page, &switch_page)},
  };
}

}  // namespace weft::test
