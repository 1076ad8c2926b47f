#pragma once

#include <cstdint>

#include "net/ip.hpp"

// All that a switch must know of Ultra Ethernet to trim it.
namespace weft::uet {

inline constexpr std::uint16_t udp_port = 4793;
/// How much of the IP payload a trimmed packet keeps: UDP, and the longest PDS header of a request.
inline constexpr std::size_t kept_by_trim = 24;

/// UET names these classes and leaves their values to the operator. The `uet` preset has the same ones.
namespace dscp {
inline constexpr unsigned trimmable = 8;
inline constexpr unsigned trimmable_resend = 10;
inline constexpr unsigned trimmed = 16;
inline constexpr unsigned trimmed_at_last_hop = 18;
inline constexpr unsigned control = 46;

constexpr bool is_trimmed(unsigned code) { return code == trimmed || code == trimmed_at_last_hop; }
}  // namespace dscp

/// The start of the PDS header in a UDP packet for UET, or null. The IP header need not be well formed.
inline const std::uint8_t* pds_in(IpView ip) {
  if (!ip || ip.protocol() != ip_protocol::udp || ip.is_fragment()) return nullptr;
  const auto* udp = header_in<UdpHeader>(ip.available(), ip.header_size());
  const std::size_t start = ip.header_size() + sizeof(UdpHeader);
  const bool matches = udp != nullptr && udp->destination_port == udp_port && ip.available().size() > start + 1;
  return matches ? &ip.available()[start] : nullptr;
}

}  // namespace weft::uet
