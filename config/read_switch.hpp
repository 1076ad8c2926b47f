#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "config/switch_config.hpp"

namespace weft {

/// `folder` is where the document's relative paths start. Throws InputError.
SwitchConfig read_switch_config(const Setting& document, const std::filesystem::path& folder = {});

/// Reads a file and applies --set arguments to it. Throws InputError.
SwitchConfig load_switch_config(const std::filesystem::path& file, std::span<const std::string> overrides = {});

}  // namespace weft
