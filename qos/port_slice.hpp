#pragma once

#include "qos/egress_queues.hpp"
#include "qos/flow_control/pause_gate.hpp"
#include "qos/port_arbiter.hpp"

namespace weft {

/// One shard's dealings with a port's arbiter: it reports the shard's queues, and keeps their credit. It tells the
/// queues how much the other slices hold, and the shard's copy of the line when the link is free.
class PortSlice {
 public:
  /// The references must outlive the slice. The shards that should look at the port are added to `to_wake`.
  PortSlice(PortArbiter& arbiter, const PortProfile& port, ShardId shard, EgressQueues& queues, LineTime& line,
            std::uint64_t& to_wake);
  /// Ends the slice's requests, since the port is no longer sliced. No other shard may be running.
  void withdraw();

  /// Reports, and takes new credit, unless another shard is doing so.
  void visit(bool device_full, Time now);
  /// Learns what the others hold and send. It is one read of shared memory while the port has no queue.
  void look(bool device_full, Time now);
  /// Whether the arbiter has yet to hear of something that the other slices depend on. On the virtual clock that is
  /// any change, so that the port is exact. A live slice tells of its depths when it next comes for credit.
  bool has_news(bool device_full) const;
  /// When the slice next needs a visit, given the priorities that it could send.
  Time deadline(PrioritySet ready, bool device_full) const;

  PrioritySet granted() const { return granted_; }
  Bytes credit(Priority priority) const { return credit_[priority] - spent_[priority]; }
  void spend(Priority priority, Bytes line_bytes) {
    spent_[priority] += line_bytes;
    if (credit(priority) <= Bytes{}) granted_.remove(priority);
  }

  /// The owner's gate, as of the last visit or look.
  PortArbiter::Gate gate() const { return gate_; }
  /// For the owner: runs its watchdog over every slice's queues, and tells the slices of its gate.
  void lead(PauseGate& gate, Time now);

 private:
  bool is_owner() const { return port_.shard == shard_; }
  PrioritySet stuck(PortArbiter::Gate gate) const;
  bool needs_watchdog() const;

  PortArbiter& arbiter_;
  const PortProfile& port_;
  ShardId shard_;
  EgressQueues& queues_;
  LineTime& line_;
  std::uint64_t& to_wake_;
  PortArbiter::Gate gate_;
  PrioritySet granted_;
  PrioritySet reported_;  // the priorities that were backlogged at the last visit
  bool reported_full_ = false;
  std::uint32_t progress_ = 0;
  Time retry_at_ = long_ago;
  Time visited_at_ = long_ago;
  PerPriority<Bytes> credit_{};
  PerPriority<Bytes> spent_{};
  PerPriority<Bytes> reported_depth_{};
};

}  // namespace weft
