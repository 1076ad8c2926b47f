#pragma once

#include "control/evpn/instances.hpp"

namespace weft {
class Controller;
}

namespace weft::evpn {

/// Why a peer's best path to a key is not in the forwarding tables, or Refusal::none if it is. The switch must have
/// BGP.
Refusal refusal_of(const Controller& controller, const bgp::RouteKey& key, const bgp::Attributes& attributes);

}  // namespace weft::evpn
