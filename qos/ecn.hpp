#pragma once

#include "base/random.hpp"
#include "packet/packet.hpp"
#include "qos/profile.hpp"

namespace weft {

/// Whether a frame that leaves with `depth` behind it has met congestion. Marking departures tells the sender one
/// queueing delay sooner than marking arrivals would.
inline bool is_congested(const EcnCurve& curve, Bytes depth, Random& random) {
  if (depth <= curve.min) return false;
  if (depth <= curve.max) return random.chance(curve.at(depth));
  random.skip();
  return true;
}

/// Marks a frame CE, if it is ECN-capable. Returns the field as it was, which is Not-ECT in a frame that is not IP.
inline Ecn mark_congestion(const Packet& packet) {
  const auto mark = [](IpView ip) {
    const Ecn ecn = ip.traffic_class().ecn();
    if (ecn != Ecn::not_ect && ecn != Ecn::ce) ip.mark_ce();
    return ecn;
  };
  if (const IpView ip = IpView::in_untagged(packet.head()); ip && ip.is_ipv4()) [[likely]]
    return mark(ip);
  const IpView ip = IpView::in_frame(packet.head());
  return ip ? mark(ip) : Ecn::not_ect;
}

}  // namespace weft
