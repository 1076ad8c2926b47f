#pragma once

#include <optional>

#include "control/icmp.hpp"

// ARP (RFC 826) and neighbour discovery (RFC 4861), read into one form and written from it.
namespace weft {

struct Resolution {
  bool is_request = false;
  /// The address that the message says is at `mac`. A node that is still probing for its own address gives the
  /// unspecified one.
  IpAddress sender;
  std::optional<MacAddress> mac;
  /// What a request asks about, or whom an answer is for.
  IpAddress target;
  /// Whether `mac` may replace a different one that is known.
  bool overrides = true;
  std::optional<bool> from_router{};  // whether the sender is a router; only ICMPv6's advertisements say
};

/// Reads an untagged frame that passes announces_neighbor(). Gives nothing if it is malformed.
std::optional<Resolution> parse_resolution(ByteSpan frame);

Octets resolution_request(MacAddress own_mac, const IpAddress& own_address, const IpAddress& target);

/// The reply to a request. `asker` is the MAC address that the request came from.
Octets resolution_reply(MacAddress own_mac, const Resolution& request, MacAddress asker, bool is_router = true);

/// A unicast request that asks one host whether it still has an address. The asker needs no address on that link.
Octets resolution_probe(MacAddress own_mac, const IpAddress& target, MacAddress host_mac);

/// The router advertisement by which an unnumbered BGP peer finds this switch. It offers no default route.
Octets router_advertisement(MacAddress own_mac, const IpAddress& link_local);
/// The sender of an untagged frame that passes is_router_advertisement(), unless the frame is malformed.
std::optional<IpAddress> parse_router_advertisement(ByteSpan frame);

}  // namespace weft
