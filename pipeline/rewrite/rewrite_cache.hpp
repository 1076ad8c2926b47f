#pragma once

#include "pipeline/decap_cache.hpp"
#include "pipeline/forwarder.hpp"
#include "pipeline/rewrite/rewrite_table.hpp"
#include "pipeline/shard_actions.hpp"

namespace weft {

/// Stands in front of a live shard's forwarder, and does to a known IPv4 flow in one step what the stages would. It
/// decides nothing itself: each rewrite is the outcome of a rehearsal, and all go when a table that they rest on
/// changes. So a frame fares the same with the cache as without.
class RewriteCache {
 public:
  /// Whether a cache would serve any of the shard's ports.
  static bool is_of_use(const ShardParts& shard);
  /// The forwarder must outlive the cache.
  explicit RewriteCache(Forwarder<ShardActions>& forwarder);

  /// Call it before the first frame, and whenever the layout has changed.
  void configure(Time now);

  /// As Forwarder::receive().
  void receive(PortId port, Burst& burst, Time now) {
    if (Port& own = ports_[port]; own.bursts_to_skip > 0) {
      --own.bursts_to_skip;
      return forwarder_.receive(port, burst, now);
    }
    look_up_and_send(port, burst, now);
  }
  /// Call it when the shard's SharedTables are replaced. The cache watches the FDB itself.
  void clear(Time now);

 private:
  struct Port {
    std::uint64_t bursts_to_skip = 0;  // more than will ever come, on a port that is not served
    unsigned bursts_until_rehearsal = 0;
    DecapCache tunnel_end;  // empty unless the port is routed, and the switch a VTEP
  };

  struct Lookup {
    HeaderKey key;
    std::uint32_t hash;
    std::uint32_t ip_size;  // of the tenant's packet; zero if the frame has no key
    const RewriteTable::Entry* entry;
  };

  /// A set of a burst's frames.
  using Mask = std::uint32_t;
  static_assert(Burst::capacity <= 32);

  void look_up_and_send(PortId port, Burst& burst, Time now);
  template <bool EndsTunnels>
  Mask look_up(PortId port, Burst& burst);
  void send(PortId port, Burst& burst, const Lookup* lookup, Time now);
  void send_in_runs(PortId port, Burst& burst, Mask missing, Time now);
  std::optional<Rewrite> rehearse_frame(PortId port, Burst& burst, std::size_t index);

  Forwarder<ShardActions>& forwarder_;
  ShardParts& shard_;
  std::vector<Port> ports_;
  RewriteTable table_;
  std::uint64_t fdb_revision_ = 0;
  Time cleared_at_ = long_ago;
  Time rests_until_ = long_ago;
  unsigned bursts_with_gaps_ = 0;
  std::array<Lookup, Burst::capacity> lookups_{};
};

}  // namespace weft
