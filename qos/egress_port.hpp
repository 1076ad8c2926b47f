#pragma once

#include <algorithm>

#include "qos/port_slice.hpp"
#include "qos/scheduler.hpp"
#include "qos/transmitter.hpp"

namespace weft {

/// The sending side of one port on one shard. It decides which frame of its queues takes the link when, as the
/// scheduler and flow control allow. If the port is sliced, it sends what the port's arbiter grants, and only the
/// owner's flow control runs.
class EgressPort {
 public:
  /// The references must outlive the port.
  EgressPort(EgressContext& context, PortId id, PortCounters& counters);

  /// Takes the port's profile, which has changed from `before`. The queues keep their frames.
  void reconfigure(const PortProfile& before, Time now);

  /// Whether a frame can skip the queues and the buffer, because nothing would go ahead of it.
  bool is_clear_for(Priority priority, Time now) const {
    return clear_.has(priority) && transmitter_.link().direct().room() > 0 &&
           transmitter_.link().line().free_at() <= now;
  }
  /// A slice is not clear until it has looked at the others, which this does. It then stays clear until transmit().
  bool proves_clear_for(Priority priority, Time now) { return slice_ && open_slice(priority, now); }

  /// Sends a frame for which the port is clear. Returns whether that moved the port's deadline.
  bool send_direct(Packet packet, Priority priority, Time now) {
    return transmitter_.send_direct(std::move(packet), priority, now);
  }

  /// Why the port would refuse a frame now, if it would.
  MaybeDrop refusal(Priority priority, PortId ingress) const {
    if (refused_.has(priority)) [[unlikely]]
      return link_up_ ? Drop::pfc_watchdog : Drop::link_down;
    return transmitter_.queues().has_room_for(priority, ingress) ? MaybeDrop{} : Drop::queue_full;
  }

  /// Takes a frame that is charged to the buffer, and that was not refused.
  void enqueue(Packet packet, Priority priority, Charge charge, Time now) {
    if (transmitter_.queues().push(std::move(packet), priority, charge, context_.pool, now)) review(now);
  }

  /// How long a frame would wait behind all that is queued, and `backlog` more. A pause, or a lack of credit, counts
  /// as a long time.
  Duration wait(PrioritySet priorities, Bytes backlog, Time now) {
    constexpr Duration long_time = std::chrono::hours{1};
    if (slice_) [[unlikely]]
      look_at_slices(now);
    for (const Priority priority : queues().backlogged_anywhere()) backlog += transmitter_.queues().depth(priority);
    const Duration sending = std::max(transmitter_.link().line().free_at() - now, Duration{});
    return sending + transmitter_.link().time_for(backlog) +
           ((stopped() & priorities).empty() ? Duration{} : long_time);
  }

  /// Fills `out` with what leaves by `now`. A full `out` means that the device is taking nothing.
  void transmit(Time now, Burst& out);

  /// When transmit() next has something to do.
  Time next_deadline() const {
    if (!transmitter_.link().direct().empty()) return long_ago;
    const PrioritySet sendable = transmitter_.link().delayed().full() ? PrioritySet{} : ready();
    const Time sends_at =
        slice_ ? std::min(slice_->deadline(sendable, device_full_), control_frame_due_at())
               : std::max(sendable.empty() ? control_frame_due_at() : long_ago, transmitter_.link().line().free_at());
    return std::min(
        {sends_at, transmitter_.flow_control().gate().deadline(), transmitter_.link().delayed().deadline()});
  }

  /// Obeys a PFC frame or a credit frame from the neighbour.
  void on_control_frame(ByteView frame, Time now);
  void set_link(bool up, Time now);
  /// While the port has a hook, no frame skips its queues.
  void set_hook(EgressHook* hook, Time now);
  /// Makes up for the `lateness` before `now`, in which the worker did not run.
  void on_stall(Duration lateness, Time now);

  EgressQueues& queues() { return transmitter_.queues(); }
  EgressLink& link() { return transmitter_.link(); }
  FlowControl& flow_control() { return transmitter_.flow_control(); }

  void prefetch(PrioritySet priorities) const;
  EgressTotals totals() const { return transmitter_.totals(); }

 private:
  PrioritySet stopped() const { return transmitter_.flow_control().stopped() | owners_gate_.paused; }
  PrioritySet ready() const { return transmitter_.queues().backlogged() - stopped(); }
  Time control_frame_due_at() const { return link_up_ && is_owner_ ? transmitter_.control_frame_due_at() : never; }
  void fit_slice();
  bool open_slice(Priority priority, Time now);
  void look_at_slices(Time now);
  void follow_owner(Time now);
  void send_queued(Time now, Burst& out);
  PrioritySet passable() const;
  void record_gate(Time now);
  void review(Time now);

  PrioritySet clear_;  // the priorities that may skip the queues
  PrioritySet refused_;
  bool link_up_ = true;
  bool device_full_ = false;
  bool is_owner_;
  PortId id_;
  PortArbiter::Gate owners_gate_;  // empty on the owner
  const PortProfile& profile_;
  EgressContext& context_;
  std::unique_ptr<PortSlice> slice_;  // null unless the port is sliced
  Scheduler scheduler_;
  Transmitter transmitter_;
};

}  // namespace weft
