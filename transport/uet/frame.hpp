#pragma once

#include <cstdint>
#include <optional>

#include "transport/uet/headers.hpp"

// Reads and writes UET packets over UDP.
namespace weft::uet {

enum class ParseStatus : std::uint8_t {
  valid,
  not_uet,
  bad_length,    // the lengths of IP, UDP and the headers disagree
  unknown_type,  // the type of the PDS header, the control packet or the SES header
};

struct Received {
  ParseStatus status = ParseStatus::not_uet;
  Pds pds;
  Ses ses;  // not set in a trimmed packet
  Entropy entropy = 0;
  TrafficClass traffic_class;
  std::uint16_t udp_length = 0;  // as the packet was sent, before any trim
  ByteSpan payload;              // may reach past the bytes at hand

  bool is_trimmed() const { return dscp::is_trimmed(traffic_class.dscp()); }
  bool is_marked() const { return traffic_class.ecn() == Ecn::ce; }
};

/// The size that congestion control counts a packet as.
constexpr Bytes nominal_size(std::size_t udp_length) { return {static_cast<std::int64_t>(udp_length) + 40}; }

/// No flag announces the CRC: a whole fabric has it, or does not.
enum class Trailer : std::uint8_t { none = 0, crc = crc_size };

/// Only the headers of `ip` need be in memory. The CRC is not checked.
Received parse(IpView ip, Trailer trailer);

struct PacketKind {
  bool is_whole_request = false;  // the packet is a request on a connection, and is not trimmed
  Opcode opcode = Opcode::no_op;  // set only for a whole request
};

/// A packet's kind, with no check of its other fields. Empty for a packet that is not UET.
std::optional<PacketKind> classify(IpView ip);

/// The Ethernet and IP addresses that go in front of the PDS header.
struct Envelope {
  MacAddress source_mac{};
  MacAddress destination_mac{};
  IpAddress source;
  IpAddress destination;
};

struct Outgoing {
  Pds pds;
  Ses ses{};
  Entropy entropy = 0;
  std::uint32_t payload_size = 0;

  std::size_t udp_length() const {
    return sizeof(UdpHeader) + size_of(pds.type) + size_of(pds.next) + payload_size + crc_size;
  }
  std::size_t payload_offset(Family family) const { return frame_size(family) - payload_size - crc_size; }
  /// The size of the untagged frame, before any padding.
  std::size_t frame_size(Family family) const { return ethernet_size + ip_header_size(family) + udp_length(); }
  /// Requests are trimmable and ECN-capable. The rest, and weft's greetings, go in the control class.
  TrafficClass traffic_class() const {
    const bool is_greeting = ses.opcode == Opcode::tunnel_hello || ses.opcode == Opcode::tunnel_welcome;
    const bool is_data = pds.is_request() || (pds.type == PdsType::uud && !is_greeting);
    if (!is_data) return {dscp::control << 2};
    // Nothing would resend a datagram, so trimming one gains nothing.
    const unsigned code = !pds.is_request() ? 0 : pds.resent ? dscp::trimmable_resend : dscp::trimmable;
    return TrafficClass::of(code, Ecn::ect0);
  }
};

/// Writes the payload_offset() bytes that begin a frame.
void write_headers(std::uint8_t* frame, const Envelope& envelope, const Outgoing& packet);

// These functions need a packet that is whole and in one piece.
bool crc_is_valid(IpView ip);
void seal(IpView ip);

}  // namespace weft::uet
