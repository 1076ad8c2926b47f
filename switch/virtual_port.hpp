#pragma once

#include <utility>

#include "pipeline/path_lookup.hpp"
#include "pipeline/shard.hpp"

namespace weft {

/// A read-only view of one port of a virtual switch, for a lab's observers. It holds until the plan changes.
class VirtualPort {
 public:
  VirtualPort(Shard& owner, PortId port) : owner_{owner}, port_{port} {}

  /// Where a frame that came in by this port would leave.
  std::optional<PathExit> probe(Packet& packet) const {
    return look_up_path(std::as_const(owner_).parts(), port_, packet);
  }

  PriorityState queue_state(Priority priority, Time now) const {
    PriorityCounters unused;
    return owner_.traffic().state_of(port_, priority, now, unused);
  }

  /// The total time that the port has waited for credits, in the lane that has waited longest.
  Duration time_starved(Time now) const { return owner_.traffic().port(port_).flow_control().time_starved(now); }

  /// Whether a feature, such as DCQCN at the edge, is holding frames that came in by this port.
  bool is_pacing() const {
    const PortFeatures* features = std::as_const(owner_).parts().features[port_].get();
    return features != nullptr && features->next_deadline() != never;
  }

 private:
  Shard& owner_;
  PortId port_;
};

}  // namespace weft
