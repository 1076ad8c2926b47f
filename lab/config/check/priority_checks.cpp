// Whether traffic can get to the priorities that a switch has set up for it.

#include <fmt/core.h>

#include <set>

#include "config/sections/qos_presets.hpp"
#include "lab/config/check/fabric_check.hpp"

namespace weft::lab::check {
namespace {

/// A frame with neither a DSCP nor a tag is in priority 0, and the switch's own are in 7.
PrioritySet priorities_entered_at(const End& end) {
  const PortProfile& port = end.profile();
  // Any port takes a tag that gives only a priority.
  if (port.trust == Trust::pcp) return PrioritySet::all();
  PrioritySet entered;
  entered.add(0);
  entered.add(control_priority);
  for (unsigned dscp = 0; dscp < dscp_count; ++dscp) entered.add(port.by_dscp[dscp]);
  return entered;
}

/// Returns whether it reported a mistake.
bool check_untagged(const End& end, std::span<const Link> links, Findings& findings) {
  const PortProfile& port = end.profile();
  const PrioritySet lossless = port.flow_controlled();
  if (port.trust != Trust::pcp || !end.config().trunk.empty() || lossless.empty() || lossless.has(0)) return false;
  if (!far_end_of(end, links) && !may_carry_tunnels(end, links)) return false;
  findings.push_back(
      {"untagged_pcp",
       {end.name()},
       fmt::format("{} trusts PCP, and frames come to it from other switches with no tag. All will be in priority 0, "
                   "which is lossy, so under congestion those of priority {} will be dropped.",
                   end.name(), *lossless.begin()),
       fmt::format("Set ports.{}.qos.trust to dscp, and have hosts set a DSCP too.", end.config().name)});
  return true;
}

void check_idle(const Member& member, Findings& findings) {
  PrioritySet entered;
  PrioritySet lossless;
  PrioritySet marking;
  for (const End& end : ends_of(member)) {
    entered = entered | priorities_entered_at(end);
    lossless = lossless | end.profile().flow_controlled();
    for (const Priority priority : PrioritySet::all()) {
      if (end.profile().priorities[priority].ecn) marking.add(priority);
    }
  }
  // A file that moves traffic to a priority of its own need not turn off what the preset gave the old one.
  for (const Priority of_preset : {roce_priority, uet_priority}) marking.remove(of_preset);
  if (!(lossless & entered).empty()) lossless.remove(roce_priority);
  for (const Priority priority : (lossless | marking) - entered) {
    findings.push_back({"idle_priority",
                        {member.name},
                        fmt::format("Priority {} {} on {}, and no frame will be in it: no DSCP maps to it.", priority,
                                    lossless.has(priority) ? "is lossless" : "has ECN", member.name),
                        fmt::format("List its traffic under qos.priorities.{}.dscp, or turn that off.", priority)});
  }
}

}  // namespace

void check_classification(std::span<const Member> members, std::span<const Link> links, Findings& findings) {
  // The same mistake is not told twice.
  std::set<std::string> told;
  for (const Finding& finding : findings) {
    if (finding.kind == "dscp_mismatch") told.insert(finding.places.begin(), finding.places.end());
  }
  for (const Member& member : members) {
    bool is_explained = false;
    for (const End& end : ends_of(member))
      is_explained |= told.contains(end.name()) || check_untagged(end, links, findings);
    if (!is_explained) check_idle(member, findings);
  }
}

}  // namespace weft::lab::check
