#pragma once

#include "control/control_parts.hpp"

// When the switch asks for its neighbours, and when it forgets them.
namespace weft {

class Protocols;

/// Runs the neighbour cache's timers, and resolves each neighbour that is due: from EVPN's MAC/IP table if that has the
/// address, and otherwise by ARP or ND. `protocols` is null on a switch with no BGP.
void advance_neighbors(const ControlParts& parts, Protocols* protocols, Time now);

/// Asks for the next hops that static routes and tunnels use on these ports, unless the cache has them.
void solicit_next_hops(const ControlParts& parts, std::span<const PortId> ports);

/// Forgets the neighbours on ports whose links went down, since what comes back may be another machine with the same IP
/// address. Call it before the FDB forgets those ports.
void forget_neighbors_on(const ControlParts& parts, const std::vector<bool>& ports);

/// Tells the neighbours of each interface whose MAC address differs from that in `before`. It sends them a request,
/// which gives its receiver the sender's MAC address (RFC 826, RFC 4861 §7.2.3).
void announce_new_macs(const ControlParts& parts, const Layout& before);

}  // namespace weft
