#pragma once

#include "control/bgp/bytes.hpp"

// One route of an UPDATE's lists.
namespace weft::bgp {

/// Fills in the route's own part of `details`. Gives nothing for an EVPN route of an unknown type, which it skips
/// (RFC 7606 §5.4). Throws Malformed.
std::optional<RouteKey> read_route(Reader& list, Afi afi, Details& details);

void write_route(Octets& out, const RouteKey& key, const Details& details);

}  // namespace weft::bgp
