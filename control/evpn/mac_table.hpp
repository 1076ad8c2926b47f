#pragma once

#include <set>

#include "control/evpn/backlog.hpp"
#include "control/evpn/claims.hpp"
#include "control/evpn/segments.hpp"
#include "control/fdb.hpp"

namespace weft::evpn {

template <typename Value>
using ByMac = LargeMap<MacKey, Value, Fdb::KeyHash>;

/// Decides where each MAC address is, between this switch's ports and the VTEPs that claim it (RFC 7432 §15).
class MacTable {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// An address has come to this switch, changed its sequence number, or with nothing, gone.
    virtual void on_local(MacKey key, std::optional<bgp::Mobility> mobility) = 0;
    virtual void on_news(std::string text) = 0;
  };

  /// An address that has lately moved to or from this switch.
  struct History {
    unsigned moves = 0;
    Time forgotten_at{};
    Time frozen_until = long_ago;
    bool is_duplicate = false;
    std::optional<PortId> waits_on{};  // where it was last seen, if that was here and while it was frozen
    std::uint32_t sequence_then = 0;   // of the other VTEP's claim
  };

  /// The arguments must outlive it.
  MacTable(const bgp::EvpnSettings& settings, const IpAddress& own_vtep, Fdb& macs, RemoteVteps& vteps,
           const Segments& segments, Listener& listener)
      : settings_{settings},
        own_vtep_{own_vtep},
        macs_{macs},
        vteps_{vteps},
        segments_{segments},
        listener_{listener} {}

  void set_local(MacKey key, bgp::Mobility mobility);
  void set_history(MacKey key, const History& history);
  /// An address was seen on a port. Returns whether it may be learned there.
  bool on_seen(MacKey key, PortId port, Time now);
  void on_seen_remotely(MacKey key);
  /// The addresses whose freeze has ended, and that were last seen here. A quiet host would not say so again.
  std::vector<MacSeen> take_thawed() { return std::exchange(thawed_, {}); }
  void on_forgotten(MacKey key);
  /// A local address has taken an IP address from another's route, which counts as a move, and needs a higher number.
  void outbid(MacKey key, const Claim& other, Time now);

  void set_claim(MacKey key, Claim claim);
  /// What can be reached has changed.
  void reconsider_all() { unsettled_.add_all(); }

  /// Writes what has changed to the MAC table. The shards must already have the tunnels.
  void advance(Time now);
  Time next_deadline() const;
  bool has_backlog() const { return !unsettled_.empty(); }

  std::optional<bgp::Mobility> local(MacKey key) const;
  const ByMac<bgp::Mobility>& all_local() const { return local_; }
  const std::map<MacKey, History>& histories() const { return histories_; }

 private:
  void settle(MacKey key, Time now);
  void thaw(MacKey key, History& history);
  std::optional<IpAddress> way_to(MacKey key, const Claims& claims) const;
  bool is_frozen(MacKey key, Time now) const;
  void note_move(MacKey key, const IpAddress& other, Time now);

  const bgp::EvpnSettings& settings_;
  const IpAddress& own_vtep_;
  Fdb& macs_;
  RemoteVteps& vteps_;
  const Segments& segments_;
  Listener& listener_;
  ByMac<bgp::Mobility> local_;
  ByMac<Claims> remote_;
  Backlog<MacKey> unsettled_;
  std::vector<MacSeen> thawed_;
  std::set<MacKey> misplaced_;  // sticky elsewhere, and already told of
  std::map<MacKey, History> histories_;
  std::set<std::pair<Time, MacKey>> timers_;
};

}  // namespace weft::evpn
