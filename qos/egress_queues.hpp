#pragma once

#include <algorithm>
#include <optional>

#include "packet/packet_queue.hpp"
#include "packet/pool.hpp"
#include "qos/shared_buffer.hpp"

namespace weft {

/// The ingress port of a frame that the switch made itself. Such frames are not charged to the buffer.
inline constexpr PortId local_origin = 0xffff;

/// The eight queues of one port: what each holds, and how much it may. A frame's charge is refunded as it leaves.
class EgressQueues {
 public:
  /// All the references must outlive the queues.
  EgressQueues(const QosPlan& plan, PortId id, SharedBuffer& buffer, PortCounters& counters, Journal& journal);

  /// Takes the plan's new limits. The queues keep their frames.
  void configure(const QosPlan& plan);

  PrioritySet backlogged() const { return backlogged_; }
  Bytes depth(Priority priority) const { return queues_[priority].depth; }
  std::size_t frames() const;

  bool has_room_for(const PacketMetadata& frame) const {
    if (frame.ingress == local_origin) return local_frames_ < max_local_frames_;
    // A lossless queue has no limit of its own, or it would drop before its senders were paused. Nor has the edge
    // transport's share of any queue, since the transport holds back its own senders.
    if (profile_.flow_controlled().has(frame.priority) || frame.ingress >= tunnel_origin) return true;
    return depth(frame.priority) <= buffer_.threshold(profile_.priorities[frame.priority]);
  }

  bool trims(Priority priority) const { return profile_.priorities[priority].trim.has_value(); }
  /// Cuts a frame to its headers if a queue that trims is too deep for it, or in any case when `full`. Returns the new
  /// priority of a frame that it cut.
  std::optional<Priority> trim_if_congested(Packet& packet, Priority priority, bool full);

  /// Returns whether the queue was empty before.
  bool push(Packet packet, Priority priority, PacketPool& pool, Time now) {
    Queue& queue = queues_[priority];
    if (queue.frames.size() >= compact_beyond) pool.compact(packet);
    if (packet.metadata().ingress == local_origin) ++local_frames_;
    queue.depth += packet.bytes();
    if (queue.depth > burst_threshold_) {
      bursting_.add(priority);
      journal_.on_deep(id_, priority, queue.frames, packet, queue.depth, queue.frames.empty() ? now : queue.since);
    }
    queue.frames.push(std::move(packet));
    Bytes& peak = counters_.priorities[priority].peak_queue;
    peak = std::max(peak, queue.depth);
    if (backlogged_.has(priority)) return false;
    backlogged_.add(priority);
    queue.since = now;
    return true;
  }

  Packet pop(Priority priority) {
    Queue& queue = queues_[priority];
    Packet packet = queue.frames.pop();
    queue.depth -= packet.bytes();
    if (queue.frames.empty()) backlogged_.remove(priority);
    if (packet.metadata().ingress == local_origin) {
      --local_frames_;
    } else {
      buffer_.release(packet.metadata());
    }
    return packet;
  }

  /// Tells the journal of each microburst whose queue has emptied.
  void end_drained_bursts(Time now) {
    if (!(bursting_ - backlogged_).empty()) record_drained(now);
  }

  void prefetch(PrioritySet priorities) const;

 private:
  struct Queue {
    PacketQueue frames;
    Bytes depth;
    Time since;  // when the queue was last empty
  };

  void record_drained(Time now);

  PrioritySet backlogged_;
  PrioritySet bursting_;  // the queues that have passed the burst threshold since they were last empty
  PortId id_;
  const PortProfile& profile_;
  SharedBuffer& buffer_;
  PortCounters& counters_;
  Journal& journal_;
  Bytes burst_threshold_;
  std::size_t local_frames_ = 0;
  std::size_t max_local_frames_ = 0;
  PerPriority<Queue> queues_;
};

}  // namespace weft
