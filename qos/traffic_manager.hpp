#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "qos/counters.hpp"
#include "qos/egress_port.hpp"
#include "qos/handover.hpp"
#include "qos/port_list.hpp"
#include "qos/shard_exchange.hpp"
#include "qos/shared_buffer.hpp"

namespace weft {

/// Where a frame came from, as the buffer sees it.
struct Arrival {
  PortId port = local_origin;
  Priority priority = 0;
  bool tunnelled = false;    // the frame is charged to the edge transport, and not to the port
  std::uint16_t size = 0;    // the size as received, whatever headers have come or gone since
  std::uint16_t copies = 1;  // how many copies a flood has made of the frame
};

/// One shard's ports and counters at an instant.
struct TrafficReport {
  std::vector<PortCounters> counters;
  std::vector<PerPriority<PriorityState>> states;
  /// Frames queued here or handed to other shards, less those taken from them. The sum over all shards is the number
  /// of frames that wait.
  std::int64_t waiting = 0;
  std::uint64_t on_link = 0;  // counted as sent, but still in weft's hands
  std::uint64_t lost_on_link = 0;
  std::uint64_t consumed = 0;
  FormerPorts former;
  DropCounts local_drops;  // drops of the switch's own frames, which came by no port
};

/// One shard's half of the switch that lies after forwarding: the buffer, and its queues for each port. Frames for
/// a port that is not sliced are handed to the port's owner.
class TrafficManager {
 public:
  /// The plan, the exchange and the pool must outlive the manager.
  TrafficManager(const QosPlan& plan, ShardId shard, ShardExchange& exchange, PacketPool& pool);
  TrafficManager(const TrafficManager&) = delete;
  TrafficManager& operator=(const TrafficManager&) = delete;

  /// Takes a plan that has changed from `before`, once the exchange has room for it. No other shard may be running.
  void reconfigure(const QosPlan& before, Time now);

  /// Takes a finished frame for `egress`: straight to the wire, into a queue, or to a named drop.
  void enqueue(Packet&& packet, PortId egress, const Arrival& arrival, Time now) {
    if (packet.size() < min_frame_size) [[unlikely]]
      packet.pad_to(min_frame_size);
    EgressPort* port = outlets_[egress];
    if (port != nullptr && port->is_clear_for(arrival.priority, now)) [[likely]] {
      if (port->send_direct(std::move(packet), arrival.priority, now)) [[unlikely]]
        woken_.add(egress);
    } else {
      queue_frame(packet.release(), egress, arrival, now);
    }
  }

  /// Charges a frame that arrived by a port to the buffer, or counts it as dropped and returns false.
  /// It is to wait for an egress port, the edge transport or a pacer.
  bool charge(const Packet& packet, const Arrival& arrival, PortId waits_for);
  /// Charges a run of frames at once, as SharedBuffer::admit_all() allows. Otherwise it charges nothing.
  std::optional<BufferAccount> charge_run(PortId ingress, Priority priority, Bytes charges, PortId waits_for);
  /// Call this after the last enqueue() of a burst. Until then its frames may be in no queue and no account.
  void end_burst(Time now) {
    runs_.close_all([&](const OpenRuns::Key& key, Run& run) { end_run(key, run, now); });
  }

  /// Counts a drop against a port, or `local_origin`. The packet may be empty.
  void drop(const Packet& packet, PortId port, Drop reason) {
    ++(port == local_origin ? local_drops_ : counters_[port].drops)[reason];
    journal_.on_drop(port, reason, packet);
  }

  /// How long a frame would wait at a port, behind `more` than it holds. For a port that it hands over to, that is as
  /// of the last exchange(), with what this shard has said to expect() since.
  Duration wait_at(PortId port, Priority priority, Bytes more, Time now) {
    if (outlets_[port] != nullptr) return ports_[port]->wait(PrioritySet{1U << priority}, more, now);
    return std::max(drained_at_[port] - now, Duration{}) + more / plan_.ports[port].nominal_speed;
  }
  void expect(PortId port, std::size_t frame_size, Time now) {
    if (outlets_[port] == nullptr)
      drained_at_[port] = std::max(drained_at_[port], now) + wire_size(frame_size) / plan_.ports[port].nominal_speed;
  }

  /// Obeys a PFC or credit frame from any of a port's receive queues. Returns false if too many already wait for the
  /// shard that owns the port.
  bool take_control_frame(Packet packet, PortId port, Time now);
  /// Counts a frame against the credit of the port that it arrived by, which must have credits.
  void count_arrival(const Packet& packet, PortId port) {
    woken_.add(port);
    ports_[port]->flow_control().on_received(packet.head(), packet.size());
  }

  /// The priorities that the port's watchdog discards. For another shard's port that is as of its last exchange().
  PrioritySet stormed(PortId port) const {
    if (owns(port)) return ports_[port]->flow_control().gate().stormed();
    return exchange_.ledger(plan_.ports[port].shard).ports[port].stormed.load(std::memory_order_relaxed);
  }

  /// Hands a packet that arrived by a port to another shard's edge transport. It stays charged until that takes it.
  void pass_to_transport(Packet packet, ShardId shard, const Arrival& arrival);
  PacketQueue& transport_inbox() { return transport_inbox_; }

  /// Trades frames and buffer accounts with the other shards. Returns a mask of the shards that now have work, this
  /// one included.
  std::uint64_t exchange(Time now);
  /// Takes up to a burst from each other shard, as exchange() does. Returns whether there was any.
  bool take_handed_over(Time now);
  /// Whether frames wait for room in another shard's ring.
  bool has_unsent() const { return handover_.has_unsent(); }

  /// Returns a mask of the shards that should look at their slices of the ports, since this was last asked.
  std::uint64_t take_wakeups() {
    const std::uint64_t all = ~std::uint64_t{} >> (max_shards - plan_.shards);
    return std::exchange(egress_.to_wake, 0) & all & ~shard_bit(shard_);
  }

  bool owns(PortId port) const { return plan_.ports[port].shard == shard_; }
  /// Every shard has every port, but one that is neither sliced nor its own gets no frames.
  EgressPort& port(PortId port) { return *ports_[port]; }
  const EgressPort& port(PortId port) const { return *ports_[port]; }
  SharedBuffer& buffer() { return buffer_; }
  Journal& journal() { return journal_; }
  PortCounters& counters(PortId port) { return counters_[port]; }

  /// The ports whose next deadline may have moved since the list was last drained.
  PortList& woken() { return woken_; }

  /// Starts to fetch what frames of these priorities touch, as they arrive by a port of this shard or leave by it.
  void prefetch(PortId port, PrioritySet priorities) const;

  /// How one egress queue of this shard stands. It adds the running pause and wait for credit to `counters`.
  PriorityState state_of(PortId port, Priority priority, Time now, PriorityCounters& counters) const;
  /// Adds to a new report. Its vectors must already have an entry for each port, since this runs on the worker.
  void report(Time now, TrafficReport& report) const;

 private:
  void add_ports();
  void queue_frame(rte_mbuf* frame, PortId egress, const Arrival& arrival, Time now);
  void start_run(rte_mbuf* frame, PortId egress, const Arrival& arrival, Time now);
  void end_run(const OpenRuns::Key& key, Run& run, Time now);
  std::optional<Charge> admit(const Packet& packet, const Arrival& arrival, PortId waits_for);
  void buffer_frame(Packet packet, PortId egress, const Arrival& arrival, Time now);
  bool buffer_trimmed(Packet& packet, PortId egress, const Arrival& arrival, Time now);
  void trade_loads(Time now);
  void publish_storms();
  void accept_handed_over(Packet packet, Time now);

  const QosPlan& plan_;
  ShardId shard_;
  ShardExchange& exchange_;
  PacketPool& pool_;
  std::vector<PortCounters> counters_;
  PortList woken_;
  Journal journal_;
  SharedBuffer buffer_;
  std::vector<EgressPort*> outlets_;  // by port; null where frames are handed over
  EgressContext egress_;
  std::vector<std::unique_ptr<EgressPort>> ports_;
  Handover handover_;
  std::vector<Time> drained_at_;
  PacketQueue transport_inbox_;
  std::uint64_t control_frames_taken_ = 0;
  FormerPorts former_;
  DropCounts local_drops_;
  OpenRuns runs_;
};

}  // namespace weft
