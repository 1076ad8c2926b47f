#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_map.hpp>
#include <deque>
#include <numeric>

#include "control/bgp/best_path.hpp"
#include "control/bgp/session.hpp"
#include "control/bgp/table_walk.hpp"

namespace weft::bgp {

/// One entry of the RIB: every path to a destination, and whether it is advertised or queued to each peer.
class Destination {
 public:
  enum class Mark : std::uint8_t { advertised = 1, queued = 2 };

  const Path* best() const { return !paths.empty() && paths.front().usable ? &paths.front() : nullptr; }
  bool has(PeerId peer, Mark mark) const {
    return peer / 4U < marks_.size() && (marks_[peer / 4] & bit_of(peer, mark)) != 0;
  }
  void set(PeerId peer, Mark mark, bool value) {
    if (has(peer, mark) == value) return;
    if (peer / 4U >= marks_.size()) marks_.resize(peer / 4 + 1);
    marks_[peer / 4] ^= bit_of(peer, mark);
  }
  bool is_unused() const { return paths.empty() && std::ranges::count(marks_, 0) == std::ssize(marks_); }

  boost::container::small_vector<Path, 1> paths;  // the best is first

 private:
  static unsigned bit_of(PeerId peer, Mark mark) { return static_cast<unsigned>(mark) << (peer % 4 * 2); }

  boost::container::small_vector<std::uint8_t, 8> marks_;
};

/// A BGP speaker with no I/O and no clock. It keeps every peer's routes in its RIB, chooses among them, and advertises
/// the best to each peer as fast as that peer reads. A slow peer's queue holds destinations, so it cannot outgrow the
/// RIB. Work on every route, as at the end of a session, is a sweep that advance() does a slice at a time.
class Speaker final : private Session::Listener {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// Whether a unicast path's next hop can be reached.
    virtual bool reaches(const Path& path) = 0;
    /// The paths to a unicast destination have changed. The listener must not call the speaker.
    virtual void on_unicast_change(const IpPrefix& prefix, const Destination& destination) = 0;
    /// The best path to an EVPN destination has changed. Either is null if there is none, or it is the switch's own.
    /// The key stays at its address until `after` has been null. It must not call the speaker.
    virtual void on_evpn_change(const RouteKey& key, const SharedAttributes& before, const SharedAttributes& after) = 0;
    virtual void on_news(std::string text) = 0;
  };

  struct KeyHash {
    std::size_t operator()(const RouteKey& key) const noexcept { return key.hash(); }
  };
  using Rib = boost::unordered_map<RouteKey, Destination, KeyHash>;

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
  const RouteCounts& route_counts(PeerId peer) const { return peers_[peer].route_counts; }
  std::span<const Source> sources() const { return sources_; }
  const Rib& unicast() const { return unicast_; }
  const Rib& evpn() const { return evpn_; }

 private:
  using Entry = Rib::value_type;

  struct Peer {
    RouteCounts route_counts;
    std::deque<Entry*> queue{};
    bool listens = false;  // whether it is up, with no mark of its last session left
    bool owed_end_of_rib = false;
    SharedAttributes latest{};  // its last route's attributes, for the next to share
    std::size_t sweeps = 0;     // how many sweeps are under way for it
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
  void on_news(std::string text) override { listener_.on_news(std::move(text)); }

  Rib& table_of(Afi afi) { return afi == Afi::evpn ? evpn_ : unicast_; }
  void start(const Sweep& sweep);
  void queue(const Sweep& sweep);
  void sweep_a_while();
  void advertise(std::span<Entry* const> entries, Afi afi, const Session& to);
  void withdraw(Entry& entry, PeerId peer);
  void recheck(Entry& entry);
  void set_path(const RouteKey& key, PeerId peer, SharedAttributes attributes);
  void change_path(Entry& entry, PeerId peer, SharedAttributes attributes);
  void choose_again(Entry& entry, const Path& was_best);
  const Session* source_of(const Path& path) const { return path.peer == own_peer ? nullptr : &sessions_[path.peer]; }
  bool may_advertise(const Entry& entry, const Session& to) const;
  void enqueue(Entry& entry, const Session& to);
  bool has_updates_for(const Session& session) const;
  void send_updates(Session& session);

  const Settings& settings_;
  const Layout& layout_;
  Network& network_;
  Listener& listener_;
  std::deque<Session> sessions_;
  std::vector<Peer> peers_;
  std::vector<Source> sources_;
  Rib unicast_;
  Rib evpn_;
  std::deque<Sweep> sweeps_;
  bool is_stopped_ = false;
};

}  // namespace weft::bgp
