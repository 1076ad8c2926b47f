#pragma once

#include <cstdint>
#include <optional>

#include "packet/kept_packet.hpp"
#include "pipeline/features/edge_uet/uet_report.hpp"
#include "pipeline/features/room.hpp"
#include "pipeline/frame.hpp"
#include "pipeline/messages.hpp"
#include "transport/uet/frame.hpp"

namespace weft::edge {

/// A VTEP's place in the tunnels' list of those that speak the edge transport.
using PeerId = std::uint16_t;

/// weft's use of a small request's buffer_offset.
struct Stamp {
  std::uint32_t incarnation =
      0;  // the receiver's; a later incarnation refuses the packet, not knowing what was delivered
  Duration base_rtt{};

  static Stamp from_bits(std::uint64_t bits) {
    return {static_cast<std::uint32_t>(bits >> 32), static_cast<std::uint32_t>(bits) * uet::service_time_unit};
  }
  std::uint64_t bits() const {
    return std::uint64_t{incarnation} << 32 | static_cast<std::uint32_t>(base_rtt / uet::service_time_unit);
  }
};

/// A connection's id says which shard has it, and whether it sends.
struct LaneId {
  ShardId shard = 0;
  bool sends = false;
  std::size_t number = 0;

  static constexpr std::size_t max_each_way(std::size_t shards) { return std::min<std::size_t>(8192, 0x7fff / shards); }
  static LaneId of(uet::PdcId id, std::size_t shards) {
    const std::size_t place = static_cast<std::uint16_t>(id - 1);
    return {static_cast<ShardId>(place / 2 % shards), place % 2 == 0, place / 2 / shards};
  }
  uet::PdcId on_wire(std::size_t shards) const {
    return static_cast<uet::PdcId>(1 + 2 * (number * shards + shard) + (sends ? 0 : 1));
  }
};

/// How long a peer may say nothing before the frames that wait for it are given up. No packet may live this long.
constexpr Duration patience_for(Duration base_rtt) {
  return std::max<Duration>(std::chrono::seconds{1}, 64 * base_rtt);
}

/// The underlay, as both halves of one shard's edge transport use it, and their account of frames.
class UetLink {
 public:
  /// All the arguments must outlive the link.
  UetLink(const Layout& switch_layout, ShardId id, const SharedTables& tables, TrafficManager& manager,
          PacketPool& packets, EventSink& events, FrameTotals& totals)
      : layout{switch_layout},
        shard{id},
        traffic{manager},
        pool{packets},
        tables_{tables},
        events_{events},
        totals_{totals},
        shards_{layout.qos.shards_with_ports()} {}

  const Overlay& overlay() const { return *layout.overlay; }
  Room room() const { return Room{layout.qos}; }
  std::size_t shards() const { return shards_; }
  const UetVtep& ends_of(PeerId peer) const { return tables_.tunnels->uet_vteps[peer]; }
  VtepId vtep_of(PeerId peer) const { return ends_of(peer).id; }
  const std::vector<TunnelPath>& paths_to(PeerId peer) const { return tables_.tunnels->paths[vtep_of(peer)]; }
  std::optional<PeerId> peer_at(const IpAddress& address) const;
  /// Whether peer_at() would give this peer. It takes no search.
  bool is_at(PeerId peer, const IpAddress& address) const {
    return ends_of(peer).address == address && tables_.tunnels->uet_peers[vtep_of(peer)].has_value();
  }

  /// How long the uplinks to a peer need to get back down to half the depth at which they begin to mark.
  Duration time_until_room(PeerId peer) const;
  /// Whether there is room already on uplinks that have no `speed`. Their devices may be far faster than the nominal
  /// speed, which time_until_room() goes by.
  bool has_drained_early(PeerId peer) const;

  /// Sends a packet that has only headers.
  void send(PeerId peer, const uet::Outgoing& headers, Time now);
  /// Sends a frame behind these headers.
  void send(PeerId peer, const uet::Outgoing& headers, KeptPacket& frame, Time now);

  // Each frame that the transport has taken ends in one of these two calls.
  void consume() { ++totals_.consumed; }
  void drop(const Packet& packet, PortId port, Drop reason) { traffic.drop(packet, port, reason); }

  const Layout& layout;
  const ShardId shard;
  TrafficManager& traffic;
  PacketPool& pool;
  TransportCounters counters;
  Drop reason_for_loss = Drop::uet_peer_lost;  // the drop for the frames that a lane holds when it ends

 private:
  const TunnelPath* choose_path(std::span<const TunnelPath> paths, uet::Entropy entropy);
  const TunnelPath* search_for_path(std::span<const TunnelPath> paths, uet::Entropy entropy);
  void launch(PeerId peer, const uet::Outgoing& headers, Time now, auto make_packet);

  const SharedTables& tables_;
  EventSink& events_;
  FrameTotals& totals_;
  std::size_t shards_;  // lanes' ids depend on it, so a change of it starts the transport again
};

/// Checks the CRC of an untagged UET packet that was not trimmed, in any number of pieces.
bool crc_is_valid(const Packet& packet, IpView ip);

}  // namespace weft::edge
