#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "packet/packet.hpp"
#include "pipeline/features/edge_dcqcn/flow_report.hpp"
#include "pipeline/features/edge_uet/uet_report.hpp"
#include "pipeline/tables.hpp"
#include "qos/traffic_manager.hpp"

// What a shard and the control side say to each other.
namespace weft {

/// A source address that is new, has moved, or is still in use.
struct MacSeen {
  MacKey key;
  Location location;
  IpAddress vtep;  // the VTEP's address, when the location is an unknown VTEP
};

/// Frames are waiting for this neighbour's MAC address.
struct NeighborNeeded {
  Neighbor neighbor;
};

/// An untagged frame in one piece, for the switch itself or as the evidence for an ICMP error.
struct Punt {
  enum class Cause : std::uint8_t {
    addressed,
    ttl_expired,
    no_route,
    no_neighbor,
    too_big,
    too_big_for_tunnel,
    not_served,  // it is for a port or a protocol that the switch does not have
    snooped,     // a copy of a host's ARP or ND, for EVPN to learn from
    suppressed,  // such a copy, of a request that has been kept from the VTEPs
    lldp,
  };

  Packet packet;
  Cause cause = Cause::addressed;
  PortId port = 0;
  VlanId vlan = no_vlan;
  std::uint16_t mtu = 0;  // the MTU that the packet was too big for
  Location source{};
};

using Event = std::variant<MacSeen, NeighborNeeded, Punt>;

class EventSink {
 public:
  virtual ~EventSink() = default;
  /// May refuse an event: they recur, so none is worth holding up frames for.
  virtual bool post(Event event) = 0;
  /// Whether the control side has fallen so far behind that the room left must be rationed.
  virtual bool is_crowded() const { return false; }
};

struct SetMac {
  MacKey key;
  MacEntry entry;
};

struct ForgetMac {
  MacKey key;
};

struct LinkChange {
  PortId port = 0;
  bool up = false;
};

/// An untagged frame that the switch made, to go out of a port as it is, or into a VLAN.
struct Inject {
  Packet packet;
  PortId port = 0;
  VlanId vlan = no_vlan;
  Priority priority = 0;
  bool only_to_vteps = false;    // the frame is flooded to VTEPs, and to no port
  std::optional<VtepId> vtep{};  // the frame goes to this VTEP, whatever its destination
};

/// A frame that the control side has dropped, for a shard to count and to show. The packet may be empty.
struct Discard {
  Packet packet;
  PortId port = local_origin;  // the port of a frame that a shard counted as consumed, or none for the switch's own
  Drop reason{};
};

/// Frames that did not come in by a port or leave by one.
struct FrameTotals {
  std::uint64_t generated = 0;
  std::uint64_t copied = 0;
  std::uint64_t consumed = 0;
  std::uint64_t lost_before_receive = 0;
  std::uint64_t lost_after_transmit = 0;
};

struct FrameCount {
  std::uint64_t frames = 0;
  std::uint64_t bytes = 0;

  void add(const Packet& packet) {
    ++frames;
    bytes += packet.size();
  }
};

struct FeatureType;

/// Names one counter of a port's feature.
struct FeatureCounterId {
  PortId port = 0;
  const FeatureType* type = nullptr;
  std::size_t index = 0;

  auto operator<=>(const FeatureCounterId&) const = default;
};

using FeatureCount = std::pair<FeatureCounterId, FrameCount>;

/// What a report holds beside counters.
struct ReportExtras {
  std::size_t max_flows = 0;
  bool records = false;
};

struct ShardReport {
  /// Makes room for all that a shard with this layout can report, since the shard itself cannot allocate.
  explicit ShardReport(const Layout& layout, ReportExtras extras = {});

  TrafficReport traffic;
  std::vector<edge::FlowReport> flows;
  std::vector<edge::LaneReport> lanes;
  edge::TransportCounters transport;
  std::vector<FeatureCount> feature_counts;  // only the counters that are not zero
  FrameTotals totals;
  std::optional<Records> records;
  Time time;
  std::uint64_t ecn_unexpected = 0;
  std::uint64_t rewrite_cache_hits = 0;
  std::uint64_t stalls = 0;
  Duration lateness{};
};

/// Asks a shard to fill in a report.
struct Collect {
  std::shared_ptr<ShardReport> report;
};

/// The layout has just changed, and these tables go with the new one. No shard may run between the change and the
/// last of them taking this.
struct Replan {
  struct Parts {
    std::shared_ptr<const Layout> before;
    SharedTables tables;
    FdbTable macs;
  };
  std::unique_ptr<Parts> parts;
};

/// A shard swaps a table for the one in an update, so that whoever sent the update frees the old one.
using Update =
    std::variant<SetMac, ForgetMac, FdbTable, SharedTables, LinkChange, Inject, Discard, Collect, Taps, Replan>;

}  // namespace weft
