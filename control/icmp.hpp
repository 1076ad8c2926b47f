#pragma once

#include <optional>
#include <vector>

#include "net/arp_icmp.hpp"
#include "pipeline/messages.hpp"

// The ICMP and ICMPv6 that a router speaks. Replies go back to the MAC address that the packet came from.
namespace weft {

/// A whole frame around one message, with its checksums.
Octets icmp_frame(MacAddress to, MacAddress from, IpEnvelope envelope, const IcmpHeader& icmp, ByteView body);

/// Whether a well-formed packet carries its own family's ICMP, whole.
bool carries_icmp(IpView ip);
/// Whether a packet's ICMP message is long enough and has the right checksum. The packet must pass carries_icmp().
bool icmp_is_valid(IpView ip);

/// The answer to a valid message, if it is an echo request from a host.
std::optional<Octets> echo_reply(ByteSpan request);

/// The start of the packet that a valid message is an error about, if it is an error.
IpView quoted_in(IpView ip);

/// What a router on the way says of a packet that was too big for it.
struct TooBig {
  IpView packet;  // as much of the packet as the router quoted
  std::size_t mtu = 0;
};
/// What a valid message says, if it is a too-big error.
std::optional<TooBig> too_big_in(IpView ip);

/// The ICMP error or TCP reset that a dropped frame earns, unless RFC 1812 §4.3.2.7 or RFC 4443 §2.4 forbids one.
std::optional<Octets> error_for(const Punt& dropped, const IpAddress& reporter);

}  // namespace weft
