#pragma once

#include <string>

#include "config/setting.hpp"

// Turns YAML into Settings, which have their places but no paths yet. What cannot mean what was typed is refused: a
// tag, an anchor or a comment in place of a value, and a quote that is left open. Everything here throws InputError.
namespace weft::yaml {

/// Parses a file's text. `name` stands for the file in messages.
Setting parse_file(std::string text, const std::string& name);
/// Parses a value from the command line.
Setting parse_argument(const std::string& text, const std::string& name);

}  // namespace weft::yaml
