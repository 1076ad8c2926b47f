#pragma once

#include <cstdint>

#include "transport/roce/headers.hpp"

// Reads and writes whole RoCEv2 frames.
namespace weft::roce {

/// A packet's transport headers. The opcode's traits say which of the extended ones mean anything.
struct Headers {
  Opcode opcode = Opcode::send_only;
  bool solicited = false;
  bool ack_request = false;
  bool becn = false;  // the BTH's backward notification bit: set in a CNP, and in an ACK that echoes an ECN mark
  std::uint16_t partition = default_partition;
  QpNumber dest_qp = 0;
  Psn psn{};
  Deth deth{};
  Reth reth{};
  AtomicEth atomic{};
  Aeth aeth{};
  std::uint64_t original = 0;   // what an atomic found
  std::uint32_t immediate = 0;  // the immediate data, or the key to invalidate

  const Traits& traits() const { return traits_of(opcode); }
};

enum class ParseStatus : std::uint8_t {
  valid,
  not_roce,
  bad_length,       // the lengths of IP, UDP, the headers and the padding disagree
  unknown_version,  // after this status or the next, the headers have the BTH's fields
  unknown_opcode,
};

struct Received {
  ParseStatus status = ParseStatus::not_roce;
  Headers headers;
  IpView ip;
  std::uint16_t source_port = 0;
  std::uint32_t payload_size = 0;
  const std::uint8_t* payload = nullptr;  // null when only the headers are at hand
};

/// `at_hand` is how many bytes from the IP header on may be read. When that is less than all of `ip`, it must cover
/// the headers. The ICRC is not checked.
Received parse(IpView ip, std::size_t at_hand);
inline Received parse(IpView ip) { return parse(ip, ip.available().size()); }

/// The fields of the Ethernet, IP and UDP headers that go in front of the BTH.
struct Path {
  MacAddress source_mac{};
  MacAddress destination_mac{};
  IpAddress source;
  IpAddress destination;
  std::uint16_t source_port = 0;
  TrafficClass traffic_class{};
  std::uint8_t hop_limit = default_hop_limit;
};

/// The most that an untagged frame has in front of its payload: an atomic request over IPv6.
inline constexpr std::size_t longest_headers =
    ethernet_size + sizeof(Ipv6Header) + sizeof(UdpHeader) + sizeof(Bth) + sizeof(AtomicEth);

constexpr std::size_t padded(std::size_t payload_size) { return (payload_size + 3) & ~std::size_t{3}; }

constexpr std::size_t payload_offset(Family family, Opcode opcode) {
  return ethernet_size + ip_header_size(family) + sizeof(UdpHeader) + sizeof(Bth) + traits_of(opcode).extended_size;
}

/// The size of an untagged frame, with the padding that Ethernet needs below 60 bytes.
constexpr std::size_t frame_size(Family family, Opcode opcode, std::size_t payload_size) {
  const std::size_t size = payload_offset(family, opcode) + padded(payload_size) + icrc_size;
  return size < min_frame_size ? min_frame_size : size;
}

/// Writes the payload_offset() bytes that begin a frame.
void write_headers(std::uint8_t* frame, const Path& path, const Headers& headers, std::size_t payload_size);

/// Finishes a whole frame whose headers and payload are in place: adds the padding and the ICRC.
void seal(ByteSpan frame);

inline Headers cnp_for(QpNumber sender, std::uint16_t partition = default_partition) {
  return {.opcode = Opcode::cnp, .becn = true, .partition = partition, .dest_qp = sender};
}

}  // namespace weft::roce
