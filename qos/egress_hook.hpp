#pragma once

#include "packet/drop.hpp"
#include "packet/packet.hpp"
#include "qos/counters.hpp"

namespace weft {

/// How a port stands as a frame leaves one of its queues.
struct EgressState {
  Priority priority = 0;
  Bytes queue_depth;  // the bytes behind the frame
  Rate speed;
  const PortCounters& counters;
};

/// Sees each frame of a port as it leaves its queue, after any ECN mark. The pipeline's port features plug in here,
/// so the queues need know no protocol above IP.
class EgressHook {
 public:
  virtual ~EgressHook() = default;
  /// May change the frame, give a reason to drop it, or consume it by emptying `packet`. It must not call the port.
  virtual MaybeDrop on_egress(Packet& packet, const EgressState& state, Time now) = 0;
};

}  // namespace weft
