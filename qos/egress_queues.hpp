#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "packet/burst.hpp"
#include "packet/pool.hpp"
#include "qos/run.hpp"
#include "qos/shared_buffer.hpp"

namespace weft {

/// The eight queues of one port on one shard: what each holds, and how much it may. A frame's charge is refunded as it
/// leaves. A queue's depth includes what the port's other slices hold, so limits, marks and trims follow the whole.
class EgressQueues {
 public:
  /// All the references must outlive the queues.
  EgressQueues(const QosPlan& plan, PortId id, SharedBuffer& buffer, QueueBlocks& blocks, PortCounters& counters,
               Journal& journal);
  EgressQueues(const EgressQueues&) = delete;
  EgressQueues& operator=(const EgressQueues&) = delete;
  ~EgressQueues();

  /// Takes the plan's new limits. The queues keep their frames.
  void configure(const QosPlan& plan);

  PrioritySet backlogged() const { return backlogged_; }
  Bytes depth(Priority priority) const { return queues_[priority].depth; }
  std::size_t frames() const;

  /// What this slice holds in one queue.
  struct Backlog {
    Bytes depth;
    Bytes line_bytes;
    Bytes first_frame;  // in line bytes too
  };
  Backlog backlog(Priority priority) const;
  Bytes own_depth(Priority priority) const { return depth(priority) - elsewhere_[priority]; }
  PrioritySet backlogged_elsewhere() const { return backlogged_elsewhere_; }
  PrioritySet backlogged_anywhere() const { return backlogged_ | backlogged_elsewhere_; }
  void set_depth_elsewhere(Priority priority, Bytes depth);

  bool has_room_for(Priority priority, PortId ingress) const {
    if (ingress == local_origin) return local_frames_ < max_local_frames_;
    // A lossless queue has no limit of its own, or it would drop before its senders were paused. Nor has the edge
    // transport's share of any queue, since the transport holds back its own senders.
    if (profile_.flow_controlled().has(priority) || ingress == tunnel_origin) return true;
    return depth(priority) <= buffer_.threshold(profile_.priorities[priority]);
  }

  bool trims(Priority priority) const { return profile_.priorities[priority].trim.has_value(); }
  /// Cuts a frame to its headers if a queue that trims is too deep for it, or in any case when `full`. Returns the new
  /// priority of a frame that it cut.
  std::optional<Priority> trim_if_congested(Packet& packet, Priority priority, bool full);

  /// Returns whether the queue was empty before.
  bool push(Packet packet, Priority priority, Charge charge, PacketPool& pool, Time now) {
    Queue& queue = queues_[priority];
    if (is_crowded()) [[unlikely]]
      pool.compact(packet);
    if (charge.account.ingress == local_origin) [[unlikely]]
      ++local_frames_;
    queue.depth += packet.bytes();
    if (queue.depth > burst_threshold_) {
      bursting_.add(priority);
      journal_.on_deep(id_, priority, queue.frames, packet, queue.depth, queue.frames.empty() ? now : queue.since);
    }
    const auto size = static_cast<std::uint16_t>(packet.size());
    queue.frames.push({packet.release(), std::bit_cast<std::uint32_t>(charge.account), charge.bytes, size}, blocks_);
    note_peak(priority);
    if (backlogged_.has(priority)) return false;
    backlogged_.add(priority);
    queue.since = now;
    return true;
  }

  /// Whether a run can join a queue that is not empty, with no frame of it refused, trimmed or the start of a
  /// microburst.
  bool takes_whole(const Run& run, Priority priority) const;
  /// Takes the frames of such a run, which have been charged.
  void push_run(Run& run, Priority priority, PacketPool& pool);

  /// Fills an empty burst from a queue that is not empty: with `max_frames` at most, and only until they take
  /// `allowance` line bytes. Neighbours in the queue with the same account take one refund.
  void pop_run(Priority priority, Bytes allowance, std::size_t max_frames, Burst& run) {
    Queue& queue = queues_[priority];
    do {
      const std::span<const QueuedFrame> front = queue.frames.front_frames();
      const QueuedFrame* const end = front.data() + std::min(front.size(), max_frames - run.size());
      const QueuedFrame* next = front.data();
      const std::uint32_t account = next->account;
      rte_mbuf** taken = run.end();
      Bytes charges;
      const Bytes before = allowance;
      do {
        Packet::prefetch(*taken++ = next->mbuf);
        charges += Bytes{next->charge};
        allowance -= wire_size(next->size);
        ++next;
      } while (next != end && allowance > Bytes{} && next->account == account);
      const auto count = static_cast<std::size_t>(next - front.data());
      run.adopt(count);
      queue.depth -= before - allowance - static_cast<std::int64_t>(count) * wire_size(0);
      queue.frames.forget_front(count, blocks_);
      refund(account, charges, count);
    } while (!queue.frames.empty() && run.size() < max_frames && allowance > Bytes{});
    if (queue.frames.empty()) {
      backlogged_.remove(priority);
    } else {
      Packet::prefetch(queue.frames.front().mbuf);
    }
  }

  /// Empties the queues into `take(Packet)`. The frames stay charged, as their metadata says.
  void surrender(const std::function<void(Packet)>& take);

  /// Tells the journal of each microburst whose queue has emptied.
  void end_drained_bursts(Time now) {
    if (!(bursting_ - backlogged_).empty()) record_drained(now);
  }

  void prefetch(PrioritySet priorities) const;

 private:
  struct Queue {
    FrameQueue frames;
    Bytes depth;
    Time since;  // when the queue was last empty
  };

  bool is_crowded() const { return blocks_.in_use() >= uncompacted_frames / QueueBlocks::Block::capacity; }
  void note_peak(Priority priority) {
    Bytes& peak = counters_.priorities[priority].peak_queue;
    peak = std::max(peak, depth(priority));
  }
  void refund(std::uint32_t account_bits, Bytes charges, std::size_t frames) {
    const auto account = std::bit_cast<BufferAccount>(account_bits);
    if (account.ingress == local_origin) {
      local_frames_ -= frames;
    } else {
      buffer_.release(account, charges, id_);
    }
  }
  void record_drained(Time now);

  PrioritySet backlogged_;
  PrioritySet bursting_;  // the queues that have passed the burst threshold since they were last empty
  PrioritySet backlogged_elsewhere_;
  PortId id_;
  const PortProfile& profile_;
  SharedBuffer& buffer_;
  QueueBlocks& blocks_;
  PortCounters& counters_;
  Journal& journal_;
  Bytes burst_threshold_;
  std::size_t local_frames_ = 0;
  std::size_t max_local_frames_ = 0;
  PerPriority<Queue> queues_;
  PerPriority<Bytes> elsewhere_{};
};

}  // namespace weft
