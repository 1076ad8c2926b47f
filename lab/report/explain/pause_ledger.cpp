#include "lab/report/explain/pause_ledger.hpp"

#include <algorithm>
#include <set>

#include "lab/report/explain/evidence.hpp"
#include "lab/sim/fabric.hpp"

namespace weft::lab {

PauseLedger::PauseLedger(const Lab& lab, const PathLedger& paths)
    : lab_{lab}, paths_{paths}, on_edge_transport_{nics_on_edge_transport(lab)} {}

void PauseLedger::on_pause_frame(WireId wire, const PfcFrame& frame, const Fabric& fabric) {
  const Time now = fabric.now();
  const Wire& ends = lab_.topology.wires()[wire];
  for (const Priority priority : frame.enabled) {
    Pause& pause = pauses_[{wire, priority}];
    if (pause.until < now) {
      pause.earlier = pause.total(now);
      pause.since = now;
    }
    pause.until =
        now + (lab_.obeys_pause(wire, priority) ? pause_time(frame.quanta[priority], ends.speed) : Duration{});
    if (frame.quanta[priority] == 0) continue;

    pause.cause = blame(wire, priority, fabric);
    ++pause.by_root[pause.cause.root];
    Root& root = roots_[pause.cause.root];
    ++root.pauses;
    if (lab_.topology.is_host(ends.to)) ++root.sent_by_host;
    std::uint32_t& hops = root.reach.try_emplace(wire, pause.cause.hops).first->second;
    hops = std::min(hops, pause.cause.hops);
  }
}

PauseLedger::Cause PauseLedger::blame(WireId wire, Priority priority, const Fabric& fabric) const {
  const Wire& ends = lab_.topology.wires()[wire];
  if (lab_.topology.is_host(ends.to)) return {wire, 0};

  // The edge transport brings a far port's congestion straight back to the host.
  const bool tunnelled = lab_.topology.is_host(ends.from) && on_edge_transport_[lab_.topology.nic_on(wire)];
  std::vector<WireId> fed = tunnelled ? paths_.ends_after(wire) : paths_.successors_of(wire);
  // Only acknowledgements use this wire, and their paths are not kept.
  if (fed.empty()) fed = lab_.topology.nodes()[ends.to].wires;
  WireId deepest = fed.front();
  Bytes depth;
  for (const WireId candidate : fed) {
    const Bytes queue = fabric.queue_state(candidate, priority).queue;
    if (queue <= depth) continue;
    deepest = candidate;
    depth = queue;
  }

  // A backlog that takes longer to send than the wire has been free was built while it was paused.
  const auto onward = pauses_.find({deepest, priority});
  if (onward != pauses_.end() && fabric.now() - onward->second.until < depth / lab_.topology.wires()[deepest].speed) {
    return {onward->second.cause.root, onward->second.cause.hops + 1};
  }
  if (lab_.topology.is_host(ends.from) && fabric.nodes().is_paced(wire)) return {wire, 0};
  // With almost no queue at the far port, the cause is that the edge transport's window is full.
  if (tunnelled && depth < kilobytes(50)) return {wire, 0};
  return {deepest, 1};
}

/// A pause that has been renewed, with frames behind it, is more than ordinary congestion.
bool PauseLedger::is_stuck(const Key& key, const Fabric& fabric) const {
  const auto found = pauses_.find(key);
  if (found == pauses_.end() || found->second.until <= fabric.now() || !lab_.topology.joins_switches(key.first))
    return false;
  const Wire& wire = lab_.topology.wires()[key.first];
  if (fabric.now() - found->second.since < pause_time(PfcFrame::xoff_quanta, wire.speed) + 2 * wire.delay) return false;
  const PriorityState state = fabric.queue_state(key.first, key.second);
  return state.paused && state.queue > Bytes{};
}

void PauseLedger::find_deadlocks(const Fabric& fabric) {
  for (Deadlock& known : deadlocks_) {
    known.standing =
        std::ranges::all_of(known.cycle, [&](WireId wire) { return is_stuck({wire, known.priority}, fabric); });
    if (known.standing) known.last_seen = fabric.now();
  }
  std::set<Key> visited;
  for (const auto& [start, pause] : pauses_) {
    if (!is_stuck(start, fabric) || !visited.insert(start).second) continue;
    const Priority priority = start.second;
    std::vector<WireId> trail{start.first};
    std::vector<std::vector<WireId>> untried{paths_.successors_of(start.first)};
    while (!trail.empty()) {
      if (untried.back().empty()) {
        trail.pop_back();
        untried.pop_back();
        continue;
      }
      const WireId next = untried.back().back();
      untried.back().pop_back();
      if (const auto met = std::ranges::find(trail, next); met != trail.end()) {
        note_deadlock({met, trail.end()}, priority, fabric);
      } else if (is_stuck({next, priority}, fabric) && visited.insert({next, priority}).second) {
        trail.push_back(next);
        untried.push_back(paths_.successors_of(next));
      }
    }
  }
}

void PauseLedger::note_deadlock(std::vector<WireId> cycle, Priority priority, const Fabric& fabric) {
  // Cycles that share a wire are one deadlock.
  for (const Deadlock& known : deadlocks_) {
    if (known.standing && known.priority == priority &&
        std::ranges::find_first_of(known.cycle, cycle) != known.cycle.end())
      return;
  }
  std::ranges::rotate(cycle, std::ranges::min_element(cycle));
  Deadlock& found = deadlocks_.emplace_back(Deadlock{std::move(cycle), priority, Time{}, fabric.now(), {}, true});
  for (const WireId wire : found.cycle) {
    found.formed = std::max(found.formed, pauses_.at({wire, priority}).since);
    found.trapped += fabric.queue_state(wire, priority).queue;
  }
}

void PauseLedger::keep_latest_deadlocks(std::size_t count) {
  while (deadlocks_.size() > count) {
    const auto ended = std::ranges::find(deadlocks_, false, &Deadlock::standing);
    if (ended == deadlocks_.end()) return;
    deadlocks_.erase(ended);
  }
}

Duration PauseLedger::time_paused(WireId wire, Priority priority, Time now) const {
  const auto found = pauses_.find({wire, priority});
  return found == pauses_.end() ? Duration{} : found->second.total(now);
}

PauseLedger::WireTotals PauseLedger::totals_of(WireId wire, Time now) const {
  WireTotals totals;
  for (auto entry = pauses_.lower_bound({wire, 0}); entry != pauses_.end() && entry->first.first == wire; ++entry) {
    totals.paused = std::max(totals.paused, entry->second.total(now));
    for (const auto& [root, count] : entry->second.by_root) totals.pauses += count;
  }
  return totals;
}

std::optional<WireId> PauseLedger::main_root_of(WireId wire, Priority priority) const {
  const auto found = pauses_.find({wire, priority});
  if (found == pauses_.end() || found->second.by_root.empty()) return {};
  return std::ranges::max_element(found->second.by_root, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace weft::lab
