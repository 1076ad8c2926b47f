#pragma once

#include <cstdint>

#include "base/large_map.hpp"
#include "control/update_sink.hpp"
#include "control/vtep_registry.hpp"
#include "pipeline/quota.hpp"

namespace weft {

/// The MAC table of record. It settles what the shards have seen, ages it, and grows their copies.
class Fdb {
 public:
  static constexpr Quota quota{1 << 20, 1 << 18};  // among the VLANs

  struct Record {
    Location location;
    bool fixed = false;
    bool installed = false;  // by EVPN, so it does not age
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

  /// A location at a VTEP brings one use of it, here and in learn(), which the registry gives back in time.
  void add_fixed(MacKey key, Location location);
  /// A shard's table: all the entries, and room to learn more.
  FdbTable make_table();
  void publish_table() { shards_.send_to_all(layout_.qos.shards, make_table()); }
  /// After the layout has changed, keeps only what was learned and still holds. The shards are not told.
  void keep_learned(const Layout& before);

  void learn(MacKey key, Location location, Time now);
  /// Undoes what a shard may have learned for itself.
  void refuse(MacKey key);
  /// Tells every shard where one has seen a sticky address, so that each reports only what is news.
  void share_sighting(const MacSeen& event);
  void forget_ports(const std::vector<bool>& ports);

  /// These leave a fixed entry as it is. A location brings one use of its VTEP.
  void install(MacKey key, Location location, bool sticky, Time now);
  void remove(MacKey key);
  bool is_fixed(MacKey key) const;
  /// Whether learn() would find room for it.
  bool has_room_for(MacKey key) const {
    return holdings_.admits(key.vlan(), layout_.vlans.size()) || records_.contains(key);
  }
  /// The addresses of EVPN's VLANs that have aged out or lost their port.
  std::vector<MacKey> take_forgotten() { return std::exchange(forgotten_, {}); }
  bool has_forgotten() const { return !forgotten_.empty(); }

  void advance(Time now);
  Time next_deadline() const { return next_expiry_; }

  const Records& records() const { return records_; }
  std::uint64_t moves() const { return moves_; }
  /// The first few since the last call.
  std::vector<Move> take_moves() { return std::exchange(recent_moves_, {}); }
  std::uint64_t refused() const { return refused_; }

 private:
  MacEntry entry_for(const Record& record) const;
  Time expiry_of(const Record& record) const;
  void release(Location location);
  void discharge(MacKey key, const Record& record);
  void leave(MacKey key, Location from, Location to);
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
