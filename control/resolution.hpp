#pragma once

#include <optional>

#include "control/icmp.hpp"

// ARP (RFC 826) and neighbour discovery (RFC 4861), read into one form and written from it.
namespace weft {

struct Resolution {
  bool is_request = false;
  /// Who says that it has `mac`. A node that is still probing for its own address gives the unspecified one.
  IpAddress sender;
  std::optional<MacAddress> mac;
  /// What a request asks about, or whom an answer is for.
  IpAddress target;
  /// Whether `mac` may replace a different one that is known.
  bool overrides = true;
  std::optional<bool> from_router{};  // only ICMPv6's advertisements say
};

/// For an untagged frame that announces_neighbor(). Gives nothing when it is malformed.
std::optional<Resolution> parse_resolution(ByteSpan frame);

Octets resolution_request(MacAddress own_mac, const IpAddress& own_address, const IpAddress& target);

/// `asker` is the MAC address that the request came from.
Octets resolution_answer(MacAddress own_mac, const Resolution& request, MacAddress asker, bool is_router = true);

/// Asks one station whether it still has an address. It needs no address of the asker's on that link.
Octets resolution_probe(MacAddress own_mac, const IpAddress& target, MacAddress station);

/// For a peer to find this switch by. It offers no default route.
Octets router_advertisement(MacAddress own_mac, const IpAddress& link_local);
/// For an untagged frame that is_router_advertisement(): its sender, unless it is malformed.
std::optional<IpAddress> parse_router_advertisement(ByteSpan frame);

}  // namespace weft
