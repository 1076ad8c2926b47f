#pragma once

#include <map>
#include <vector>

#include "lab/report/explain/path_ledger.hpp"
#include "net/pfc_frame.hpp"

namespace weft::lab {

class Fabric;

/// Follows each pause back to its root, and finds cycles of them. A switch pauses a wire because a queue that the wire
/// feeds is long. If that queue is long because it was paused in turn, the two share a root; if not, it is the root.
class PauseLedger {
 public:
  /// A root is the wire of a congested queue, the wire to a host that sent pauses, or the wire from a host whose flows
  /// are paced at the edge.
  struct Root {
    std::uint64_t pauses = 0;
    std::uint64_t sent_by_host = 0;
    std::map<WireId, std::uint32_t> reach{};  // the wires paused, and how many hops back each is
  };

  struct WireTotals {
    std::uint64_t pauses = 0;
    Duration paused{};
  };

  struct Deadlock {
    std::vector<WireId> cycle;
    Priority priority = 0;
    Time formed{};
    Time last_seen{};
    Bytes trapped;
    bool standing = true;
  };

  /// The arguments must outlive this object.
  PauseLedger(const Lab& lab, const PathLedger& paths);

  /// `wire` is the one that the frame is to pause or resume.
  void on_pause_frame(WireId wire, const PfcFrame& frame, const Fabric& fabric);
  void find_deadlocks(const Fabric& fabric);
  /// Forgets the oldest deadlocks that have ended, beyond this many in all.
  void keep_latest_deadlocks(std::size_t count);

  Duration time_paused(WireId wire, Priority priority, Time now) const;
  WireTotals totals_of(WireId wire, Time now) const;
  /// The root that most of a wire's pauses came from.
  std::optional<WireId> main_root_of(WireId wire, Priority priority) const;
  const std::map<WireId, Root>& roots() const { return roots_; }
  const std::vector<Deadlock>& deadlocks() const { return deadlocks_; }

 private:
  struct Cause {
    WireId root = 0;
    std::uint32_t hops = 0;
  };

  struct Pause {
    Time since = long_ago;
    Time until = long_ago;
    Duration earlier{};  // the total of the pauses before `since`
    Cause cause;
    std::map<WireId, std::uint64_t> by_root{};

    Duration total(Time now) const { return earlier + std::max(Duration{}, std::min(now, until) - since); }
  };

  using Key = std::pair<WireId, Priority>;

  Cause blame(WireId wire, Priority priority, const Fabric& fabric) const;
  bool is_stuck(const Key& key, const Fabric& fabric) const;
  void note_deadlock(std::vector<WireId> cycle, Priority priority, const Fabric& fabric);

  const Lab& lab_;
  const PathLedger& paths_;
  PerNic<bool> on_edge_transport_;
  std::map<Key, Pause> pauses_;
  std::map<WireId, Root> roots_;
  std::vector<Deadlock> deadlocks_;
};

}  // namespace weft::lab
