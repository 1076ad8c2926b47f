#pragma once

#include <cstdint>

#include "net/ip.hpp"
#include "transport/roce/opcode.hpp"
#include "transport/roce/psn.hpp"

// RoCEv2's headers as they lie on the wire (InfiniBand volume 1, chapter 9, and annex A17).
namespace weft::roce {

/// A queue pair's number has 24 bits.
using QpNumber = std::uint32_t;

inline constexpr std::uint16_t udp_port = 4791;
inline constexpr unsigned usual_dscp = 26;
inline constexpr std::uint16_t default_partition = 0xffff;
inline constexpr unsigned full_member = 0x8000;  // the bit of a partition key that marks a full member
inline constexpr std::size_t icrc_size = 4;

/// Base transport header.
struct [[gnu::may_alias]] Bth {
  Opcode opcode;
  std::uint8_t flags;  // solicited event (1 bit), MigReq (1), pad count (2), version (4)
  Be16 partition;
  Be32 qp_word;   // FECN (1 bit), BECN (1), reserved (6), destination queue pair (24)
  Be32 psn_word;  // AckReq (1 bit), reserved (7), PSN (24)

  static constexpr std::uint8_t solicited = 0x80;
  static constexpr unsigned pad_shift = 4;
  static constexpr std::uint8_t version_mask = 0x0f;
  static constexpr std::uint32_t becn = 1U << 30;
  static constexpr std::uint32_t ack_request = 1U << 31;

  QpNumber dest_qp() const { return qp_word & 0xff'ffff; }
  Psn psn() const { return Psn{psn_word}; }
  bool asks_for_ack() const { return (psn_word & ack_request) != 0; }
  std::size_t pad() const { return flags >> pad_shift & 3; }
};

/// RDMA extended header. The length is the whole message's.
struct [[gnu::may_alias]] Reth {
  Be64 address;
  Be32 key;
  Be32 length;
};

struct [[gnu::may_alias]] AtomicEth {
  Be64 address;
  Be32 key;
  Be64 swap_or_add;
  Be64 compare;
};

/// Acknowledge extended header.
struct [[gnu::may_alias]] Aeth {
  Be32 word;  // syndrome (8 bits), message sequence number (24)

  static Aeth make(std::uint8_t syndrome, std::uint32_t msn) {
    return {std::uint32_t{syndrome} << 24 | (msn & 0xff'ffff)};
  }
  std::uint8_t syndrome() const { return static_cast<std::uint8_t>(word >> 24); }
  std::uint32_t msn() const { return word & 0xff'ffff; }
};

namespace syndrome {
inline constexpr std::uint8_t type_mask = 0xe0;
inline constexpr std::uint8_t ack = 0x1f;                 // with no credits reported
inline constexpr std::uint8_t receiver_not_ready = 0x20;  // plus the timer's code
inline constexpr std::uint8_t sequence_error = 0x60;
inline constexpr std::uint8_t invalid_request = 0x61;
inline constexpr std::uint8_t remote_access_error = 0x62;
inline constexpr std::uint8_t remote_operation_error = 0x63;
}  // namespace syndrome

/// Datagram extended header.
struct [[gnu::may_alias]] Deth {
  Be32 queue_key;
  Be32 qp_word;  // reserved (8 bits), source queue pair (24)

  QpNumber source_qp() const { return qp_word & 0xff'ffff; }
};

/// The BTH of an IP packet that is RoCEv2, or null. It checks only that the bytes are there.
inline Bth* bth_in(IpView ip) {
  if (!ip || ip.protocol() != ip_protocol::udp || ip.is_fragment()) return nullptr;
  Bth* bth = header_at<Bth>(ip.available(), ip.header_size() + sizeof(UdpHeader));
  if (bth == nullptr) return nullptr;
  return header<UdpHeader>(&ip.available()[ip.header_size()]).destination_port == udp_port ? bth : nullptr;
}

/// The UDP source port that Linux gives both directions of a connection that has no flow label.
constexpr std::uint16_t source_port_for(QpNumber one, QpNumber other) {
  std::uint64_t product = std::uint64_t{one} * other;
  product ^= product >> 20;
  product ^= product >> 40;
  const std::uint64_t label = product & 0xf'ffff;
  return static_cast<std::uint16_t>(0xc000 | ((label & 0x3fff) ^ (label >> 14)));
}

static_assert(source_port_for(0x19, 0x1a) == 0xc28a);

}  // namespace weft::roce
