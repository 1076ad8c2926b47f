// Builds and reads frames byte by byte. It uses none of weft's encoders or checksums, so it can check them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft::test {

struct Octets : std::vector<std::uint8_t> {
  using vector::vector;

  Octets slice(std::size_t offset, std::size_t count = SIZE_MAX) const;
  unsigned word_at(std::size_t offset) const;
  void set_word(std::size_t offset, unsigned value);
};

Octets operator+(Octets front, const Octets& back);
void PrintTo(const Octets& octets, std::ostream* out);

Octets be16(std::size_t value);
Octets be32(std::size_t value);
Octets mac_octets(const std::string& text);
Octets address_octets(const std::string& text);
/// Bytes that differ from place to place, so that a shift shows.
Octets filler(std::size_t size);
unsigned internet_checksum(const Octets& covered);

inline constexpr const char* everyone = "ff:ff:ff:ff:ff:ff";
/// 02:00:00:00:00:01 for 1, and so on.
std::string station(unsigned number);

inline constexpr unsigned not_ect = 0;
inline constexpr unsigned ect1 = 1;
inline constexpr unsigned ect0 = 2;
inline constexpr unsigned ce = 3;

/// An IPv4 or IPv6 header, as the addresses say.
struct Ip {
  std::string from;
  std::string to;
  unsigned dscp = 0;
  unsigned ecn = not_ect;
  unsigned ttl = 64;
  unsigned id = 0;
  unsigned fragment = 0x4000;

  bool is_ipv6() const { return from.find(':') != std::string::npos; }
  std::size_t header_size() const { return is_ipv6() ? 40 : 20; }
  Ip reversed() const { return {to, from}; }
  Ip one_hop_on() const { return {from, to, dscp, ecn, ttl - 1, id, fragment}; }
};

struct Icmp {
  unsigned type = 0;
  unsigned code = 0;
  unsigned parameter = 0;
};

enum class UdpChecksum : std::uint8_t { present, zero };

// IP packets, with correct lengths and checksums.
Octets pseudo_header(const Ip& ip, unsigned protocol, std::size_t length);
Octets ip_packet(const Ip& ip, unsigned protocol, const Octets& payload);
Octets udp(const Ip& ip, unsigned from_port, unsigned to_port, const Octets& payload,
           UdpChecksum checksum = UdpChecksum::present);
/// UDP that makes the whole packet `size` bytes long.
Octets datagram(const Ip& ip, std::size_t size = 100, unsigned from_port = 1000);
inline constexpr unsigned tcp_ack = 0x10;
Octets tcp(const Ip& ip, std::uint32_t sequence, unsigned flags, const Octets& payload);
Octets icmp(const Ip& ip, const Icmp& message, const Octets& body);
Octets echo_request(const Ip& ip, std::size_t body_size = 56);
Octets echo_reply(const Ip& ip, std::size_t body_size = 56);
Octets vxlan(const Ip& outer, unsigned vni, const Octets& inner, unsigned from_port = 50'000,
             UdpChecksum checksum = UdpChecksum::present);

/// Wraps packets in Ethernet headers.
struct Link {
  std::string from;
  std::string to;

  Octets carrying(unsigned type, const Octets& payload) const;
  Octets carrying(const Octets& ip_packet) const;
  Link reversed() const { return {to, from}; }
};

Octets tagged(const Octets& frame, unsigned vlan, unsigned pcp = 0);
Octets padded(Octets frame);

// Whole frames, padded.
Octets arp_request(const std::string& mac, const Ip& addresses);
Octets arp_reply(const Link& link, const Ip& addresses);
Octets solicitation(const std::string& mac, const Ip& addresses);
Octets advertisement(const Link& link, const Ip& addresses, unsigned flags);
/// ARP or neighbour discovery, as the addresses say. `addresses.to` is the address that is asked for.
Octets who_has(const std::string& mac, const Ip& addresses);
/// The answer as a router gives it. `addresses.from` is the address that was asked for.
Octets is_at(const Link& link, const Ip& addresses);
/// Bit n of `priorities` is priority n.
Octets pause_frame(const std::string& mac, unsigned priorities, unsigned quanta);
inline constexpr unsigned priority_3 = 1 << 3;
inline constexpr unsigned longest_pause = 0xffff;

/// The TOS byte or traffic class of an untagged IP frame.
unsigned traffic_class_of(const Octets& frame);

}  // namespace weft::test
