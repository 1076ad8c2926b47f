#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "control/config/setting.hpp"

// Reads YAML into Settings. A file is at most 16 MB, 32 levels deep and a million values, aliases expanded.
// Everything here throws InputError.
namespace weft {

/// `name` stands for the text in messages.
Setting parse_document(const std::string& text, const std::string& name);

/// Applies one --set argument, `dotted.key=value`.
void apply_override(Setting& document, const std::string& assignment);

Setting load_document(const std::filesystem::path& file, std::span<const std::string> overrides);

}  // namespace weft
