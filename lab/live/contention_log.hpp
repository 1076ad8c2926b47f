#pragma once

#include "lab/report/explain/observations.hpp"
#include "lab/report/explain/pause_ledger.hpp"
#include "lab/sim/fabric.hpp"

namespace weft::lab {

/// Finds when each wire of a live lab had more to send than it could, by polling its counters and its queues. Totals
/// would not show that, since a lab may be idle for most of its life.
class ContentionLog {
 public:
  /// The references must outlive this object. `step` is the shortest time between two polls.
  ContentionLog(const Lab& lab, const Fabric& fabric, const PauseLedger& pauses, Duration step)
      : lab_{lab}, fabric_{fabric}, pauses_{pauses}, step_{step}, wires_(lab.topology.wire_count()) {}

  void poll();

  /// Whether the wire was contended at the last poll.
  bool is_contended(WireId wire) const { return wires_[wire].latest && wires_[wire].latest.span.until == last_poll_; }
  /// Whether the wire has carried more than neighbours' control frames since the poll before the last.
  bool is_in_use(WireId wire) const;
  /// The longest stretch of contention on each wire.
  std::vector<Observations::Contention> longest() const;

 private:
  struct History {
    WireUse use;  // this and `paused` are the wire's totals at the last poll
    Duration paused{};
    Bytes sent_before{};       // the bytes sent as of the poll before the last
    Duration busy_at_start{};  // the wire's busy time when the latest stretch began
    Observations::Contention latest;
    Observations::Contention longest;
  };

  bool has_standing_queue(WireId wire) const;

  const Lab& lab_;
  const Fabric& fabric_;
  const PauseLedger& pauses_;
  Duration step_;
  std::vector<History> wires_;
  Time last_poll_{};
};

}  // namespace weft::lab
