#include "lab/live/fault_log.hpp"

#include <fmt/core.h>

#include "lab/model/fault_text.hpp"
#include "lab/report/explain/fault_costs.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// A shorter run of frames with no gap may be chance, or a message too small for the speed to matter.
constexpr Bytes harmful_busy_period = kilobytes(48);

/// Splits a fault on a set of hosts or links into one fault for each link.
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

void FaultLog::update(const std::vector<Fault>& active_faults) {
  std::multimap<LinkId, Fault> fresh = by_link(active_faults);
  for (auto entry = active_.begin(); entry != active_.end();) {
    ActiveFault& active = entry->second;
    const auto [first, last] = fresh.equal_range(entry->first);
    const auto same = std::find_if(first, last, [&](const auto& other) { return is_same(other.second, active.fault); });
    if (same != last) {
      fresh.erase(same);
      ++entry;
      continue;
    }
    record_event(active.fault, "ended");
    active.fault.until = fabric_.now();
    if (active.impact.is_met) ended_.push_back({active.fault, active.impact});
    if (ended_.size() > max_ended) ended_.pop_front();
    entry = active_.erase(entry);
  }
  for (auto& [link, fault] : fresh) begin(std::move(fault));
}

void FaultLog::begin(Fault fault) {
  const WireId wire = fault.wires.front();
  record_event(fault, "began");
  ActiveFault& active = active_.emplace(link_of(wire), ActiveFault{})->second;
  active.impact.wire = is_on_host(fault) ? reverse_of(wire) : wire;
  active.fault = std::move(fault);
  if (!std::holds_alternative<LinkDown>(active.fault.effect)) return;
  active.sides.emplace(lab_.topology, wire);
  active.earlier_drops = drops_while_down(wire);
  active.impact.is_met = contention_.is_in_use(wire) || contention_.is_in_use(reverse_of(wire));
  poll_dead_link(active);
}

void FaultLog::note_frame(WireId wire, const Packet& packet, const Damage& damage) {
  // What switches say to their neighbours, such as LLDP, is no program's traffic.
  if (!addresses_.ends_of(packet).are_known()) return;
  const Time now = fabric_.now();
  for (auto [entry, end] = active_.equal_range(link_of(wire)); entry != end; ++entry) {
    ActiveFault& active = entry->second;
    if (!acts_on(active.fault, wire)) continue;
    const Damage own = share_of_damage(active.fault.effect, damage);
    const FaultLedger::Counts one = FaultLedger::Counts::of(packet, own);
    Observations::Impact& impact = active.impact;
    impact.crossed += one;
    active.crossed.at(direction_of(wire)) += one;
    const auto weight = [&](WireId way) {
      const FaultLedger::Counts& counts = active.crossed.at(direction_of(way));
      return std::pair{counts.lost > 0, counts.bytes};
    };
    if (weight(wire) > weight(impact.wire)) impact.wire = wire;
    impact.is_met |= own.lost || own.duplicated || own.delayed + own.held > Duration{};

    const std::optional<Rate> limit = rate_limit_of(active.fault.effect);
    if (!limit || *limit >= lab_.topology.wires()[wire].speed) continue;
    BusyPeriod& period = active.busy_periods.at(direction_of(wire));
    // A shaper carries fractions of a nanosecond from frame to frame.
    if (now > period.clears_at + Duration{2}) period.size = {};
    period = {std::max(now, period.clears_at) + one.bytes / *limit, period.size + one.bytes};
    impact.is_met |= period.size >= harmful_busy_period;
  }
}

void FaultLog::poll() {
  for (auto& [link, active] : active_) {
    const Fault::Effect& effect = active.fault.effect;
    if (std::holds_alternative<LinkDown>(effect) && !active.impact.crowded_others) poll_dead_link(active);
    if (std::holds_alternative<PauseStorm>(effect) && !active.impact.is_met)
      active.impact.is_met = holds_traffic_back(active);
  }
}

void FaultLog::poll_dead_link(ActiveFault& active) const {
  const Topology& topology = lab_.topology;
  Observations::Impact& impact = active.impact;
  const Wire& dead = topology.wires()[impact.wire];
  const auto is_at_an_end = [&](NodeId node) { return node == dead.from || node == dead.to; };
  const auto is_plugged_in = [&](NicId nic) { return fabric_.links().is_up(topology.uplink_of(nic)); };
  impact.is_met |= drops_while_down(impact.wire) > active.earlier_drops;
  std::map<WireId, std::size_t> sharers;
  for (const LiveFlow* flow : flows_.active()) {
    const bool has_use = active.sides->separates(flow->from, flow->to);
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

bool FaultLog::holds_traffic_back(const ActiveFault& storm) const {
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

std::vector<FaultLog::Entry> FaultLog::active_faults() const {
  std::vector<Entry> entries;
  entries.reserve(active_.size());
  for (const auto& [link, active] : active_) entries.push_back({active.fault, active.impact});
  return entries;
}

std::vector<FaultLog::Entry> FaultLog::met() const {
  std::vector<Entry> entries{ended_.begin(), ended_.end()};
  std::ranges::copy_if(active_faults(), std::back_inserter(entries),
                       [](const Entry& entry) { return entry.impact.is_met; });
  return entries;
}

}  // namespace weft::lab
