#pragma once

#include <algorithm>

#include "base/random.hpp"
#include "qos/egress_hook.hpp"
#include "qos/egress_link.hpp"
#include "qos/egress_queues.hpp"
#include "qos/flow_control/flow_control.hpp"
#include "qos/scheduler.hpp"

namespace weft {

/// The frames that a port accounts for in the conservation law, beside its counters.
struct EgressTotals {
  std::uint64_t queued = 0;
  std::uint64_t on_link = 0;       // counted as sent, but not yet with the driver
  std::uint64_t lost_on_link = 0;  // counted as sent, and then lost with the link
  std::uint64_t consumed = 0;      // taken by the hook
};

/// The sending side of one port. It decides which frame of its queues takes the link when, as the scheduler and flow
/// control allow.
class EgressPort {
 public:
  /// All the references must outlive the port.
  EgressPort(const QosPlan& plan, PortId id, SharedBuffer& buffer, PacketPool& pool, PortCounters& counters,
             Journal& journal);

  /// Takes the port's profile, which has changed from `before`. The queues keep their frames.
  void reconfigure(const QosPlan& plan, const PortProfile& before, Time now);

  /// Whether a frame can skip the queues and the buffer, because nothing would go ahead of it.
  bool is_clear_for(Priority priority, Time now) const {
    return clear_.has(priority) && link_.direct().room() > 0 && link_.free_at() <= now;
  }

  /// Sends a frame for which the port is clear. Returns whether that moved the port's deadline.
  bool send_direct(Packet packet, Priority priority, Time now) {
    const std::size_t size = packet.size();
    const bool is_first = link_.direct().empty();
    link_.direct().push(std::move(packet));
    link_.occupy(size, now);
    counters_.priorities[priority].count_sent(size);
    return is_first;
  }

  /// Why the port would refuse a frame now, if it would.
  MaybeDrop refusal(const PacketMetadata& frame) const {
    if (!link_up_) return Drop::link_down;
    if (flow_control_.gate().stormed().has(frame.priority)) return Drop::pfc_watchdog;
    return queues_.has_room_for(frame) ? MaybeDrop{} : Drop::queue_full;
  }

  /// Takes a frame that is charged to the buffer, and that was not refused.
  void enqueue(Packet packet, Priority priority, Time now) {
    if (queues_.push(std::move(packet), priority, pool_, now)) review(now);
  }

  /// How long a frame would wait behind all that is queued, and `backlog` more. A pause, or a lack of credit, counts
  /// as a long time.
  Duration wait(PrioritySet priorities, Bytes backlog, Time now) const {
    constexpr Duration stopped = std::chrono::hours{1};
    for (const Priority priority : queues_.backlogged()) backlog += queues_.depth(priority);
    const Duration sending = std::max(link_.free_at() - now, Duration{});
    return sending + link_.time_for(backlog) + ((flow_control_.stopped() & priorities).empty() ? Duration{} : stopped);
  }

  /// Fills `out` with what leaves by `now`. A full `out` means that the device is taking nothing.
  void transmit(Time now, Burst& out);

  /// When transmit() next has something to do.
  Time next_deadline() const {
    if (!link_.direct().empty()) return long_ago;
    const Time wants_link = !ready().empty() && !link_.delayed().full() ? long_ago : control_frame_due_at();
    return std::min(
        {std::max(wants_link, link_.free_at()), flow_control_.gate().deadline(), link_.delayed().deadline()});
  }

  /// Obeys a PFC frame or a credit frame from the neighbour.
  void on_control_frame(ByteView frame, Time now);
  void set_link(bool up, Time now);
  /// While the port has a hook, no frame skips its queues.
  void set_hook(EgressHook* hook, Time now);
  /// Makes up for the `lateness` before `now`, in which the worker did not run.
  void on_stall(Duration lateness, Time now);

  EgressQueues& queues() { return queues_; }
  EgressLink& link() { return link_; }
  FlowControl& flow_control() { return flow_control_; }

  void prefetch(PrioritySet priorities) const;
  EgressTotals totals() const { return {queues_.frames(), link_.frames(), lost_on_link_, consumed_}; }

 private:
  /// What has come in by this port, as flow control sees it.
  struct Ingress {
    SharedBuffer& buffer;
    PortId port;
    bool tells_progress = false;

    PrioritySet pausing() const { return buffer.pausing(port); }
    Bytes held(Priority priority) const { return buffer.held(port, priority); }
    std::uint8_t take_progress(Priority priority) const {
      const std::uint8_t hops = buffer.take_progress(port, priority);
      return tells_progress ? hops : 0;
    }
  };

  PrioritySet ready() const { return queues_.backlogged() - flow_control_.stopped(); }
  Time control_frame_due_at() const { return link_up_ ? flow_control_.frame_due_at(Ingress{buffer_, id_}) : never; }
  void send_queued(Time now, Burst& out);
  bool send_control_frame(Time now, Burst& out);
  void send_next(Priority priority, Time now, Burst& out);
  void drop(const Packet& packet, Drop reason);
  void discard(PrioritySet queues, Drop reason);
  void record_gate(Time now);
  void review(Time now);

  // Every frame reads the start of these members, in this order, and little of what follows each.
  PrioritySet clear_;  // the priorities that may skip the queues
  bool link_up_ = true;
  bool device_full_ = false;
  PortId id_;
  PortCounters& counters_;
  const PortProfile& profile_;
  SharedBuffer& buffer_;
  PacketPool& pool_;
  Journal& journal_;
  EgressHook* hook_ = nullptr;
  Scheduler scheduler_;
  Random random_;
  EgressLink link_;
  FlowControl flow_control_;
  EgressQueues queues_;
  std::uint64_t lost_on_link_ = 0;
  std::uint64_t consumed_ = 0;
};

}  // namespace weft
