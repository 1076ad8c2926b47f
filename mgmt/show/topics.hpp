#pragma once

#include <array>
#include <string>
#include <string_view>

#include "config/json.hpp"
#include "mgmt/show/switch_report.hpp"
#include "mgmt/sliced_executor.hpp"

// What a switch tells about itself, as JSON. The names are fixed: scripts are written against them.
namespace weft {

inline constexpr std::array<std::string_view, 13> topics{"counters", "ports",  "queues",    "flows", "drops",
                                                         "macs",     "routes", "neighbors", "bgp",   "evpn",
                                                         "config",   "events", "lldp"};

constexpr ReportExtras extras_for(std::string_view topic) {
  return {topic == "flows" ? 16'384U : 0, topic == "events"};
}

/// Picks the routes that name a MAC address, cover an IP address, or are in a VNI.
struct RouteMatch {
  /// Empty text matches all. Throws InputError.
  static RouteMatch parse(std::string_view text);

  std::optional<MacAddress> mac{};
  std::optional<IpAddress> address{};
  std::optional<std::uint32_t> vni{};
};

/// One of `topics` as JSON. The match is for `bgp` and `evpn`.
Json describe_topic(std::string_view topic, const Controller& controller, const SwitchReport& report,
                    const RouteMatch& match = {}, const SlicedExecutor& executor = {});
Json describe_bgp(const Controller& controller, const RouteMatch& match, const SlicedExecutor& executor);
Json describe_evpn(const Controller& controller, const RouteMatch& match, const SlicedExecutor& executor);
/// The event log and the shards' records, oldest first.
Json describe_events(const Controller& controller, const SwitchReport& report, const SlicedExecutor& executor = {});
/// Gives `take` each row of `macs`, `routes` or `neighbors`, which may be millions. Returns false for any other topic.
bool list_table(std::string_view topic, const Controller& controller, const SlicedExecutor& executor,
                const std::function<void(Json)>& take);

/// A date and time, such as 2026-01-31T12:00:00.000250Z.
std::string calendar_text(Duration since_1970);

/// A topic as JSON text. A large table takes far less memory this way than through describe_topic().
std::string topic_text(std::string_view topic, const Controller& controller, const SwitchReport& report,
                       const RouteMatch& match = {}, const SlicedExecutor& executor = {});

}  // namespace weft
