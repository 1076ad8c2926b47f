#pragma once

#include <deque>
#include <functional>
#include <map>

#include "lab/model/nics_by_address.hpp"
#include "lab/report/explain/observations.hpp"
#include "lab/report/explain/pause_ledger.hpp"
#include "lab/report/result.hpp"
#include "lab/sim/fabric.hpp"
#include "verbs/hub/qp_report.hpp"

namespace weft::lab {

/// The data that one connected queue pair sends to its peer.
struct LiveFlow {
  NicId from{};
  NicId to{};
  Priority priority = 0;
  std::vector<PathStep> path{};        // the last that it took
  std::vector<Duration> paused{};      // on each wire of that, while it had requests outstanding
  std::map<WireId, Interval> stays{};  // once it has changed its path: from first to last on each wire that it took
  Observations::QueuePair sender{};
  FlowResult result{};
};

/// Turns what a live lab's programs report of their queue pairs into flows, and keeps the paths of those that are
/// sending in a PathLedger.
class FlowLog {
 public:
  using Tables = std::function<const verbs::QpTable&(NodeId)>;

  /// Of the flows whose queue pairs are gone, it keeps this many of the latest.
  static constexpr std::size_t max_ended = 16'384;

  /// The references must outlive it. A flow counts as sending until it has been quiet for `linger`.
  FlowLog(const Lab& lab, Fabric& fabric, Tables tables, PathLedger& paths, const PauseLedger& pauses, Duration linger);

  /// Returns how many queue pairs it looked at.
  std::size_t poll();
  /// Makes the next look trace each sending flow's path again.
  void expect_new_routes() { has_new_routes_ = true; }

  /// Those that were sending at the last look. Their results are not filled in.
  const std::vector<const LiveFlow*>& active() const { return active_; }
  /// Each flow that has delivered data or met trouble.
  std::vector<LiveFlow> all() const;

 private:
  using QpAddress = std::pair<NodeId, roce::QpNumber>;

  /// One queue pair of a connection, and the flow that it sends.
  struct QueuePairSide {
    LiveFlow flow;
    verbs::QpReport report;
    bool has_reported = false;
    bool is_gone = false;
    std::uint64_t seen_in_poll = 0;
    Time first_seen{};
    Time last_progress = long_ago;
    std::optional<FlowId> slot;          // in the ledger, while it is sending
    std::vector<Duration> paused_marks;  // each wire's total at the last progress
  };
  using Connection = std::array<QueuePairSide, 2>;

  void take_ended(NodeId host, const std::deque<verbs::QpRecord>& ended);
  void take_report(NodeId host, const verbs::QpRecord& record);
  bool is_working(const QpAddress& queue_pair) const;
  void note_progress(QueuePairSide& end, Duration busy_since_last);
  void trace(QueuePairSide& end);
  void follow(QueuePairSide& end);
  void stop_following(QueuePairSide& end);
  void retire(Connection& connection);
  void list_flows(const Connection& connection, const std::function<void(LiveFlow)>& take) const;

  const Lab& lab_;
  Fabric& fabric_;
  Tables tables_;
  PathLedger& paths_;
  const PauseLedger& pauses_;
  Duration linger_;
  NicsByAddress nics_;
  std::map<std::pair<QpAddress, QpAddress>, Connection> connections_;  // the lower end first
  std::vector<std::optional<verbs::QpRecord>> last_ended_;             // that each host's table had at the last look
  std::vector<const LiveFlow*> active_;
  std::deque<LiveFlow> ended_;
  std::vector<FlowId> free_slots_;
  FlowId slots_ = 0;
  std::uint64_t polls_ = 0;
  bool has_new_routes_ = false;
};

/// The error that a queue pair failed with. Empty if it has not failed, or was only told to stop.
std::string failure_text(const verbs::QpReport& report);

}  // namespace weft::lab
