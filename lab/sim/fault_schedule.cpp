#include "lab/sim/fault_schedule.hpp"

#include <algorithm>

namespace weft::lab {
FaultSchedule::FaultSchedule(const Lab& lab) : lab_{lab} {
  for (const Fault& fault : lab.faults) add(fault);
}

void FaultSchedule::add(const Fault& fault) {
  const std::uint64_t place = mix(fault.wires.front(), by_wire_[fault.wires.front()].size());
  Entry& entry = entries_.emplace_back(fault, mix(hash_text("fault", lab_.seed), place));
  for (const WireId wire : fault.wires) by_wire_[wire].push_back(&entry.impairment);
  changes_.emplace(fault.at, &entry.fault);
  if (fault.until != never) changes_.emplace(fault.until, &entry.fault);
}

void FaultSchedule::impose(const Fault& fault, Fabric& fabric) {
  // A link that is down must not come up in between.
  if (!std::holds_alternative<LinkDown>(fault.effect)) take_off(fault.wires, fault.effect.index(), fabric);
  apply(fabric);
  add(fault);
  make_due_changes(fabric);
}

void FaultSchedule::lift(const std::vector<WireId>& wires, Fabric& fabric) { take_off(wires, {}, fabric); }

void FaultSchedule::take_off(const std::vector<WireId>& wires, std::optional<std::size_t> kind, Fabric& fabric) {
  apply(fabric);
  for (Entry& entry : entries_) {
    if (entry.fault.at > fabric.now() || kind.value_or(entry.fault.effect.index()) != entry.fault.effect.index())
      continue;
    for (const WireId wire : wires) {
      std::erase(entry.fault.wires, wire);
      std::erase(by_wire_[wire], &entry.impairment);
    }
  }
  for (const WireId wire : wires) refresh(wire, fabric);
  std::erase_if(changes_, [](const auto& change) { return change.second->wires.empty(); });
  entries_.remove_if([](const Entry& entry) { return entry.fault.wires.empty(); });
}

bool FaultSchedule::may_unblock_flows() const {
  return std::ranges::any_of(changes_, [](const auto& change) {
    return change.first == change.second->until || std::holds_alternative<LinkDown>(change.second->effect);
  });
}

std::vector<Fault> FaultSchedule::active_faults(Time now) const {
  std::vector<Fault> faults;
  for (const Entry& entry : entries_) {
    if (entry.fault.is_active_at(now)) faults.push_back(entry.fault);
  }
  return faults;
}

bool FaultSchedule::apply(Fabric& fabric) {
  const bool links_changed = make_due_changes(fabric);
  if (links_changed) fabric.routing().on_links_settled();
  return links_changed;
}

bool FaultSchedule::make_due_changes(Fabric& fabric) {
  bool links_changed = false;
  for (; next_change() <= fabric.now(); changes_.erase(changes_.begin())) {
    const Fault& fault = *changes_.begin()->second;
    for (const WireId wire : fault.wires) refresh(wire, fabric);
    links_changed |= std::holds_alternative<LinkDown>(fault.effect);
  }
  return links_changed;
}

void FaultSchedule::refresh(WireId wire, Fabric& fabric) {
  std::vector<Impairment*> active = by_wire_[wire];
  std::erase_if(active, [&](const Impairment* impairment) { return !impairment->fault().is_active_at(fabric.now()); });

  bool up = true;
  Rate speed = lab_.topology.wires()[wire].speed;
  std::optional<Rate> receive_rate;
  PrioritySet storm;
  for (const Impairment* impairment : active) {
    const Fault::Effect& effect = impairment->fault().effect;
    up = up && !std::holds_alternative<LinkDown>(effect);
    if (const auto* slow = std::get_if<LinkSpeed>(&effect)) speed = std::min(speed, slow->speed);
    if (const auto* slow = std::get_if<SlowReceiver>(&effect))
      receive_rate = std::min(receive_rate.value_or(slow->rate), slow->rate);
    if (const auto* given = std::get_if<PauseStorm>(&effect)) {
      storm = storm | given->priorities;
      if (given->priorities.empty()) storm.add(lab_.priority_of(lab_.topology.nic_on(wire)));
    }
  }
  fabric.set_speed(wire, speed);
  fabric.links().set_impairments(wire, std::move(active));
  fabric.set_link(wire, up);
  if (!lab_.topology.is_host(lab_.topology.wires()[wire].from)) return;
  fabric.nodes().nic_port(lab_.topology.nic_on(wire)).set_faults(receive_rate, storm);
  fabric.engine().wake(wire);
}

}  // namespace weft::lab
