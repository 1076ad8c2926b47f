#include "lab/explain/path_ledger.hpp"

#include <algorithm>

namespace weft::lab {

void PathLedger::enter(FlowId flow, const std::vector<PathStep>& steps) {
  std::vector<Hop>& path = paths_[flow];
  path.clear();
  path.reserve(steps.size());
  for (const PathStep& step : steps) {
    if (!path.empty()) ++turns_[{path.back().wire, step.wire}];
    path.push_back(
        {step.wire, step.chosen || (!path.empty() && path.back().after_choice), -paused_so_far_(step.wire, flow)});
    Load& load = loads_[step.wire];
    load.peak = std::max(load.peak, ++load.now);
    ++load.ever;
  }
}

void PathLedger::leave(FlowId flow) {
  const Hop* previous = nullptr;
  for (Hop& hop : paths_[flow]) {
    if (previous != nullptr && --turns_[{previous->wire, hop.wire}] == 0) turns_.erase({previous->wire, hop.wire});
    hop.paused += paused_so_far_(hop.wire, flow);
    --loads_[hop.wire].now;
    previous = &hop;
  }
}

void PathLedger::move(FlowId flow, const std::vector<PathStep>& steps) {
  if (std::ranges::equal(paths_[flow], steps, {}, &Hop::wire, &PathStep::wire)) return;
  leave(flow);
  for (const PathStep& step : steps) loads_[step.wire].ever -= crosses(flow, step.wire) ? 1 : 0;
  enter(flow, steps);
}

bool PathLedger::crosses(FlowId flow, WireId wire) const {
  return std::ranges::count(paths_[flow], wire, &Hop::wire) > 0;
}

std::vector<WireId> PathLedger::ends_after(WireId wire) const {
  std::vector<WireId> ends;
  for (const std::vector<Hop>& path : paths_) {
    const bool arrives = !path.empty() && topology_.is_host(topology_.wires()[path.back().wire].to);
    if (arrives && path.front().wire == wire) ends.push_back(path.back().wire);
  }
  return ends;
}

std::vector<WireId> PathLedger::successors_of(WireId wire) const {
  std::vector<WireId> successors;
  if (const NodeId node = topology_.wires()[wire].to; sprays_ && !topology_.is_host(node)) {
    std::ranges::remove_copy(topology_.nodes()[node].wires, std::back_inserter(successors), reverse_of(wire));
    return successors;
  }
  for (auto turn = turns_.lower_bound({wire, 0}); turn != turns_.end() && turn->first.first == wire; ++turn) {
    successors.push_back(turn->first.second);
  }
  return successors;
}

}  // namespace weft::lab
