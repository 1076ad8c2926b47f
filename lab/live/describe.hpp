#pragma once

#include "lab/model/topology.hpp"
#include "mgmt/show/topics.hpp"

// What a live lab tells about itself, as JSON.
namespace weft::lab {

class LiveLab;

// The next three functions are for the fabric's thread.
Calendar calendar_of(const LiveLab& live);
/// A switch's report, with all that the topic needs.
SwitchReport report_of(LiveLab& live, NodeId node, std::string_view topic);
Json describe_clock(const LiveLab& live);

// The remaining functions are for the requests' thread.
/// A report for each switch, in order.
std::vector<SwitchReport> all_reports(LiveLab& live, std::string_view topic);
/// The JSON text of a topic for all switches. A topic that is a list comes as one list, with "switch" in each row. Any
/// other comes under "switches", by name.
std::string switches_text(LiveLab& live, const std::string& topic, const RouteMatch& match);
Json describe_hosts(LiveLab& live);

}  // namespace weft::lab
