#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "pipeline/layout.hpp"
#include "pipeline/quota.hpp"
#include "pipeline/tables.hpp"

namespace weft {

/// Which MAC address each neighbour has, and when to ask. ARP and neighbour discovery share it.
///
/// A neighbour is asked once a second for three seconds. An answer holds for five minutes; then it is asked again,
/// and is used meanwhile. A next hop that shares a route with others is watched: it is asked every few seconds, for as
/// long as it takes, so that routes can avoid it while it is silent.
class NeighborCache {
 public:
  static constexpr Quota quota{16'384, 16'384};  // among the interfaces

  struct Entry {
    std::optional<MacAddress> mac;
    bool fixed = false;
    Time next_request = never;
    Time give_up = never;
    std::int64_t unanswered = 0;  // requests
  };

  /// The better comes first.
  enum class Standing : std::uint8_t {
    answers,  // or has not been asked for long enough to tell
    stale,    // it has stopped answering, and its last answer still holds
    silent,
  };

  /// The arguments must outlive it.
  NeighborCache(const Layout& layout, const SharedTables& tables) : layout_{layout}, tables_{tables} {}

  void need(const Neighbor& neighbor, Time now);
  void learn(const Neighbor& neighbor, MacAddress mac, Time now);
  /// For one that is never asked for, since the file has told of it.
  void pin(const Neighbor& neighbor, MacAddress mac);
  void unpin_all();
  /// After these routes have replaced others.
  void watch_hops_of(const Fib& routes, Time now);
  void forget_if(const std::function<bool(const Neighbor&, const Entry&)>& is_gone);

  /// The neighbours to send a request to now.
  std::vector<Neighbor> advance(Time now);
  Time next_deadline() const { return timers_.empty() ? never : timers_.begin()->first; }

  const std::map<Neighbor, Entry>& entries() const { return entries_; }
  NeighborTable table() const;
  Standing standing_of(const Neighbor& neighbor) const {
    const auto found = lapsed_.find(neighbor);
    return found != lapsed_.end() ? found->second : Standing::answers;
  }
  /// The watched neighbours whose standing has changed since the last call.
  std::set<Neighbor> take_changed_standings() { return std::exchange(changed_standings_, {}); }
  std::uint64_t refused() const { return refused_; }
  /// For an address that EVPN's table of bindings had no room for.
  void count_refusal() { ++refused_; }

  /// Whether table() has changed since the last call.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  using Entries = std::map<Neighbor, Entry>;

  Entry& obtain(const Neighbor& neighbor);
  Entry* find_or_add(const Neighbor& neighbor);
  Entries::iterator remove(Entries::iterator place);
  void remove_if(const std::function<bool(const Neighbor&, const Entry&)>& is_gone);
  void schedule(const Neighbor& neighbor, Entry& entry, Time when);

  void resolve(const Neighbor& neighbor, Time now);
  bool is_watched(const Neighbor& neighbor) const;
  void set_standing(const Neighbor& neighbor, Standing standing);
  Duration note_silence(const Neighbor& neighbor, Entry& entry);

  const Layout& layout_;
  const SharedTables& tables_;
  Entries entries_;
  std::map<Neighbor, Standing> lapsed_;  // those that do not answer
  std::set<Neighbor> changed_standings_;
  Holdings holdings_{quota};
  std::set<std::pair<Time, Neighbor>> timers_;
  std::uint64_t refused_ = 0;
  bool changed_ = false;
};

}  // namespace weft
