#pragma once

#include "base/random.hpp"
#include "qos/egress_hook.hpp"
#include "qos/egress_link.hpp"
#include "qos/egress_queues.hpp"
#include "qos/flow_control/flow_control.hpp"

namespace weft {

/// The frames that a port accounts for in the conservation law, beside its counters.
struct EgressTotals {
  std::uint64_t queued = 0;
  std::uint64_t on_link = 0;       // counted as sent, but not yet with the driver
  std::uint64_t lost_on_link = 0;  // counted as sent, and then lost with the link
  std::uint64_t consumed = 0;      // taken by the hook
};

/// What the egress ports of one shard share. All that it refers to must outlive them.
struct EgressContext {
  const QosPlan& plan;
  ShardId shard;
  ShardExchange& exchange;
  PacketPool& pool;
  SharedBuffer& buffer;
  Journal& journal;
  QueueBlocks blocks{};
  std::uint64_t to_wake = 0;  // a mask of the shards that a slice has news for
};

/// Takes frames from a port's queues to its link, when the EgressPort says so. On the way it marks them, shows them to
/// the hook, and applies the link's faults.
class Transmitter {
 public:
  /// The references must outlive the transmitter.
  Transmitter(EgressContext& context, PortId id, PortCounters& counters);

  /// Sends a frame that skips the queues. Returns whether it is the first since the driver last asked.
  bool send_direct(Packet packet, Priority priority, Time now) {
    const std::size_t size = packet.size();
    const bool is_first = link_.direct().empty();
    link_.direct().push(std::move(packet));
    link_.line().occupy(wire_size(size), now);
    counters_.priorities[priority].count_sent(size);
    return is_first;
  }
  /// Sends frames of one queue until they have taken the allowance. Returns the line bytes that they took, which the
  /// caller must pay for.
  Bytes send_run(Priority priority, Bytes allowance, Time now, Burst& out);

  Time control_frame_due_at() const { return flow_control_.frame_due_at(Ingress{context_.buffer, id_}); }
  /// Returns false if the pool has no packet for it.
  bool send_control_frame(Time now, Burst& out);

  void discard(PrioritySet queues, Drop reason, Time now);
  /// Drops all that is queued or on the link, and forgets what the neighbour said.
  void on_link_down(Time now);

  void set_hook(EgressHook* hook) { hook_ = hook; }
  /// Whether a frame needs nothing but its mark on the way out. After its delay is removed, a port is not plain until
  /// the frames on the wire have arrived.
  bool is_plain() const {
    const bool impaired = link_.delayed().enabled() || link_.delayed().size() > 0 || profile_.loss.value > 0;
    return !impaired && hook_ == nullptr && !flow_control_.counts_frames();
  }

  EgressQueues& queues() { return queues_; }
  const EgressQueues& queues() const { return queues_; }
  EgressLink& link() { return link_; }
  const EgressLink& link() const { return link_; }
  FlowControl& flow_control() { return flow_control_; }
  const FlowControl& flow_control() const { return flow_control_; }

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

  Bytes mark_run(Burst& run, Priority priority, Bytes depth);
  Bytes send_with_care(Packet packet, Priority priority, Time now, Burst& out);
  void drop(const Packet& packet, Drop reason);

  // Every frame reads the start of these members, in this order, and little of what follows each.
  PortId id_;
  PortCounters& counters_;
  const PortProfile& profile_;
  EgressContext& context_;
  EgressHook* hook_ = nullptr;
  Random random_;
  EgressLink link_;
  FlowControl flow_control_;
  EgressQueues queues_;
  std::uint64_t lost_on_link_ = 0;
  std::uint64_t consumed_ = 0;
};

}  // namespace weft
