#pragma once

#include <string>
#include <string_view>

#include "config/json.hpp"

namespace weft {

/// One of a switch's topics for people to read: tables, or YAML for its configuration.
std::string render_topic(std::string_view topic, const Json& value);

/// A lab's topic for people to read, switch by switch.
std::string render_lab_topic(std::string_view topic, const Json& value);
/// A sentence on a live lab's clock, from its counters.
std::string render_lab_clock(const Json& counters);

std::string render_yaml(const Json& value);

/// Indented JSON, with a line end.
std::string render_json(const Json& value);

}  // namespace weft
