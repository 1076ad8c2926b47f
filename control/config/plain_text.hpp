#pragma once

#include <filesystem>
#include <string>

#include "net/units.hpp"

// Text files, however they were saved. Everything here throws InputError.
namespace weft {

/// Reads no further once the bytes are plainly not text.
std::string read_file(const std::filesystem::path& file, Bytes largest);

/// UTF-8 with no byte-order mark, line ends for lone CRs, and spaces for no-break spaces. Refuses what is not text.
std::string as_plain_text(std::string text, const std::string& name);

}  // namespace weft
