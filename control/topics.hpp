#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "control/switch_report.hpp"

// What a switch tells about itself, as JSON. The names are fixed: scripts are written against them.
namespace weft {

using Json = nlohmann::ordered_json;

inline constexpr std::array<std::string_view, 9> topics{"counters", "ports",  "queues",    "flows", "drops",
                                                        "macs",     "routes", "neighbors", "config"};

/// How many flows each shard's report needs room for.
constexpr std::size_t room_for_flows(std::string_view topic) { return topic == "flows" ? 16'384 : 0; }

/// `topic` is one of `topics`.
Json describe_topic(std::string_view topic, const Controller& controller, const SwitchReport& report);

/// The same, written out.
std::string topic_text(std::string_view topic, const Controller& controller, const SwitchReport& report);

/// The values in effect, under the keys of a switch file, so that it reads back as one.
Json describe_config(const SwitchPlan& plan);

}  // namespace weft
