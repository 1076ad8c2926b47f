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
/// A neighbour is asked once a second for three seconds. A reply holds for five minutes; then the neighbour is
/// asked again, and its old address is used meanwhile. A next hop that shares a route with others is watched: it is
/// asked every few seconds, for as long as it takes, so that routes can avoid it while it is silent.
class NeighborCache {
 public:
  static constexpr Quota quota{16'384, 16'384};  // entries, shared among the interfaces

  struct Entry {
    std::optional<MacAddress> mac;
    bool is_static = false;
    Time next_request = never;
    Time give_up = never;
    std::int64_t unanswered = 0;  // requests since its last reply
  };

  /// Whether a watched neighbour answers. A better state compares lower.
  enum class Reachability : std::uint8_t {
    reachable,  // it answers, or has not been asked for long enough to tell
    stale,      // it has stopped answering, and its last answer still holds
    silent,
  };

  /// The arguments must outlive it.
  NeighborCache(const Layout& layout, const SharedTables& tables) : layout_{layout}, tables_{tables} {}

  void need(const Neighbor& neighbor, Time now);
  void learn(const Neighbor& neighbor, MacAddress mac, Time now);
  /// Adds a static neighbour, which is never asked for.
  void add_static(const Neighbor& neighbor, MacAddress mac);
  void remove_static();
  /// Starts to watch the ECMP next hops of a FIB that has just been built.
  void watch_hops_of(const Fib& routes, Time now);
  void forget_if(const std::function<bool(const Neighbor&, const Entry&)>& is_gone);

  /// The neighbours to send a request to now.
  std::vector<Neighbor> advance(Time now);
  Time next_deadline() const { return timers_.empty() ? never : timers_.begin()->first; }

  const std::map<Neighbor, Entry>& entries() const { return entries_; }
  NeighborTable table() const;
  Reachability reachability_of(const Neighbor& neighbor) const {
    const auto found = unreachable_.find(neighbor);
    return found != unreachable_.end() ? found->second : Reachability::reachable;
  }
  /// The watched neighbours whose reachability has changed since the last call.
  std::set<Neighbor> take_reachability_changes() { return std::exchange(reachability_changes_, {}); }
  std::uint64_t refused() const { return refused_; }
  /// Counts an address that EVPN's MAC/IP table had no room for.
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
  void set_reachability(const Neighbor& neighbor, Reachability reachability);
  Duration note_silence(const Neighbor& neighbor, Entry& entry);

  const Layout& layout_;
  const SharedTables& tables_;
  Entries entries_;
  std::map<Neighbor, Reachability> unreachable_;  // the watched neighbours that do not answer
  std::set<Neighbor> reachability_changes_;
  Holdings holdings_{quota};
  std::set<std::pair<Time, Neighbor>> timers_;
  std::uint64_t refused_ = 0;
  bool changed_ = false;
};

}  // namespace weft
