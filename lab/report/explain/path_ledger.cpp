#include "lab/report/explain/path_ledger.hpp"

#include <algorithm>

namespace weft::lab {

namespace {

std::vector<PathLedger::Hop> hops_of(const std::vector<PathStep>& steps) {
  std::vector<PathLedger::Hop> path;
  path.reserve(steps.size());
  for (const PathStep& step : steps)
    path.push_back({step.wire, step.chosen || (!path.empty() && path.back().after_choice)});
  return path;
}

}  // namespace

void PathLedger::enter(FlowId flow, const std::vector<PathStep>& steps) {
  if (flow >= paths_.size()) paths_.resize(flow + 1);
  paths_[flow] = hops_of(steps);
  if (arrives(steps)) ends_[steps.front().wire].insert(steps.back().wire);
  const Hop* previous = nullptr;
  for (Hop& hop : paths_[flow]) {
    if (previous != nullptr) ++turns_[{previous->wire, hop.wire}];
    previous = &hop;
    hop.paused = -paused_so_far_(hop.wire, flow);
    Load& load = loads_[hop.wire];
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

void PathLedger::restore(FlowId flow, const std::vector<PathStep>& steps, const std::vector<Duration>& paused) {
  paths_[flow] = hops_of(steps);
  for (std::size_t hop = 0; hop < steps.size(); ++hop) paths_[flow][hop].paused = paused[hop];
}

void PathLedger::move(FlowId flow, const std::vector<PathStep>& steps) {
  if (std::ranges::equal(paths_[flow], steps, {}, &Hop::wire, &PathStep::wire)) return;
  leave(flow);
  for (const PathStep& step : steps) loads_[step.wire].ever -= crosses(flow, step.wire) ? 1 : 0;
  enter(flow, steps);
}

void PathLedger::compare_with_healthy(FlowId flow, const std::vector<PathStep>& steps) {
  if (arrives(steps) && !std::ranges::equal(paths_[flow], steps, {}, &Hop::wire, &PathStep::wire))
    healthy_paths_[flow] = hops_of(steps);
}

std::vector<std::vector<FlowId>> PathLedger::flows_by_wire() const {
  std::vector<std::vector<FlowId>> flows(loads_.size());
  for (FlowId flow = 0; flow < paths_.size(); ++flow) {
    for (const Hop& hop : paths_[flow]) flows[hop.wire].push_back(flow);
  }
  return flows;
}

bool PathLedger::crosses(FlowId flow, WireId wire) const {
  return std::ranges::count(paths_[flow], wire, &Hop::wire) > 0;
}

std::vector<WireId> PathLedger::ends_after(WireId wire) const {
  const auto found = ends_.find(wire);
  return found == ends_.end() ? std::vector<WireId>{} : std::vector<WireId>{found->second.begin(), found->second.end()};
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
