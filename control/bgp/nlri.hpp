#pragma once

#include "control/bgp/route.hpp"
#include "net/byte_fields.hpp"

// NLRI: the encoding of one route in an UPDATE's lists.
namespace weft::bgp {

/// Fills in the route's own part of `details`. Gives nothing for an EVPN route of an unknown type, which it skips
/// (RFC 7606 §5.4). Throws Malformed.
std::optional<RouteKey> read_route(ByteReader& list, Afi afi, NlriFields& details);

void write_route(Octets& out, const RouteKey& key, const NlriFields& details);

}  // namespace weft::bgp
