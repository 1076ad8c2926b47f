#pragma once

#include <deque>
#include <numeric>

#include "control/bgp/advertiser.hpp"
#include "control/bgp/table_walk.hpp"

namespace weft::bgp {

/// A BGP speaker with no I/O and no clock. It keeps every peer's routes in its RIB, chooses among them, and has an
/// Advertiser pass the best on. Work on every route, as at the end of a session, is a sweep that advance() does a slice
/// at a time.
class Speaker final : private Session::Listener {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// Whether a unicast path's next hop can be reached.
    virtual bool reaches(const Path& path) = 0;
    /// The paths to a unicast destination have changed. The listener must not call the speaker.
    virtual void on_unicast_change(const IpPrefix& prefix, const Destination& destination) = 0;
    /// The best path to an EVPN destination has changed. `before` or `after` is null if there is no
    /// such path, or it is the switch's own.
    /// The key stays at its address until `after` has been null. The listener must not call the speaker.
    virtual void on_evpn_change(const RouteKey& key, const SharedAttributes& before, const SharedAttributes& after) = 0;
    virtual void log_event(std::string text) = 0;
  };

  struct RouteCounts {
    std::array<std::size_t, all_afis.size()> received{};
    std::size_t sent = 0;
    std::uint64_t looped = 0;

    std::size_t total_received() const { return std::reduce(received.begin(), received.end()); }
  };

  /// The arguments must outlive it.
  Speaker(const Settings& settings, const Layout& layout, Network& network, Listener& listener);

  /// Gives a session to each peer that the settings have gained at their end.
  void add_sessions();

  /// Adds or replaces one of the switch's own routes. Null attributes withdraw it.
  void originate(const RouteKey& key, SharedAttributes attributes);
  /// Asks again which next hops can be reached.
  void recheck_next_hops();
  /// Does all that is left of the sweeps now.
  void finish_sweeps();
  bool is_sweeping() const { return !sweeps_.empty(); }

  /// Ends every session for good, as the switch stops. Their routes stay, since withdrawing millions takes seconds.
  void stop(Time now);

  /// Runs timers and sweeps, and sends updates. Call it after any call to a session.
  void advance(Time now);
  Time next_deadline() const;

  Session& session(PeerId peer) { return sessions_[peer]; }
  const std::deque<Session>& sessions() const { return sessions_; }
  RouteCounts route_counts(PeerId peer) const;
  std::span<const Source> sources() const { return sources_; }
  const RouteTable& unicast() const { return tables_.unicast; }
  const RouteTable& evpn() const { return tables_.evpn; }

 private:
  struct Peer {
    RouteCounts route_counts;   // but for `sent`, which the advertiser counts
    SharedAttributes latest{};  // the attributes of the peer's last route, for the next route to share
    std::size_t sweeps = 0;     // how many sweeps are under way for the peer
  };

  struct Sweep {
    enum class Purpose : std::uint8_t { advertise, withdraw, recheck };

    Purpose purpose;
    Afi afi;  // picks the RIB; only `advertise` keeps to this family
    PeerId peer = own_peer;
    TableWalk walk{};
    bool is_wanted_again = false;
  };

  void on_up(Session& session) override;
  void on_down(Session& session) override;
  void on_update(Session& session, const Update& update) override;
  void on_refresh(Session& session, Afi afi) override;
  void log_event(std::string text) override { listener_.log_event(std::move(text)); }

  void start(const Sweep& sweep);
  void queue(const Sweep& sweep);
  void sweep_one_slice();
  void withdraw(RouteEntry& entry, PeerId peer);
  void recheck(RouteEntry& entry);
  void set_path(const RouteKey& key, PeerId peer, SharedAttributes attributes);
  void change_path(RouteEntry& entry, PeerId peer, SharedAttributes attributes);
  void choose_again(RouteEntry& entry, const Path& was_best);

  const Settings& settings_;
  Network& network_;
  Listener& listener_;
  std::deque<Session> sessions_;
  std::vector<Peer> peers_;
  std::vector<Source> sources_;
  RouteTables tables_;
  Advertiser advertiser_;
  std::deque<Sweep> sweeps_;
  bool is_stopped_ = false;
};

}  // namespace weft::bgp
