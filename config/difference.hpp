#pragma once

#include <optional>

#include "config/setting.hpp"

namespace weft {

/// One key that two documents disagree on, for people to read. Passwords are hidden.
struct Difference {
  std::string key;
  std::optional<std::string> from;  // empty where the document lacks the key
  std::optional<std::string> to;
};

/// Maps are compared key by key, in any order and letter case, and all else as it is written.
std::vector<Difference> differences(const Setting& from, const Setting& to);

/// The document as JSON, which parse_document() reads back. Throws InputError if a value is not UTF-8.
std::string written_out(const Setting& document);

}  // namespace weft
