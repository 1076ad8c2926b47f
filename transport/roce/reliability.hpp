#pragma once

#include <cstdint>

#include "base/units.hpp"
#include "transport/roce/headers.hpp"

namespace weft::roce {

/// A queue pair's settings. Many queue pairs may share them, and must not outlive them. A datagram queue pair uses only
/// the MTU and the partition.
struct Reliability {
  static constexpr std::uint8_t no_rnr_limit = 7;
  static constexpr std::uint8_t rnr_timer_mask = 0x1f;

  std::uint32_t mtu = 4096;        // the largest payload: 256, 512, 1024, 2048 or 4096
  Duration timeout{4096LL << 14};  // the ACK timeout; zero turns it off
  std::uint8_t retries = 7;
  std::uint8_t rnr_retries = no_rnr_limit;
  std::uint8_t rnr_timer = 12;        // the code for the wait that this side asks of its peer
  std::uint16_t ack_every = 16;       // packets between AckReq bits; a message's last always has one
  std::uint8_t reads_in_flight = 16;  // the most reads and atomics that this side may ask for at once
  std::uint8_t reads_served = 16;     // the most reads and atomics that the peer may ask for at once
  std::uint16_t partition = default_partition;
  Duration reorder_wait{};  // how long a gap may stay before it is taken for a loss. Zero keeps nothing out of order
  std::uint32_t max_early = 8192;  // the most out-of-order packets that are kept
  bool acknowledged = true;        // false for UC, which repeats nothing and has no reads or atomics

  /// An empty message still takes a packet.
  constexpr std::uint32_t packets_for(std::uint32_t length) const { return length == 0 ? 1 : (length - 1) / mtu + 1; }
};

/// The wait that an RNR timer's code stands for. The wait doubles every two codes, and code 0 comes after 31.
constexpr Duration rnr_wait(std::uint8_t code) {
  constexpr std::chrono::microseconds unit{10};
  if (code == 1) return unit;
  const unsigned step = code == 0 ? 32 : code;
  return unit * ((2 + step % 2) << (step / 2 - 1));
}

static_assert(rnr_wait(0) == Duration{655'360'000} && rnr_wait(3) == Duration{30'000} &&
              rnr_wait(12) == Duration{640'000} && rnr_wait(31) == Duration{491'520'000});

/// Two keys match when they name the same partition and at least one is a full member's.
constexpr bool partitions_match(std::uint16_t one, std::uint16_t other) {
  return ((one ^ other) & ~full_member) == 0 && (one & ~full_member) != 0 && ((one | other) & full_member) != 0;
}

}  // namespace weft::roce
