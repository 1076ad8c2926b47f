#pragma once

#include <array>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "control/switch_report.hpp"

// What a switch tells about itself, as JSON. The names are fixed: scripts are written against them.
namespace weft {

using Json = nlohmann::ordered_json;

inline constexpr std::array<std::string_view, 11> topics{"counters", "ports",     "queues", "flows", "drops", "macs",
                                                         "routes",   "neighbors", "bgp",    "evpn",  "config"};

/// How many flows each shard's report needs room for.
constexpr std::size_t room_for_flows(std::string_view topic) { return topic == "flows" ? 16'384 : 0; }

/// Picks the routes that name a MAC address, cover an IP address, or are in a VNI.
struct RouteMatch {
  /// Empty text matches all. Throws InputError.
  static RouteMatch parse(std::string_view text);

  std::optional<MacAddress> mac{};
  std::optional<IpAddress> address{};
  std::optional<std::uint32_t> vni{};
};

/// `topic` is one of `topics`. The match is for `bgp` and `evpn`.
Json describe_topic(std::string_view topic, const Controller& controller, const SwitchReport& report,
                    const RouteMatch& match = {});
Json describe_bgp(const Controller& controller, const RouteMatch& match);
Json describe_evpn(const Controller& controller, const RouteMatch& match);

/// The same, written out.
std::string topic_text(std::string_view topic, const Controller& controller, const SwitchReport& report,
                       const RouteMatch& match = {});

/// The values in effect, under the keys of a switch file, so that it reads back as one.
Json describe_config(const SwitchPlan& plan);

}  // namespace weft
