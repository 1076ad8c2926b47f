#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/units.hpp"
#include "net/ip.hpp"
#include "net/priority.hpp"

// The QoS values in effect, with every default worked out.
namespace weft {

using ShardId = std::uint8_t;
inline constexpr std::size_t max_shards = 64;

constexpr std::uint64_t shard_bit(ShardId shard) { return std::uint64_t{1} << shard; }

/// The buffer is handed out in whole cells.
inline constexpr Bytes cell_size{128};

constexpr Bytes in_cells(Bytes size) { return ((size.count + cell_size.count - 1) / cell_size.count) * cell_size; }
constexpr Bytes charge_for(std::size_t frame_size) { return in_cells(Bytes{static_cast<std::int64_t>(frame_size)}); }

struct EcnCurve {
  Bytes min;
  Bytes max;
  Probability probability;  // the chance of a mark at `max`

  constexpr Probability at(Bytes depth) const {
    if (depth <= min) return {0};
    if (depth > max) return {1};
    return {probability.value * static_cast<double>((depth - min).count) / static_cast<double>((max - min).count)};
  }
};

static_assert(EcnCurve{{100}, {300}, {0.5}}.at(Bytes{200}) == Probability{0.25});

struct PriorityProfile {
  bool strict = false;
  unsigned weight = 1;
  std::optional<EcnCurve> ecn;
  std::optional<Bytes> trim;  // the depth past which UET packets are cut to their headers
  double alpha = 1;           // the dynamic threshold, as a multiple of the shared pool's free bytes
  Bytes reserved;
  Bytes headroom;
  std::optional<Bytes> xoff;  // fixed levels, in place of the dynamic threshold
  std::optional<Bytes> xon;
};

struct WatchdogTimes {
  Duration detect;
  Duration restore;
};

enum class Trust : std::uint8_t { dscp, pcp };

struct PortProfile {
  ShardId shard = 0;       // the owner: it runs the port's flow control, and reads its first receive queue
  bool is_sliced = false;  // every shard queues and sends its own frames; otherwise they are handed to the owner
  std::uint64_t other_readers = 0;  // a mask of the shards that read its other receive queues, in order
  MacAddress mac{};
  std::size_t mtu = 0;
  std::optional<Rate> speed;       // none: as fast as the device takes frames
  Rate nominal_speed;              // what thresholds are worked out from
  std::optional<Rate> link_speed;  // a NIC's, which `speed` may be below
  Length cable;
  Duration delay{};
  Probability loss;
  std::optional<std::vector<IpPrefix>> subnets;  // a routed port's subnets

  Trust trust = Trust::dscp;
  std::array<Priority, dscp_count> by_dscp{};
  PrioritySet lossless;  // the priorities that PFC protects
  PrioritySet credited;  // the virtual lanes, which are lossless by credits instead
  PerPriority<PriorityProfile> priorities;
  std::optional<WatchdogTimes> watchdog;
  PerPriority<Bytes> credits{};  // the room that each lane offers its neighbour
  bool telemetry = false;        // whether the port fills in telemetry probes
  bool vacant = false;           // the port was removed; the entry keeps other ports' numbers

  /// The priorities whose queues drop nothing.
  PrioritySet flow_controlled() const { return lossless | credited; }

  /// A frame that lacks the trusted field falls back on its PCP, which is 0 when it had no tag.
  Priority classify(IpView ip, Priority pcp) const {
    return trust == Trust::dscp && ip ? by_dscp[ip.traffic_class().dscp()] : pcp;
  }

  /// The queues that the watchdog must watch. A device that takes nothing, such as a guest that has hung, holds a queue
  /// as surely as a pause does.
  PrioritySet stuck(PrioritySet backlogged, PrioritySet stopped, bool device_full) const {
    return backlogged & flow_controlled() & (device_full ? PrioritySet::all() : stopped);
  }

  /// The speed that a pause's quanta count in, and that frames may arrive at.
  Rate line_speed() const { return link_speed.value_or(nominal_speed); }

  Bytes largest_charge() const { return charge_for(frame_size_for(mtu)); }

  std::size_t rx_queues() const { return 1 + static_cast<std::size_t>(std::popcount(other_readers)); }
  bool is_read_by(ShardId reader) const { return reader == shard || (other_readers & shard_bit(reader)) != 0; }
  ShardId reader_of(std::size_t queue) const {
    std::uint64_t rest = other_readers;
    for (; queue > 1; --queue) rest &= rest - 1;
    return queue == 0 ? shard : static_cast<ShardId>(std::countr_zero(rest));
  }
};

/// How far a driver may stray from exact time. All zero on the virtual clock.
struct TimingSlack {
  Duration idle_credit{};  // line time that an idle port may save up, since frames are polled in bursts
  Duration catch_up{};     // line time that a late worker may make up
  Duration reaction{};     // how long a neighbour may take to act on a pause
};

enum class Balance : std::uint8_t { ecmp, flowlet, adaptive };

struct QosPlan {
  std::vector<PortProfile> ports;
  Bytes buffer;
  Bytes shared;                      // what is left of the buffer after every reserve and headroom
  Bytes tunnel_space;                // the edge transport's part of the buffer; `shared` leaves it out
  std::size_t max_own_frames = 256;  // how many of the switch's own frames may wait on one port
  std::size_t shards = 1;
  Balance balance = Balance::ecmp;
  TimingSlack slack;
  std::uint64_t seed = 0;
  std::size_t room_for_ports = 0;  // per-port vectors reserve this much, so that their entries never move
  bool operated = false;           // people watch the switch as it runs, under weft run or weft up
  Bytes burst_threshold;           // the depth past which a queue is worth an event

  /// Whether workers drive the switch by the CPU's clock. A live lab's switches are on the virtual one.
  bool is_live() const { return slack.reaction > Duration{}; }
  std::size_t shards_with_ports() const { return std::clamp<std::size_t>(ports.size(), 1, shards); }
};

}  // namespace weft
