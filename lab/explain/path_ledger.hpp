#pragma once

#include <functional>
#include <map>
#include <vector>

#include "lab/lab.hpp"
#include "lab/sim/records.hpp"

namespace weft::lab {

/// Which wires each flow takes, and so which queues a wire's frames go on to.
class PathLedger {
 public:
  struct Hop {
    WireId wire = 0;
    bool after_choice = false;  // ECMP chose this wire, or one before it
    Duration paused{};          // while the flow was on it; complete once the flow has left
  };

  struct Load {
    std::uint32_t now = 0;
    std::uint32_t peak = 0;
    std::uint32_t ever = 0;
  };

  /// How long a wire has been paused so far, in the priority that this flow uses.
  using PausedSoFar = std::function<Duration(WireId, FlowId)>;

  PathLedger(const Lab& lab, PausedSoFar paused_so_far)
      : topology_{lab.topology},
        sprays_{lab.sprays()},
        paused_so_far_{std::move(paused_so_far)},
        paths_(lab.flows.size()),
        loads_(lab.topology.wire_count()) {}

  void enter(FlowId flow, const std::vector<PathStep>& steps);
  void leave(FlowId flow);
  /// A flow that has moved is remembered by its last path.
  void move(FlowId flow, const std::vector<PathStep>& steps);

  const std::vector<Hop>& path_of(FlowId flow) const { return paths_[flow]; }
  bool crosses(FlowId flow, WireId wire) const;
  const Load& load_of(WireId wire) const { return loads_[wire]; }
  /// The wires that the running flows take straight after this one. Where flows are sprayed, that is any.
  std::vector<WireId> successors_of(WireId wire) const;

  /// The wires into hosts of the flows that start on this one.
  std::vector<WireId> ends_after(WireId wire) const;

 private:
  const Topology& topology_;
  bool sprays_;
  PausedSoFar paused_so_far_;
  std::vector<std::vector<Hop>> paths_;
  std::vector<Load> loads_;
  std::map<std::pair<WireId, WireId>, std::uint32_t> turns_;  // how many flows take each
};

}  // namespace weft::lab
