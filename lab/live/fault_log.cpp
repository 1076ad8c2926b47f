#include "lab/live/fault_log.hpp"

#include <fmt/core.h>

#include "lab/model/fault_text.hpp"
#include "lab/report/explain/fault_costs.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// A shorter run of frames with no gap may be chance, or a message too small for the speed to matter.
constexpr Bytes harmful_backlog = kilobytes(48);

/// A fault on a set of hosts becomes one for each.
std::multimap<LinkId, Fault> by_link(const std::vector<Fault>& faults) {
  std::multimap<LinkId, Fault> found;
  for (const Fault& fault : faults) {
    std::map<LinkId, std::vector<WireId>> links;
    for (const WireId wire : fault.wires) links[link_of(wire)].push_back(wire);
    for (auto& [link, wires] : links) found.emplace(link, Fault{fault.at, fault.until, std::move(wires), fault.effect});
  }
  return found;
}

bool is_same(const Fault& one, const Fault& other) {
  return one.at == other.at && one.wires == other.wires && setting_of(one.effect) == setting_of(other.effect);
}

bool acts_on(const Fault& fault, WireId wire) {
  return std::ranges::count(fault.wires, is_on_host(fault) ? reverse_of(wire) : wire) > 0;
}

std::optional<Rate> rate_limit_of(const Fault::Effect& effect) {
  if (const auto* link = std::get_if<LinkSpeed>(&effect)) return link->speed;
  if (const auto* host = std::get_if<SlowReceiver>(&effect)) return host->rate;
  return {};
}

/// The part of a frame's harm that an effect of this kind can have done.
Damage share_of_damage(const Fault::Effect& effect, const Damage& damage) {
  return {
      .lost = damage.lost && (std::holds_alternative<LinkLoss>(effect) || std::holds_alternative<ChosenDrop>(effect)),
      .duplicated = damage.duplicated && std::holds_alternative<LinkDuplication>(effect),
      .delayed = std::holds_alternative<LinkDelay>(effect) ? damage.delayed : Duration{},
      .held = std::holds_alternative<LinkReordering>(effect) ? damage.held : Duration{}};
}

}  // namespace

std::string target_of(const Fault& fault, const Topology& topology) {
  const WireId wire = fault.wires.front();
  return is_on_host(fault) ? topology.node_name(topology.wires()[wire].from) : topology.wire_name(wire);
}

std::string setting_from(WireId wire, const Fault& fault) {
  if (is_on_host(fault) || fault.wires.size() > 1) return setting_of(fault.effect);
  return setting_of(fault.effect) + (fault.wires.front() == wire ? " direction=forward" : " direction=reverse");
}

FaultLog::FaultLog(const Lab& lab, Fabric& fabric, const FlowLog& flows, const ContentionLog& contention)
    : lab_{lab}, fabric_{fabric}, flows_{flows}, contention_{contention}, addresses_{lab} {
  fabric.observers().listen_to_damage(
      [this](WireId wire, const Packet& packet, const Damage& damage) { note_frame(wire, packet, damage); });
}

void FaultLog::update(const std::vector<Fault>& in_force) {
  std::multimap<LinkId, Fault> fresh = by_link(in_force);
  for (auto entry = standing_.begin(); entry != standing_.end();) {
    Standing& standing = entry->second;
    const auto [first, last] = fresh.equal_range(entry->first);
    const auto same =
        std::find_if(first, last, [&](const auto& other) { return is_same(other.second, standing.fault); });
    if (same != last) {
      fresh.erase(same);
      ++entry;
      continue;
    }
    record_event(standing.fault, "ended");
    standing.fault.until = fabric_.now();
    if (standing.impact.is_met) ended_.push_back({standing.fault, standing.impact});
    if (ended_.size() > max_ended) ended_.pop_front();
    entry = standing_.erase(entry);
  }
  for (auto& [link, fault] : fresh) begin(std::move(fault));
}

void FaultLog::begin(Fault fault) {
  const WireId wire = fault.wires.front();
  record_event(fault, "began");
  Standing& standing = standing_.emplace(link_of(wire), Standing{})->second;
  standing.impact.wire = is_on_host(fault) ? reverse_of(wire) : wire;
  standing.fault = std::move(fault);
  if (!std::holds_alternative<LinkDown>(standing.fault.effect)) return;
  standing.sides.emplace(lab_.topology, wire);
  standing.earlier_drops = drops_while_down(wire);
  standing.impact.is_met = contention_.is_in_use(wire) || contention_.is_in_use(reverse_of(wire));
  look_at_dead_link(standing);
}

void FaultLog::note_frame(WireId wire, const Packet& packet, const Damage& damage) {
  // What switches say to their neighbours, such as LLDP, is no program's traffic.
  if (!addresses_.ends_of(packet).are_known()) return;
  const Time now = fabric_.now();
  for (auto [entry, end] = standing_.equal_range(link_of(wire)); entry != end; ++entry) {
    Standing& standing = entry->second;
    if (!acts_on(standing.fault, wire)) continue;
    const Damage own = share_of_damage(standing.fault.effect, damage);
    const FaultLedger::Counts one = FaultLedger::Counts::of(packet, own);
    Observations::Impact& impact = standing.impact;
    impact.crossed += one;
    standing.crossed.at(direction_of(wire)) += one;
    const auto weight = [&](WireId way) {
      const FaultLedger::Counts& counts = standing.crossed.at(direction_of(way));
      return std::pair{counts.lost > 0, counts.bytes};
    };
    if (weight(wire) > weight(impact.wire)) impact.wire = wire;
    impact.is_met |= own.lost || own.duplicated || own.delayed + own.held > Duration{};

    const std::optional<Rate> limit = rate_limit_of(standing.fault.effect);
    if (!limit || *limit >= lab_.topology.wires()[wire].speed) continue;
    Backlog& backlog = standing.backlogs.at(direction_of(wire));
    // A shaper carries fractions of a nanosecond from frame to frame.
    if (now > backlog.clears_at + Duration{2}) backlog.size = {};
    backlog = {std::max(now, backlog.clears_at) + one.bytes / *limit, backlog.size + one.bytes};
    impact.is_met |= backlog.size >= harmful_backlog;
  }
}

void FaultLog::look() {
  for (auto& [link, standing] : standing_) {
    const Fault::Effect& effect = standing.fault.effect;
    if (std::holds_alternative<LinkDown>(effect) && !standing.impact.crowded_others) look_at_dead_link(standing);
    if (std::holds_alternative<PauseStorm>(effect) && !standing.impact.is_met)
      standing.impact.is_met = holds_traffic_back(standing);
  }
}

void FaultLog::look_at_dead_link(Standing& standing) const {
  const Topology& topology = lab_.topology;
  Observations::Impact& impact = standing.impact;
  const Wire& dead = topology.wires()[impact.wire];
  const auto is_at_an_end = [&](NodeId node) { return node == dead.from || node == dead.to; };
  const auto is_plugged_in = [&](NicId nic) { return fabric_.links().is_up(topology.uplink_of(nic)); };
  impact.is_met |= drops_while_down(impact.wire) > standing.earlier_drops;
  std::map<WireId, std::size_t> sharers;
  for (const LiveFlow* flow : flows_.active()) {
    const bool has_use = standing.sides->separates(flow->from, flow->to);
    for (const PathStep& step : flow->path) {
      impact.is_met |= link_of(step.wire) == link_of(impact.wire);
      const Wire& ends = topology.wires()[step.wire];
      const bool is_beside = topology.joins_switches(step.wire) && (is_at_an_end(ends.from) || is_at_an_end(ends.to));
      if (has_use && is_beside && contention_.is_contended(step.wire) && ++sharers[step.wire] > 1)
        impact.is_met = impact.crowded_others = true;
    }
    const bool is_stranded = flow->path.back().wire != topology.downlink_of(flow->to);
    const bool may_be_the_cause =
        !topology.joins_switches(impact.wire) || (is_plugged_in(flow->from) && is_plugged_in(flow->to));
    impact.is_met |= has_use && is_stranded && may_be_the_cause;
  }
}

bool FaultLog::holds_traffic_back(const Standing& storm) const {
  const WireId wire = storm.impact.wire;
  const NicId nic = lab_.topology.nic_on(wire);
  for (const Priority priority : PrioritySet::all()) {
    const PriorityState state = fabric_.queue_state(wire, priority);
    const auto needs_it = [&](const LiveFlow* flow) {
      return flow->priority == priority && (flow->from == nic || flow->to == nic);
    };
    // Once the watchdog has tripped, frames are dropped and do not wait.
    if ((state.paused && state.queue > Bytes{}) || (state.stormed && std::ranges::any_of(flows_.active(), needs_it)))
      return true;
  }
  return false;
}

std::uint64_t FaultLog::drops_while_down(WireId wire) const {
  return fabric_.links().drops_on(wire)["link_down"] + fabric_.links().drops_on(reverse_of(wire))["link_down"];
}

void FaultLog::record_event(const Fault& fault, std::string_view verb) const {
  const Topology& topology = lab_.topology;
  const WireId wire = fault.wires.front();
  for (const WireId way : {wire, reverse_of(wire)}) {
    const Wire& ends = topology.wires()[way];
    if (topology.is_host(ends.from)) continue;
    EventLog& events = fabric_.nodes().switch_at(ends.from).event_log();
    events.record("fault", fmt::format("{} {} on {}", setting_from(wire, fault), verb, target_of(fault, topology)),
                  topology.port_name(way));
    events.stamp(fabric_.now());
  }
}

std::vector<FaultLog::Entry> FaultLog::in_force() const {
  std::vector<Entry> entries;
  entries.reserve(standing_.size());
  for (const auto& [link, standing] : standing_) entries.push_back({standing.fault, standing.impact});
  return entries;
}

std::vector<FaultLog::Entry> FaultLog::met() const {
  std::vector<Entry> entries{ended_.begin(), ended_.end()};
  std::ranges::copy_if(in_force(), std::back_inserter(entries), [](const Entry& entry) { return entry.impact.is_met; });
  return entries;
}

}  // namespace weft::lab
