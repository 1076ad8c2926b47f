#pragma once

#include <deque>

#include "control/control_parts.hpp"

namespace weft {

/// Sends the IP packets that the switch itself makes, by the underlay's routes, ahead of all data.
class OwnPackets {
 public:
  explicit OwnPackets(const ControlParts& parts) : parts_{parts} {}

  /// `link` is where a link-local destination is. A packet that has no route is lost, which TCP repairs.
  void send(std::optional<InterfaceId> link, ByteView packet, Time now);
  /// Sends those whose neighbour has since answered.
  void advance(Time now);

 private:
  struct Waiting {
    Octets frame;
    Neighbor next_hop;
    Time expires;
  };

  bool try_to_send(Waiting& packet);

  ControlParts parts_;
  std::deque<Waiting> waiting_;
};

}  // namespace weft
