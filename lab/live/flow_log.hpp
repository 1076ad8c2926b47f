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
  std::vector<PathStep> path{};        // the last path that the flow took
  std::vector<Duration> paused{};      // pause time on each wire of `path`, while requests were outstanding
  std::map<WireId, Interval> stays{};  // when the flow was on each wire; empty unless its path has changed
  Observations::QueuePair sender{};
  FlowResult result{};
};

/// Turns what a live lab's programs report of their queue pairs into flows, and keeps the paths of those that are
/// sending in a PathLedger.
class FlowLog {
 public:
  using Tables = std::function<const verbs::QpTable&(NodeId)>;

  /// How many of the flows whose queue pairs are gone are kept, counting back from the latest.
  static constexpr std::size_t max_ended = 16'384;

  /// The references must outlive this object. A flow counts as sending until it has been quiet for `linger`.
  FlowLog(const Lab& lab, Fabric& fabric, Tables tables, PathLedger& paths, const PauseLedger& pauses, Duration linger);

  /// Reads the programs' latest reports, and returns how many queue pairs there were.
  std::size_t poll();
  /// Makes the next poll trace each sending flow's path again.
  void expect_new_routes() { has_new_routes_ = true; }

  /// The flows that were sending at the last poll. Their results are not filled in.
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
    std::optional<FlowId> slot;          // the flow's id in the ledger, while it is sending
    std::vector<Duration> paused_marks;  // each wire's total pause time when the flow last made progress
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
  std::map<std::pair<QpAddress, QpAddress>, Connection> connections_;  // each key has the lower address first
  std::vector<std::optional<verbs::QpRecord>> last_ended_;  // each host's newest ended queue pair at the last poll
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
