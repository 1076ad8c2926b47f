#pragma once

#include <cstdint>

#include "base/large_map.hpp"
#include "control/update_sink.hpp"
#include "control/vtep_registry.hpp"
#include "pipeline/quota.hpp"

namespace weft {

/// The forwarding database (FDB), of which each shard has a copy. It takes what the shards have learned, ages it, and
/// keeps their copies up to date.
class Fdb {
 public:
  static constexpr Quota quota{1 << 20, 1 << 18};  // entries, shared among the VLANs

  struct Record {
    Location location;
    bool is_static = false;
    bool installed = false;  // EVPN installed it, so it does not age
    bool sticky = false;
    Time last_report{};

    bool is_on(const std::vector<bool>& ports) const {
      return location.kind == Location::Kind::port && ports[location.index];
    }
  };
  struct KeyHash {
    std::size_t operator()(const MacKey& key) const noexcept { return key.hash(); }
  };
  using Records = LargeMap<MacKey, Record, KeyHash>;

  struct Move {
    using Place = std::variant<PortId, IpAddress>;
    MacKey key;
    Place from;
    Place to;
  };

  Fdb(const Layout& layout, VtepRegistry& vteps, UpdateSink& shards)
      : layout_{layout}, vteps_{vteps}, shards_{shards} {}

  /// Adds a static entry. Here, in learn() and in install(), a location at a VTEP comes with one reference to that
  /// VTEP, which the FDB releases in time.
  void add_static(MacKey key, Location location);
  /// Builds a shard's copy: all the entries, and room to learn more.
  FdbTable make_table();
  void publish_table() { shards_.send_to_all(layout_.qos.shards, make_table()); }
  /// After the layout has changed, keeps only what was learned and still holds. The shards are not told.
  void keep_learned(const Layout& before);

  void learn(MacKey key, Location location, Time now);
  /// Refuses to learn an address, and undoes what a shard may have learned for itself.
  void refuse(MacKey key);
  /// Tells every shard where one of them has seen a sticky address, so that each reports only a change.
  void share_sticky_location(const MacSeen& event);
  void forget_ports(const std::vector<bool>& ports);

  /// install() and remove() are for EVPN's entries. They leave a static entry as it is.
  void install(MacKey key, Location location, bool sticky, Time now);
  void remove(MacKey key);
  bool is_static(MacKey key) const;
  /// Whether learn() would find room for an address.
  bool has_room_for(MacKey key) const {
    return holdings_.admits(key.vlan(), layout_.vlans.size()) || records_.contains(key);
  }
  /// The addresses in EVPN's VLANs that have aged out or lost their port since the last call.
  std::vector<MacKey> take_forgotten() { return std::exchange(forgotten_, {}); }
  bool has_forgotten() const { return !forgotten_.empty(); }

  void advance(Time now);
  Time next_deadline() const { return next_expiry_; }

  const Records& records() const { return records_; }
  std::uint64_t moves() const { return moves_; }
  /// The first few moves since the last call, for the event log.
  std::vector<Move> take_moves() { return std::exchange(recent_moves_, {}); }
  std::uint64_t refused() const { return refused_; }

 private:
  MacEntry entry_for(const Record& record) const;
  Time expiry_of(const Record& record) const;
  void release(Location location);
  void release_record(MacKey key, const Record& record);
  void note_move(MacKey key, Location from, Location to);
  void publish(MacKey key, const Record& record);
  void note_forgotten(MacKey key);
  template <typename Predicate>
  void forget_if(Predicate condition);

  const Layout& layout_;
  VtepRegistry& vteps_;
  UpdateSink& shards_;
  Records records_;
  Holdings holdings_{quota};
  std::vector<MacKey> forgotten_;
  std::vector<Move> recent_moves_;
  std::size_t shard_capacity_ = 0;
  Time next_expiry_ = never;
  std::uint64_t moves_ = 0;
  std::uint64_t refused_ = 0;
};

}  // namespace weft
