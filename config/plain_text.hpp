#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/units.hpp"

// Text files, however they were saved. Everything here throws InputError.
namespace weft {

std::string read_file(const std::filesystem::path& file, Bytes max_size);

/// Turns a file's bytes into UTF-8, with no byte-order mark and with line ends for lone CRs. Refuses what is not text.
std::string as_utf8_text(std::string text, const std::string& name);

/// No-break spaces come with text that was copied from a web page.
inline constexpr std::string_view no_break_space = "\u00a0";
void replace_no_break_spaces(std::string& text);

/// as_utf8_text(), and then replace_no_break_spaces().
std::string as_plain_text(std::string text, const std::string& name);

}  // namespace weft
