#pragma once

#include <cstdint>

#include "base/hash.hpp"
#include "net/ip.hpp"

namespace weft {

/// Hashes an IP packet's addresses, protocol and ports. Fragments leave the ports out, since only the first has them.
inline std::uint64_t flow_hash(IpView ip, std::uint64_t seed) {
  const std::uint8_t protocol = ip.protocol();
  const std::size_t ports_at = ip.header_size();
  const bool has_ports = (protocol == ip_protocol::udp || protocol == ip_protocol::tcp) && !ip.is_fragment() &&
                         ports_at + sizeof(std::uint32_t) <= ip.available().size();
  const std::uint64_t ports = has_ports ? load<std::uint32_t>(&ip.available()[ports_at]) : 0;
  const std::uint64_t addresses =
      ip.is_ipv4() ? load<std::uint64_t>(ip.ipv4().source.data()) : ip.destination().hash(ip.source().hash());
  return mix(addresses, seed ^ (ports << 8 | protocol));
}

/// Hashes an untagged frame: its MAC addresses, and its IP flow if it has one.
inline std::uint64_t flow_hash(ByteSpan frame, IpView ip) {
  const std::uint64_t macs = mix(load<std::uint64_t>(frame.data()), load<std::uint32_t>(&frame[8]));
  return ip ? flow_hash(ip, macs) : macs;
}

/// The hash that chooses among ECMP paths. After one multiply, evenly spaced addresses are still evenly spaced, and
/// with some seeds all of a ring's flows would take one path. A second multiply makes them collide only as often as
/// chance has it.
inline std::uint64_t path_hash(IpView ip, std::uint64_t seed) { return mix(flow_hash(ip, seed), seed); }

}  // namespace weft
