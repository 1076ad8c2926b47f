#include "tests/support/frames.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <ostream>
#include <stdexcept>

namespace weft::test {
namespace {

constexpr unsigned network_control = 48;

Octets byte(std::size_t value) { return Octets(1, static_cast<std::uint8_t>(value)); }

std::string hex(unsigned octet) {
  const char* digits = "0123456789abcdef";
  return {digits[octet >> 4 & 0xf], digits[octet & 0xf]};
}

Octets arp(const Link& link, unsigned operation, const Ip& addresses) {
  const Octets target = link.to == everyone ? Octets(6) : mac_octets(link.to);
  return padded(link.carrying(0x0806, be16(1) + be16(0x0800) + byte(6) + byte(4) + be16(operation) +
                                          mac_octets(link.from) + address_octets(addresses.from) + target +
                                          address_octets(addresses.to)));
}

}  // namespace

Octets Octets::slice(std::size_t offset, std::size_t count) const {
  if (offset > size()) throw std::out_of_range{"a slice starts past the end of a frame"};
  return {data() + offset, data() + offset + std::min(count, size() - offset)};
}

unsigned Octets::word_at(std::size_t offset) const { return at(offset) * 256U + at(offset + 1); }

void Octets::set_word(std::size_t offset, unsigned value) {
  at(offset) = static_cast<std::uint8_t>(value >> 8);
  at(offset + 1) = static_cast<std::uint8_t>(value);
}

Octets operator+(Octets front, const Octets& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

void PrintTo(const Octets& octets, std::ostream* out) {
  *out << octets.size() << " bytes:";
  for (std::size_t i = 0; i < std::min<std::size_t>(octets.size(), 128); ++i) {
    *out << (i % 2 == 0 ? " " : "") << hex(octets[i]);
  }
}

Octets be16(std::size_t value) { return {static_cast<std::uint8_t>(value >> 8), static_cast<std::uint8_t>(value)}; }
Octets be32(std::size_t value) { return be16(value >> 16) + be16(value); }

Octets mac_octets(const std::string& text) {
  Octets octets(6);
  for (std::size_t i = 0; i < 6; ++i) octets[i] = std::stoul(text.substr(3 * i, 2), nullptr, 16);
  return octets;
}

Octets address_octets(const std::string& text) {
  Octets octets(text.find(':') == std::string::npos ? 4 : 16);
  if (inet_pton(octets.size() == 4 ? AF_INET : AF_INET6, text.c_str(), octets.data()) != 1) {
    throw std::invalid_argument{text};
  }
  return octets;
}

Octets filler(std::size_t size) {
  Octets octets(size);
  for (std::size_t i = 0; i < size; ++i) octets[i] = static_cast<std::uint8_t>(i % 251 + 1);
  return octets;
}

unsigned internet_checksum(const Octets& covered) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < covered.size(); ++i) sum += i % 2 == 0 ? covered[i] * 256U : covered[i];
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return 0xffff - sum;
}

std::string station(unsigned number) {
  return "02:00:00:" + hex(number >> 16) + ":" + hex(number >> 8) + ":" + hex(number);
}

Octets pseudo_header(const Ip& ip, unsigned protocol, std::size_t length) {
  return address_octets(ip.from) + address_octets(ip.to) + be16(protocol) + be16(length);
}

Octets ip_packet(const Ip& ip, unsigned protocol, const Octets& payload) {
  const unsigned traffic_class = ip.dscp << 2 | ip.ecn;
  const Octets addresses = address_octets(ip.from) + address_octets(ip.to);
  if (ip.is_ipv6()) {
    return be32(6U << 28 | traffic_class << 20) + be16(payload.size()) + byte(protocol) + byte(ip.ttl) + addresses +
           payload;
  }
  Octets header = byte(0x45) + byte(traffic_class) + be16(20 + payload.size()) + be16(ip.id) + be16(ip.fragment) +
                  byte(ip.ttl) + byte(protocol) + be16(0) + addresses;
  header.set_word(10, internet_checksum(header));
  return header + payload;
}

Octets udp(const Ip& ip, unsigned from_port, unsigned to_port, const Octets& payload, UdpChecksum checksum) {
  Octets message = be16(from_port) + be16(to_port) + be16(8 + payload.size()) + be16(0) + payload;
  if (checksum == UdpChecksum::present) {
    const unsigned sum = internet_checksum(pseudo_header(ip, 17, message.size()) + message);
    message.set_word(6, sum == 0 ? 0xffff : sum);
  }
  return ip_packet(ip, 17, message);
}

Octets datagram(const Ip& ip, std::size_t size, unsigned from_port) {
  return udp(ip, from_port, 9, filler(size - ip.header_size() - 8));
}

Octets tcp(const Ip& ip, std::uint32_t sequence, unsigned flags, const Octets& payload) {
  const Octets timestamps = be32(0x0101'080a) + be32(111) + be32(222);
  Octets segment = be16(40'000) + be16(5001) + be32(sequence) + be32(77) + byte(0x80) + byte(flags) + be16(512) +
                   be32(0) + timestamps + payload;
  segment.set_word(16, internet_checksum(pseudo_header(ip, 6, segment.size()) + segment));
  return ip_packet(ip, 6, segment);
}

Octets icmp(const Ip& ip, const Icmp& message, const Octets& body) {
  Octets whole = byte(message.type) + byte(message.code) + be16(0) + be32(message.parameter) + body;
  whole.set_word(2, internet_checksum(ip.is_ipv6() ? pseudo_header(ip, 58, whole.size()) + whole : whole));
  return ip_packet(ip, ip.is_ipv6() ? 58 : 1, whole);
}

Octets echo_request(const Ip& ip, std::size_t body_size) {
  return icmp(ip, {ip.is_ipv6() ? 128U : 8U, 0, 0x1234'0001}, filler(body_size));
}

Octets echo_reply(const Ip& ip, std::size_t body_size) {
  return icmp(ip, {ip.is_ipv6() ? 129U : 0U, 0, 0x1234'0001}, filler(body_size));
}

Octets vxlan(const Ip& outer, unsigned vni, const Octets& inner, unsigned from_port, UdpChecksum checksum) {
  return udp(outer, from_port, 4789, be32(0x0800'0000) + be32(vni << 8) + inner, checksum);
}

Octets Link::carrying(unsigned type, const Octets& payload) const {
  return mac_octets(to) + mac_octets(from) + be16(type) + payload;
}

Octets Link::carrying(const Octets& ip_packet) const {
  return carrying(ip_packet.at(0) >> 4 == 6 ? 0x86dd : 0x0800, ip_packet);
}

Octets tagged(const Octets& frame, unsigned vlan, unsigned pcp) {
  return frame.slice(0, 12) + be16(0x8100) + be16(pcp << 13 | vlan) + frame.slice(12);
}

Octets padded(Octets frame) {
  if (frame.size() < 60) frame.resize(60);
  return frame;
}

Octets arp_request(const std::string& mac, const Ip& addresses) { return arp({mac, everyone}, 1, addresses); }
Octets arp_reply(const Link& link, const Ip& addresses) { return arp(link, 2, addresses); }

Octets solicitation(const std::string& mac, const Ip& addresses) {
  const Octets target = address_octets(addresses.to);
  const std::string group = "ff02::1:ff" + hex(target[13]) + ":" + hex(target[14]) + hex(target[15]);
  const Link link{mac, "33:33:ff:" + hex(target[13]) + ":" + hex(target[14]) + ":" + hex(target[15])};
  const Octets option = addresses.from == "::" ? Octets{} : be16(0x0101) + mac_octets(mac);
  return link.carrying(icmp({addresses.from, group, network_control, not_ect, 255}, {135}, target + option));
}

Octets advertisement(const Link& link, const Ip& addresses, unsigned flags) {
  return link.carrying(icmp({addresses.from, addresses.to, network_control, not_ect, 255}, {136, 0, flags << 24},
                            address_octets(addresses.from) + be16(0x0201) + mac_octets(link.from)));
}

Octets who_has(const std::string& mac, const Ip& addresses) {
  return addresses.is_ipv6() ? solicitation(mac, addresses) : arp_request(mac, addresses);
}

Octets is_at(const Link& link, const Ip& addresses) {
  constexpr unsigned router_solicited_override = 0xe0;
  return addresses.is_ipv6() ? advertisement(link, addresses, router_solicited_override) : arp_reply(link, addresses);
}

Octets pause_frame(const std::string& mac, unsigned priorities, unsigned quanta) {
  Octets body = be16(0x0101) + be16(priorities);
  for (unsigned priority = 0; priority < 8; ++priority) body = body + be16((priorities >> priority & 1) * quanta);
  return padded(Link{mac, "01:80:c2:00:00:01"}.carrying(0x8808, body));
}

unsigned traffic_class_of(const Octets& frame) {
  return frame.word_at(12) == 0x86dd ? frame.word_at(14) >> 4 & 0xff : frame.at(15);
}

}  // namespace weft::test
