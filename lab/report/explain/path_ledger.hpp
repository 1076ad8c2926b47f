#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "lab/model/lab.hpp"
#include "lab/sim/records.hpp"

namespace weft::lab {

/// Which wires each flow takes, and so which queues a wire's frames go on to.
class PathLedger {
 public:
  struct Hop {
    WireId wire = 0;
    bool after_choice = false;  // ECMP chose this wire, or one before it
    Duration paused{};          // pause time while the flow was here; complete once the flow has left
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

  /// Records that a flow has started on a path. A live lab, which has no flows of its own, may give any id that is not
  /// in use.
  void enter(FlowId flow, const std::vector<PathStep>& steps);
  void leave(FlowId flow);
  /// Records a flow that has left already, with the time for which each of its wires paused it.
  void restore(FlowId flow, const std::vector<PathStep>& steps, const std::vector<Duration>& paused);
  /// Gives a flow a new path. The ledger remembers only a flow's last path.
  void move(FlowId flow, const std::vector<PathStep>& steps);
  /// Notes the path that a flow would have had with every link up.
  void compare_with_healthy(FlowId flow, const std::vector<PathStep>& steps);

  const std::vector<Hop>& path_of(FlowId flow) const { return paths_[flow]; }
  bool was_diverted(FlowId flow) const { return healthy_paths_.contains(flow); }
  const std::vector<Hop>& healthy_path_of(FlowId flow) const {
    return was_diverted(flow) ? healthy_paths_.at(flow) : paths_[flow];
  }
  std::vector<std::vector<FlowId>> flows_by_wire() const;
  bool crosses(FlowId flow, WireId wire) const;
  const Load& load_of(WireId wire) const { return loads_[wire]; }
  /// The wires that the running flows take straight after this one. Where flows are sprayed, that is any wire out of
  /// the next switch.
  std::vector<WireId> successors_of(WireId wire) const;

  /// The last wires of the flows that start on this wire.
  std::vector<WireId> ends_after(WireId wire) const;

 private:
  bool arrives(const std::vector<PathStep>& steps) const {
    return topology_.is_host(topology_.wires()[steps.back().wire].to);
  }

  const Topology& topology_;
  bool sprays_;
  PausedSoFar paused_so_far_;
  std::vector<std::vector<Hop>> paths_;
  std::map<FlowId, std::vector<Hop>> healthy_paths_;  // only for flows that a dead link diverted
  std::map<WireId, std::set<WireId>> ends_;           // flows' last wires, by their first wire
  std::vector<Load> loads_;
  std::map<std::pair<WireId, WireId>, std::uint32_t> turns_;  // how many flows take each pair of wires in a row
};

}  // namespace weft::lab
