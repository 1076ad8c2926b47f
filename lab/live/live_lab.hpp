#pragma once

#include <deque>

#include "lab/live/idle_strategy.hpp"
#include "lab/live/lab_executor.hpp"
#include "lab/live/live_host.hpp"
#include "lab/live/run_log.hpp"

namespace weft::lab {

/// Runs a lab's fabric on one thread, with its virtual clock held to the wall's, between hosts that are real.
class LiveLab {
 public:
  /// The plan must outlive this object.
  LiveLab(const LivePlan& plan, Keeper& keeper);

  /// run() returns once the descriptor is readable.
  void stop_on(int fd);
  void stop() { stopping_ = true; }
  void run();

  // Any thread may use lab() and executor(). All else is for the fabric's thread, except the switches' plans, which
  // only requests change.
  const Lab& lab() const { return lab_; }
  LabExecutor& executor() { return executor_; }

  Fabric& fabric() { return fabric_; }
  FaultSchedule& faults() { return faults_; }
  RunLog& log() { return log_; }
  LiveHost& host(NodeId node) { return hosts_[node]; }
  const LiveClock& clock() const { return clock_; }

  /// Lends the controllers to the requests' thread. Frames go on moving, but not for so long that a BGP session or a
  /// wait for ARP could time out, and not past a scheduled fault. The lab's clock then stands still until end_loan().
  std::vector<Controller*> lend_controllers();
  void end_loan() {
    loan_due_.reset();
    log_.on_routes_changed();
  }

 private:
  void poll_hosts();
  bool advance_in_batches(Time target, Time wall);
  void update_sysfs(Time wall);
  bool is_held_up(Time wall);
  void advance_to(Time target);
  Time next_work();
  void sleep_until(Time time, bool held_up);
  void report_lateness(Time wall);

  const Lab& lab_;
  Poller poller_;
  IdleStrategy idle_{poller_};
  LiveClock clock_;
  std::deque<LiveHost> hosts_;
  Fabric fabric_;
  FaultSchedule faults_;
  RunLog log_;
  std::vector<LiveHost*> busy_;
  LabExecutor executor_{[this] { signal_eventfd(poller_.doorbell()); }};
  bool stopping_ = false;
  std::optional<Time> loan_due_;  // when the clock must stop; empty unless the controllers are lent
  Time next_timers_{};
  Time next_sysfs_update_ = never;  // this and `next_report_` are in wall time
  Time next_report_{};
  Duration lateness_reported_{};
};

}  // namespace weft::lab
