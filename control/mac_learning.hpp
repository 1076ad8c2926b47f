#pragma once

#include "control/control_parts.hpp"

// The control plane's side of MAC learning. A shard learns an address for itself at once, and reports it here.
namespace weft {

class Protocols;
class TablePublisher;

/// Enters an address that a shard has seen into the FDB, or has the shards forget it. `protocols` is null on a switch
/// with no BGP.
void learn_mac(const ControlParts& parts, Protocols* protocols, TablePublisher& publisher, const MacSeen& seen,
               Time now);

/// Records the FDB's recent MAC moves in the event log.
void log_mac_moves(const ControlParts& parts);

}  // namespace weft
