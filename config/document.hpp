#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "config/plain_text.hpp"
#include "config/setting.hpp"

// Reads YAML into Settings. Everything here throws InputError.
namespace weft {

inline constexpr Bytes largest_document = megabytes(16);

/// Parses a value that was typed on the command line.
Setting parse_value(const std::string& text, const Origin& origin);

/// The `dotted.key` of an entry, as --set takes it.
std::string path_to(const std::string& parent, const std::string& key);

/// Merges a value into the place that `dotted.key` names.
void set_value(Setting& document, std::string_view path, const Setting& value);

/// Parses a file's bytes. `name` stands for the file in messages.
Setting parse_document(const std::string& text, const std::string& name);

/// Applies one --set argument, `dotted.key=value`.
void apply_override(Setting& document, const std::string& assignment);
/// Applies many --set arguments in order, in a time that does not grow with their number times the document's size.
void apply_overrides(Setting& document, std::span<const std::string> assignments);

/// Applies one --unset argument, `dotted.key`.
void remove_value(Setting& document, const std::string& path);
void remove_values(Setting& document, std::span<const std::string> paths);

Setting load_document(const std::filesystem::path& file, std::span<const std::string> overrides);

}  // namespace weft
