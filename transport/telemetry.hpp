#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/units.hpp"
#include "base/wire.hpp"

// Per-hop telemetry, weft's extension. A probe follows a flow's data, each switch port that it leaves by fills in a
// record, and the receiver sends it back.
namespace weft::telemetry {

/// With this many records a probe fits in 256 bytes, over IPv6 too.
inline constexpr std::size_t max_hops = 10;

/// One port, as the probe left it. The time and the bytes wrap.
struct [[gnu::may_alias]] Hop {
  Be16 port;  // a hash, which differs between ports except by chance
  Be16 queue_units;
  Be32 speed_units;
  Be32 nanoseconds;
  Be32 bytes_sent;  // on the wire, in all priorities

  static constexpr Bytes queue_unit{256};
  static constexpr Rate speed_unit{10'000};

  static Hop make(std::uint16_t port, Bytes queue, Rate speed, Time now, Bytes sent) {
    return {port, static_cast<std::uint16_t>(std::min<std::int64_t>(queue.count / queue_unit.count, 0xffff)),
            static_cast<std::uint32_t>(speed.bits_per_second / speed_unit.bits_per_second),
            static_cast<std::uint32_t>(now.time_since_epoch().count()), static_cast<std::uint32_t>(sent.count)};
  }

  Bytes queue() const { return std::int64_t{queue_units} * queue_unit; }
  Rate speed() const { return {std::int64_t{speed_units} * speed_unit.bits_per_second}; }
  Duration time_since(const Hop& earlier) const {
    return Duration{static_cast<std::int32_t>(nanoseconds - earlier.nanoseconds)};
  }
  Bytes sent_since(const Hop& earlier) const { return {std::uint32_t{bytes_sent - earlier.bytes_sent}}; }
};

/// A probe's payload is this header, and then room for some hops.
struct [[gnu::may_alias]] Header {
  Be32 hops_filled;
};

constexpr std::size_t payload_size(std::size_t hops) { return sizeof(Header) + hops * sizeof(Hop); }

/// The records that are filled in, in the order of the path.
inline std::span<const Hop> hops_in(ByteView payload) {
  const auto* header = header_in<Header>(payload);
  if (header == nullptr) return {};
  const std::size_t room = (payload.size() - sizeof(Header)) / sizeof(Hop);
  return {reinterpret_cast<const Hop*>(header + 1), std::min<std::size_t>(header->hops_filled, room)};
}

/// Adds a hop's record to a probe, unless the probe is full.
inline void append(ByteSpan payload, const Hop& hop) {
  const std::size_t filled = hops_in(payload).size();
  if (payload.size() < payload_size(filled + 1)) return;
  store(&payload[payload_size(filled)], hop);
  header<Header>(payload.data()).hops_filled = static_cast<std::uint32_t>(filled + 1);
}

}  // namespace weft::telemetry
