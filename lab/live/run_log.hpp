#pragma once

#include "lab/live/fault_log.hpp"
#include "lab/live/live_clock.hpp"
#include "lab/sim/fault_schedule.hpp"
#include "lab/sim/timeline.hpp"

namespace weft::lab {

/// What a live lab remembers for its findings and its report. The log polls every few milliseconds, on the fabric's
/// thread. The only frames that it sees are pauses, and those on a link with a fault.
class RunLog {
 public:
  /// The references must outlive this object.
  RunLog(const Lab& lab, Fabric& fabric, const FaultSchedule& schedule, const LiveClock& clock, FlowLog::Tables tables);

  /// Starts a timeline for a report. Call it before the lab runs.
  void keep_timeline() { timeline_.emplace(lab_, fabric_, pauses_, Timeline::Flows{}, step_); }

  void on_faults_changed();
  void on_routes_changed() { flows_.expect_new_routes(); }
  void poll_if_due() {
    if (fabric_.now() >= next_poll_) poll();
  }
  /// Takes in what programs have reported since the last poll.
  void catch_up() { flows_.poll(); }

  const PauseLedger& pauses() const { return pauses_; }
  const FlowLog& flows() const { return flows_; }
  const ContentionLog& contention() const { return contention_; }
  const FaultLog& faults() const { return faults_; }
  /// Ends the timeline that keep_timeline() began.
  const Timeline& finish_timeline();

 private:
  void poll();

  const Lab& lab_;
  Fabric& fabric_;
  const FaultSchedule& schedule_;
  Duration step_;     // the shortest time between two polls
  PathLedger paths_;  // the paths of the flows that are sending
  PauseLedger pauses_;
  FlowLog flows_;
  ContentionLog contention_;
  FaultLog faults_;
  std::optional<Timeline> timeline_;
  Time next_poll_{};
};

}  // namespace weft::lab
