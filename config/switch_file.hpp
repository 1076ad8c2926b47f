#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "config/json.hpp"
#include "config/plan.hpp"

namespace weft {

/// `folder` is where the document's relative paths start. A port's defaults follow from its link's speed, where
/// `link_speeds` knows it. Throws InputError.
SwitchConfig read_switch_config(const Setting& document, const std::filesystem::path& folder = {},
                                const LinkSpeeds& link_speeds = {});

/// Reads a file and applies --set arguments to it. Throws InputError.
SwitchConfig load_switch_config(const std::filesystem::path& file, std::span<const std::string> overrides = {});

/// The values in effect, under the keys of a switch file, so that it reads back as one.
Json describe_config(const SwitchPlan& plan);

}  // namespace weft
