#pragma once

#include <map>
#include <string>

#include "config/keys/reference.hpp"
#include "config/switch_keys.hpp"

namespace weft::test {

/// The checked-in files that come from the key tables: each one's path from the repository's root, and its text.
inline std::map<std::string, std::string> key_reference_files() {
  return {
      {"schemas/switch.schema.json", keys::json_schema(switch_keys(), "A weft switch")},
      {"docs/switch-keys.md",
       keys::reference_page(switch_keys(), "Keys of a switch file",
                            "This page lists every key of a switch file. [Configuration](configuration.md) explains "
                            "how to write values, and how the keys work together.\n"
                            "In the Value column, `NAME:` begins a map whose keys you choose. One value may stand for "
                            "a list of one.")},
  };
}

}  // namespace weft::test
