// The address plan, and the headers of the frames that the generator sends.

#pragma once

#include <rte_arp.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>

namespace vhost_load {

struct Endpoint {
  rte_ether_addr mac;
  std::uint32_t ip;  // host byte order
};

constexpr Endpoint switch_vtep{{{0x02, 0, 0, 0, 0, 0x01}}, RTE_IPV4(192, 0, 2, 1)};
constexpr Endpoint remote_vtep{{{0x02, 0, 0, 0, 0, 0x02}}, RTE_IPV4(192, 0, 2, 2)};
constexpr Endpoint hosts_on_a{{{0x02, 0x0a, 0, 0, 0, 0}}, RTE_IPV4(198, 18, 0, 1)};
constexpr Endpoint hosts_on_b{{{0x02, 0x0b, 0, 0, 0, 0}}, RTE_IPV4(198, 18, 0, 2)};
constexpr rte_ether_addr router_on_a{{0x02, 0, 0, 0, 0, 0x03}};
constexpr std::uint32_t first_routed_host = RTE_IPV4(16, 0, 0, 1);
constexpr std::uint32_t addresses_per_route = 4096;
constexpr std::uint32_t vni = 100;
constexpr std::uint32_t vxlan_vni_valid = 0x0800'0000;
constexpr std::uint16_t discard_port = 9;
constexpr std::uint16_t roce_port = 4791;
constexpr std::uint32_t first_queue_pair = 0x100;
constexpr std::uint8_t ecn_mask = 0b11;
constexpr std::uint8_t ecn_ce = 0b11;

struct UdpHeaders {
  rte_ether_hdr ethernet;
  rte_ipv4_hdr ip;
  rte_udp_hdr udp;
};

struct TunnelHeaders {
  UdpHeaders outer;
  rte_vxlan_hdr vxlan;
};

/// RoCEv2's base transport header.
struct [[gnu::packed]] RoceHeader {
  std::uint8_t opcode;
  std::uint8_t flags;
  rte_be16_t partition;
  rte_be32_t queue_pair;  // in the low 24 bits, as is the PSN
  rte_be32_t psn;
};

struct ArpFrame {
  rte_ether_hdr ethernet;
  rte_arp_hdr arp;
};

static_assert(sizeof(TunnelHeaders) == 50 && sizeof(RoceHeader) == 12 && sizeof(ArpFrame) == 42);

inline void set_checksum(rte_ipv4_hdr& ip) {
  ip.hdr_checksum = 0;
  ip.hdr_checksum = rte_ipv4_cksum(&ip);
}

inline void set_tos(rte_ipv4_hdr& ip, std::uint8_t tos) {
  ip.type_of_service = tos;
  set_checksum(ip);
}

/// A flow's number is the last three bytes of both of its hosts' addresses.
inline void set_hosts(rte_ether_hdr& ethernet, std::uint32_t flow) {
  for (rte_ether_addr* mac : {&ethernet.dst_addr, &ethernet.src_addr}) {
    mac->addr_bytes[3] = flow >> 16;
    mac->addr_bytes[4] = flow >> 8;
    mac->addr_bytes[5] = flow;
  }
}

inline UdpHeaders udp_headers(const Endpoint& from, const Endpoint& to, std::uint16_t port, std::size_t frame_size,
                              std::uint8_t tos) {
  UdpHeaders headers{};
  headers.ethernet = {to.mac, from.mac, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
  headers.ip.version_ihl = RTE_IPV4_VHL_DEF;
  headers.ip.total_length = rte_cpu_to_be_16(frame_size - offsetof(UdpHeaders, ip));
  headers.ip.time_to_live = 64;
  headers.ip.next_proto_id = IPPROTO_UDP;
  headers.ip.src_addr = rte_cpu_to_be_32(from.ip);
  headers.ip.dst_addr = rte_cpu_to_be_32(to.ip);
  set_tos(headers.ip, tos);
  headers.udp.dst_port = rte_cpu_to_be_16(port);
  headers.udp.dgram_len = rte_cpu_to_be_16(frame_size - offsetof(UdpHeaders, udp));
  return headers;
}

inline TunnelHeaders tunnel_headers(const Endpoint& from, const Endpoint& to, std::size_t inner_size,
                                    std::uint8_t tos) {
  return {udp_headers(from, to, RTE_VXLAN_DEFAULT_PORT, sizeof(TunnelHeaders) + inner_size, tos),
          {RTE_BE32(vxlan_vni_valid), RTE_BE32(vni << 8)}};
}

inline bool is_tunnel(const UdpHeaders& headers) {
  return headers.ethernet.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
         headers.udp.dst_port == RTE_BE16(RTE_VXLAN_DEFAULT_PORT);
}

/// Compares the fields that a VTEP has no choice about. TOS, TTL, IP ID, DF and source port are its own.
inline bool same_tunnel(const TunnelHeaders& got, const TunnelHeaders& want) {
  const UdpHeaders& a = got.outer;
  const UdpHeaders& b = want.outer;
  return std::memcmp(&a.ethernet, &b.ethernet, sizeof a.ethernet) == 0 && a.ip.version_ihl == b.ip.version_ihl &&
         a.ip.total_length == b.ip.total_length && a.ip.next_proto_id == b.ip.next_proto_id &&
         a.ip.src_addr == b.ip.src_addr && a.ip.dst_addr == b.ip.dst_addr && rte_ipv4_cksum(&a.ip) == 0 &&
         a.udp.dst_port == b.udp.dst_port && a.udp.dgram_len == b.udp.dgram_len &&
         (a.udp.dgram_cksum == 0 || rte_ipv4_udptcp_cksum_verify(&a.ip, &a.udp) == 0) &&
         std::memcmp(&got.vxlan, &want.vxlan, sizeof got.vxlan) == 0;
}

}  // namespace vhost_load
