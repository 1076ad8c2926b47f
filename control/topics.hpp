#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "control/switch_report.hpp"

// What a switch tells about itself, as JSON. The names are fixed: scripts are written against them.
namespace weft {

using Json = nlohmann::ordered_json;

inline constexpr std::array<std::string_view, 8> topics{"counters", "ports",  "queues",    "drops",
                                                        "macs",     "routes", "neighbors", "config"};

/// `topic` is one of `topics`.
Json describe_topic(std::string_view topic, const Controller& controller, const SwitchReport& report);

/// The same, written out.
std::string topic_text(std::string_view topic, const Controller& controller, const SwitchReport& report);

/// The values in effect, under the keys of a switch file, so that it reads back as one.
Json describe_config(const SwitchPlan& plan);

}  // namespace weft
