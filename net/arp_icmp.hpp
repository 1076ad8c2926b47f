#pragma once

#include <cstdint>

#include "net/ip.hpp"

// The messages that a router exchanges with its neighbours.
namespace weft {

/// ARP for IPv4 over Ethernet (RFC 826).
struct [[gnu::may_alias]] ArpMessage {
  Be16 hardware_type;
  Be16 protocol_type;
  std::uint8_t hardware_size;
  std::uint8_t protocol_size;
  Be16 operation;
  MacAddress sender_mac;
  Ipv4Octets sender;
  MacAddress target_mac;
  Ipv4Octets target;

  static constexpr std::uint16_t ethernet = 1;
  static constexpr std::uint16_t request = 1;
  static constexpr std::uint16_t reply = 2;
};

/// The start of every ICMP and ICMPv6 message.
struct [[gnu::may_alias]] IcmpHeader {
  std::uint8_t type;
  std::uint8_t code;
  Be16 checksum;
  Be32 parameter;
};

namespace icmp {  // RFC 792
inline constexpr std::uint8_t echo_reply = 0;
inline constexpr std::uint8_t unreachable = 3;
inline constexpr std::uint8_t echo_request = 8;
inline constexpr std::uint8_t time_exceeded = 11;
}  // namespace icmp

namespace icmpv6 {  // RFC 4443 and 4861
inline constexpr std::uint8_t unreachable = 1;
inline constexpr std::uint8_t too_big = 2;
inline constexpr std::uint8_t time_exceeded = 3;
inline constexpr std::uint8_t parameter_problem = 4;
inline constexpr std::uint8_t echo_request = 128;
inline constexpr std::uint8_t echo_reply = 129;
inline constexpr std::uint8_t router_advertisement = 134;
inline constexpr std::uint8_t neighbor_solicitation = 135;
inline constexpr std::uint8_t neighbor_advertisement = 136;
}  // namespace icmpv6

/// A neighbour solicitation or advertisement, before its options (RFC 4861 §4.3 and §4.4).
struct [[gnu::may_alias]] NeighborMessage {
  IcmpHeader icmp;
  Ipv6Octets target;

  static constexpr std::uint8_t hop_limit = 255;
  static constexpr std::uint32_t router_flag = 1U << 31;
  static constexpr std::uint32_t solicited_flag = 1U << 30;
  static constexpr std::uint32_t override_flag = 1U << 29;
};

struct [[gnu::may_alias]] LinkLayerOption {
  std::uint8_t type;
  std::uint8_t length;  // in units of 8 bytes
  MacAddress mac;

  static constexpr std::uint8_t source = 1;
  static constexpr std::uint8_t target = 2;
};

constexpr std::uint8_t icmp_protocol(Family family) {
  return family == Family::ipv4 ? ip_protocol::icmp : ip_protocol::icmpv6;
}

/// The type of the ICMPv6 message in an untagged frame, or 0.
inline std::uint8_t icmpv6_type_in(ByteSpan frame) {
  const IpView ip = IpView::in_untagged(frame);
  if (!ip || ip.is_ipv4() || ip.protocol() != ip_protocol::icmpv6) return 0;
  const auto* message = header_in<IcmpHeader>(ip.available(), sizeof(Ipv6Header));
  return message != nullptr ? message->type : 0;
}

/// Whether an untagged frame is ARP, or a neighbour solicitation or advertisement.
inline bool is_address_resolution(ByteSpan frame) {
  if (header<EthernetHeader>(frame.data()).type == ether_type::arp) return true;
  const std::uint8_t type = icmpv6_type_in(frame);
  return type == icmpv6::neighbor_solicitation || type == icmpv6::neighbor_advertisement;
}

inline bool is_router_advertisement(ByteSpan frame) { return icmpv6_type_in(frame) == icmpv6::router_advertisement; }

/// Whether an untagged frame is address resolution or a router advertisement, and so tells which MAC address its
/// sender's IP address has.
inline bool announces_neighbor(ByteSpan frame) {
  if (header<EthernetHeader>(frame.data()).type == ether_type::arp) return true;
  const std::uint8_t type = icmpv6_type_in(frame);
  return type >= icmpv6::router_advertisement && type <= icmpv6::neighbor_advertisement;
}

}  // namespace weft
