#pragma once

#include <set>

#include "control/evpn/imported_route.hpp"
#include "control/evpn/segments.hpp"
#include "control/evpn/work_queue.hpp"
#include "control/fdb.hpp"

namespace weft::evpn {

template <typename Value>
using ByMac = LargeMap<MacKey, Value, Fdb::KeyHash>;

/// EVPN's MAC table: decides where each MAC address is, between this switch's ports and the VTEPs that advertise it
/// (RFC 7432 §15).
class MacTable {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// An address has come to this switch or changed its sequence number. With no `mobility`, it has gone.
    virtual void on_local(MacKey key, std::optional<bgp::Mobility> mobility) = 0;
    virtual void log_event(std::string text) = 0;
  };

  /// The record of an address that has lately moved to or from this switch, for duplicate detection.
  struct History {
    unsigned moves = 0;
    Time forgotten_at{};
    Time frozen_until = long_ago;
    bool is_duplicate = false;
    std::optional<PortId> waits_on{};  // the port where it was last seen, if that was here and during a freeze
    std::uint32_t sequence_then = 0;   // the sequence number of the other VTEP's route at that time
  };

  /// The arguments must outlive it.
  MacTable(const bgp::EvpnSettings& settings, const IpAddress& own_vtep, Fdb& fdb, RemoteVteps& vteps,
           const Segments& segments, Listener& listener)
      : settings_{settings}, own_vtep_{own_vtep}, fdb_{fdb}, vteps_{vteps}, segments_{segments}, listener_{listener} {}

  void set_local(MacKey key, bgp::Mobility mobility);
  void set_history(MacKey key, const History& history);
  /// Takes an address that was seen on a port. Returns whether it may be learned there.
  bool on_seen(MacKey key, PortId port, Time now);
  void on_seen_remotely(MacKey key);
  /// The addresses whose freeze has ended, and that were last seen here. A quiet host would not say so again.
  std::vector<MacSeen> take_unfrozen() { return std::exchange(unfrozen_, {}); }
  void on_forgotten(MacKey key);
  /// A local MAC address has taken an IP address from another's route. That counts as a move, and needs a higher
  /// sequence number.
  void supersede(MacKey key, const ImportedRoute& other, Time now);

  void set_imported(MacKey key, ImportedRoute route);
  /// Chooses again for every address, after a change in which VTEPs can be reached.
  void reconsider_all() { to_resolve_.add_all(); }

  /// Writes what has changed to the FDB. The shards must already have the tunnels.
  void advance(Time now);
  Time next_deadline() const;
  bool has_backlog() const { return !to_resolve_.empty(); }

  std::optional<bgp::Mobility> local(MacKey key) const;
  const ByMac<bgp::Mobility>& all_local() const { return local_; }
  const std::map<MacKey, History>& histories() const { return histories_; }

 private:
  void resolve(MacKey key, Time now);
  void unfreeze(MacKey key, History& history);
  std::optional<IpAddress> vtep_for(MacKey key, const ImportedRoutes& routes) const;
  bool is_frozen(MacKey key, Time now) const;
  void note_move(MacKey key, const IpAddress& other, Time now);

  const bgp::EvpnSettings& settings_;
  const IpAddress& own_vtep_;
  Fdb& fdb_;
  RemoteVteps& vteps_;
  const Segments& segments_;
  Listener& listener_;
  ByMac<bgp::Mobility> local_;
  ByMac<ImportedRoutes> remote_;
  WorkQueue<MacKey> to_resolve_;
  std::vector<MacSeen> unfrozen_;
  std::set<MacKey> sticky_conflicts_;  // seen here but sticky elsewhere, and already logged
  std::map<MacKey, History> histories_;
  std::set<std::pair<Time, MacKey>> timers_;
};

}  // namespace weft::evpn
