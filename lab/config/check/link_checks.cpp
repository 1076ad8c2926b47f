// What the two ends of a link must agree on. Each check looks at the frames that go from `near` to `far`.

#include <fmt/core.h>

#include <map>

#include "lab/config/check/fabric_check.hpp"
#include "lab/model/pause_level.hpp"
#include "lab/report/explain/words.hpp"
#include "qos/headroom.hpp"

namespace weft::lab::check {
namespace {

/// Numbers as text, such as "8, 10 and 24-31".
std::string as_ranges(const std::vector<unsigned>& numbers) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    parts.push_back(std::to_string(numbers[first]) + (last > first ? "-" + std::to_string(numbers[last]) : ""));
  }
  return listed(parts);
}

/// With no `mtu`, a port has its device's, which no file shows.
bool knows_mtu(const End& end) { return end.config().mtu || !end.config().attach; }

}  // namespace

void check_vlans(const Link& link, Findings& findings) {
  const auto& [near, far] = link;
  const auto add = [&](const std::string& text, const std::string& fix) {
    findings.push_back({"vlan_mismatch", {near.name(), far.name()}, text, fix});
  };
  std::vector<unsigned> refused;
  for (const VlanId vlan : near.config().trunk) {
    // A VLAN that the far switch does not have at all loses nothing there.
    if (!far.layout().tagged[vlan] && vlan != far.config().vlan && far.member->plan->config.vlans.contains(vlan))
      refused.push_back(vlan);
  }
  if (!refused.empty()) {
    add(fmt::format("{} sends VLAN {} tagged, and {} will drop it as vlan_not_allowed.", near.name(),
                    as_ranges(refused), far.name()),
        fmt::format("Add it to the trunk of {}.", far.name()));
  }
  const VlanId native = near.config().vlan;
  const VlanId far_native = far.config().vlan;
  const auto is_taken = [&](VlanId vlan) { return far.layout().tagged[vlan] || vlan == far_native; };
  if (refused.empty() && native == no_vlan && !near.config().trunk.empty() &&
      std::ranges::none_of(near.config().trunk, is_taken)) {
    add(fmt::format("{} tags every frame, and {} takes none of its VLANs, so all will be dropped as vlan_not_allowed.",
                    near.name(), far.name()),
        "Give both the same trunk.");
  }
  if (native == no_vlan || native == far_native) return;
  if (!far.layout().tagged[native]) {
    // Otherwise the two switches only number one VLAN differently.
    if (far_native == no_vlan || !far.member->plan->config.vlans.contains(native)) return;
    return add(
        fmt::format("{} sends VLAN {} untagged, and {} will put it in VLAN {}, though its switch has VLAN {} too.",
                    near.name(), native, far.name(), far_native, native),
        "Give both the same vlan.");
  }
  add(fmt::format("{} sends VLAN {} untagged, and {} expects it tagged, so it will {}.", near.name(), native,
                  far.name(),
                  far.config().vlan == no_vlan ? "drop it as vlan_not_allowed"
                                               : "put it in VLAN " + std::to_string(far.config().vlan)),
      fmt::format("Give {} trunk: [{}] in place of vlan: {}.", near.name(), native, native));
}

void check_mtu(const Link& link, Findings& findings) {
  const auto& [near, far] = link;
  if (!knows_mtu(near) || !knows_mtu(far) || near.profile().mtu <= far.profile().mtu) return;
  findings.push_back({"mtu_mismatch",
                      {near.name(), far.name()},
                      fmt::format("{} sends packets of up to {} bytes, and {} will drop those over {} as oversize, "
                                  "with no ICMP error.",
                                  near.name(), near.profile().mtu, far.name(), far.profile().mtu),
                      fmt::format("Give both the same mtu, such as {}.", near.profile().mtu)});
}

void check_subnets(const Link& link, Findings& findings) {
  const auto& [near, far] = link;
  // A host's address on a port is borrowed, and names no subnet.
  const auto subnets_of = [](const End& end) {
    std::vector<IpPrefix> subnets = end.profile().subnets.value_or(std::vector<IpPrefix>{});
    std::erase_if(subnets, [](const IpPrefix& subnet) { return subnet == IpPrefix::host(subnet.address); });
    return end.layout().unnumbered ? std::vector<IpPrefix>{} : subnets;
  };
  const std::vector<IpPrefix> own = subnets_of(near);
  const std::vector<IpPrefix> theirs = subnets_of(far);
  const auto meet = [](const IpPrefix& one, const IpPrefix& other) {
    return one.contains(other.address) && other.contains(one.address);
  };
  if (far < near || own.empty() || theirs.empty() || std::ranges::find_first_of(own, theirs, meet) != own.end()) return;
  findings.push_back(
      {"subnet_mismatch",
       {near.name(), far.name()},
       fmt::format("{} has {} and {} has {}, so they are not on one subnet, and cannot be each other's next hop.",
                   near.name(), to_text(own.front()), far.name(), to_text(theirs.front())),
       "Give both an address in one subnet."});
}

void check_speed(const Link& link, Findings& findings) {
  const auto& [near, far] = link;
  const std::optional<Rate> slow = near.profile().speed;
  const std::optional<Rate> fast = far.profile().speed;
  if (!slow || !fast || *slow >= *fast || (near.profile().lossless & far.profile().lossless).empty()) return;
  findings.push_back(
      {"speed_mismatch",
       {near.name(), far.name()},
       fmt::format("{0} has a speed of {1}, and {2} of {3}. Pauses are timed in bits, and headroom is sized "
                   "for a port's own speed, so under congestion {0} may drop lossless frames.",
                   near.name(), in_words(*slow), far.name(), in_words(*fast)),
       "Give both the same speed."});
}

void check_credits(const Link& link, Findings& findings) {
  const auto& [near, far] = link;
  for (const Priority priority : near.profile().credited - far.profile().credited) {
    findings.push_back({"credit_mismatch",
                        {near.name(), far.name()},
                        fmt::format("Priority {} has credits at {} and not at {}, which will grant it none.", priority,
                                    near.name(), far.name()),
                        fmt::format("Set qos.priorities.{}.credits to the same at both ends.", priority)});
  }
}

void check_priorities(const Link& link, Findings& findings) {
  const auto& [near, far] = link;
  const PortProfile& sender = near.profile();
  const PortProfile& receiver = far.profile();
  // A tag carries the sender's priority, and a frame with none is in priority 0.
  const bool tagged = !near.config().trunk.empty();
  std::map<std::pair<Priority, Priority>, std::vector<unsigned>> dscps;
  if (sender.trust == Trust::pcp && receiver.trust == Trust::pcp && tagged) {
    for (const Priority priority : sender.lossless) dscps.try_emplace({priority, priority});
  }
  for (unsigned dscp = 0; sender.trust == Trust::dscp && dscp < dscp_count; ++dscp) {
    const Priority sent = sender.by_dscp[dscp];
    dscps[{sent, receiver.trust == Trust::dscp ? receiver.by_dscp[dscp] : tagged ? sent : 0}].push_back(dscp);
  }
  for (const auto& [priorities, values] : dscps) {
    const auto [sent, taken] = priorities;
    // Each disagreement is told once, from the end that means to lose nothing.
    if (!sender.lossless.has(sent) || (sent == taken && receiver.lossless.has(taken))) continue;
    if (sent == taken) {
      findings.push_back({"pfc_mismatch",
                          {near.name(), far.name()},
                          fmt::format("Priority {} has PFC at {} and not at {}, which will neither send nor obey its "
                                      "pauses. Under congestion both will drop it.",
                                      sent, near.name(), far.name()),
                          fmt::format("Set qos.priorities.{}.pfc to the same at both ends.", sent)});
    } else if (!receiver.lossless.has(taken) || near < far) {
      findings.push_back(
          {"dscp_mismatch",
           {near.name(), far.name()},
           fmt::format("DSCP {} is in priority {} at {}, and in {} at {}. A pause from one will not stop "
                       "it at the other, so under congestion it will be dropped.",
                       as_ranges(values), sent, near.name(), taken, far.name()),
           receiver.trust == Trust::pcp
               ? fmt::format("Set qos.trust to dscp at {}, since the link has no tags.", far.name())
               : fmt::format("List it under qos.priorities.{}.dscp at both ends.", sent)});
    }
  }
}

void check_headroom(std::span<const Member> members, std::span<const Link> links, Findings& findings) {
  for (const Member& member : members) {
    for (const End& end : ends_of(member)) {
      PortProfile as_linked = end.profile();
      if (const std::optional<End> far = far_end_of(end, links)) {
        as_linked.cable = std::max(as_linked.cable, far->profile().cable);
        as_linked.delay = (as_linked.delay + far->profile().delay) / 2;
      }
      const Bytes needed = link_headroom(as_linked);
      for (const Priority priority : as_linked.lossless) {
        const Bytes headroom = as_linked.priorities[priority].headroom;
        if (headroom >= needed) continue;
        findings.push_back(
            {"headroom",
             {end.name()},
             fmt::format("{} has {} of headroom in priority {}, and {} can arrive after it sends a pause. "
                         "The rest will be dropped as headroom_overrun.",
                         end.name(), in_words(headroom), priority, in_words(needed)),
             fmt::format("Set its qos.priorities.{}.headroom to {}, or remove that and give both ends the "
                         "same cable and delay.",
                         priority, needed.count)});
      }
    }
  }
}

/// At worst a whole queue has come through one port, whose share of an otherwise empty pool is alpha / (1 + alpha).
void check_marking(const Member& member, Findings& findings) {
  const QosPlan& qos = member.plan->layout.qos;
  for (const Priority priority : PrioritySet::all()) {
    std::optional<std::pair<Bytes, End>> pauses_at;
    std::optional<std::pair<Bytes, End>> marks_at;
    for (std::size_t id = 0; id < qos.ports.size(); ++id) {
      if (!qos.ports[id].lossless.has(priority)) continue;
      const End end{&member, static_cast<PortId>(id)};
      const PriorityProfile& profile = qos.ports[id].priorities[priority];
      const Bytes level = pause_level(profile, qos.shared);
      if (!pauses_at || level < pauses_at->first) pauses_at = {level, end};
      if (profile.ecn && (!marks_at || profile.ecn->min > marks_at->first)) marks_at = {profile.ecn->min, end};
    }
    if (!marks_at || marks_at->first < pauses_at->first) continue;
    findings.push_back(
        {"ecn_after_pfc",
         {pauses_at->second.name(), marks_at->second.name()},
         fmt::format(
             "{} pauses priority {} at {}, and {} marks only from {}. A sender will be paused before it is told "
             "to slow down, and the pauses will spread.",
             pauses_at->second.name(), priority, in_words(pauses_at->first), marks_at->second.name(),
             in_words(marks_at->first)),
         fmt::format("Lower qos.priorities.{}.ecn, its max too, to under {}; or raise xoff, alpha or qos.buffer.",
                     priority, in_words(pauses_at->first))});
  }
}

}  // namespace weft::lab::check
