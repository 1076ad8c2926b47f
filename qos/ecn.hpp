#pragma once

#include "base/random.hpp"
#include "packet/packet.hpp"
#include "qos/counters.hpp"
#include "qos/profile.hpp"

namespace weft {

/// Marks a departing frame by the queue depth behind it, which tells the sender one queueing delay sooner than marking
/// arrivals would. Returns false for a frame that WRED drops instead.
inline bool apply_ecn(const Packet& packet, Priority priority, Bytes depth, const PortProfile& port, Random& random,
                      PortCounters& counters) {
  const std::optional<EcnCurve>& curve = port.priorities[priority].ecn;
  if (!curve || depth <= curve->min || !random.chance(curve->at(depth))) return true;
  const IpView ip = IpView::in_frame(packet.head());
  const Ecn ecn = ip ? ip.traffic_class().ecn() : Ecn::not_ect;
  // RFC 3168 §5 drops what it cannot mark, but a lossless queue stays lossless.
  if (ecn == Ecn::not_ect) return port.flow_controlled().has(priority);
  if (ecn != Ecn::ce) {
    ip.set_ecn(Ecn::ce);
    ++counters.priorities[priority].ecn_marked;
  }
  return true;
}

}  // namespace weft
