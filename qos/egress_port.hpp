#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>

#include "base/random.hpp"
#include "packet/burst.hpp"
#include "packet/packet_queue.hpp"
#include "packet/pool.hpp"
#include "qos/credit_link.hpp"
#include "qos/delay_line.hpp"
#include "qos/pause_gate.hpp"
#include "qos/pause_sender.hpp"
#include "qos/scheduler.hpp"
#include "qos/shaper.hpp"
#include "qos/shared_buffer.hpp"

namespace weft {

/// The ingress port of a frame that the switch made itself. Such frames are not charged to the buffer.
inline constexpr PortId local_origin = 0xffff;

/// Past this many frames in a queue, the next ones will wait long enough to be worth moving out of receive buffers.
inline constexpr std::size_t compact_beyond = 64;

/// Sees each frame of a port as it leaves its queue, after any mark. It must not call back into the port.
class DepartureHook {
 public:
  virtual ~DepartureHook() = default;
  /// Returns true to keep the frame off the link.
  virtual bool consumes(const Packet& packet, Priority priority, Time now) = 0;
};

/// The sending side of one port: eight queues, and all that decides which frame leaves when.
class EgressPort {
 public:
  EgressPort(const QosPlan& plan, PortId id, SharedBuffer& buffer, PacketPool& pool, PortCounters& counters,
             Journal& journal);

  /// After its profile has changed from `before`. Its queues keep their frames.
  void reconfigure(const QosPlan& plan, const PortProfile& before, Time now);

  /// Whether a frame can skip the queues and the buffer, because nothing would go ahead of it.
  bool is_clear_for(Priority priority, Time now) const {
    return clear_.has(priority) && direct_.room() > 0 && shaper_.free_at() <= now;
  }

  /// Returns whether that moved its deadline.
  bool send_direct(Packet packet, Priority priority, Time now) {
    const std::size_t size = packet.size();
    const bool is_first = direct_.empty();
    direct_.push(std::move(packet));
    occupy_link(size, now);
    count_sent(priority, size);
    return is_first;
  }

  /// Why the queue would refuse a frame now, if it would.
  MaybeDrop refusal(const PacketMetadata& frame) const {
    if (!link_up_) return Drop::link_down;
    if (gate_.stormed().has(frame.priority)) return Drop::pfc_watchdog;
    if (frame.ingress == local_origin) return local_frames_ < max_local_frames_ ? MaybeDrop{} : Drop::queue_full;
    // A lossless queue has no limit of its own, or it would drop before its senders were paused.
    // Nor has the edge transport's share of any queue: it holds back its own senders.
    if (profile_.flow_controlled().has(frame.priority) || frame.ingress >= tunnel_origin) return {};
    const Bytes limit = buffer_.threshold(profile_.priorities[frame.priority]);
    return queues_[frame.priority].depth > limit ? Drop::queue_full : MaybeDrop{};
  }

  bool trims(Priority priority) const { return profile_.priorities[priority].trim.has_value(); }
  /// For a queue that trims: cuts the frame if it is too deep for it, or in any case when `full`. Returns the priority
  /// of one that it cut.
  std::optional<Priority> trim_if_congested(Packet& packet, Priority priority, bool full);

  /// Takes a frame that is charged to the buffer, and that was not refused.
  void enqueue(Packet packet, Priority priority, Time now) {
    Queue& queue = queues_[priority];
    if (queue.frames.size() >= compact_beyond) pool_.compact(packet);
    if (packet.metadata().ingress == local_origin) ++local_frames_;
    queue.depth += packet.bytes();
    if (queue.depth > burst_threshold_) {
      bursting_.add(priority);
      journal_.on_deep(id_, priority, queue.frames, packet, queue.depth, queue.frames.empty() ? now : queue.since);
    }
    queue.frames.push(std::move(packet));
    Bytes& peak = counters_.priorities[priority].peak_queue;
    peak = std::max(peak, queue.depth);
    if (backlogged_.has(priority)) return;
    backlogged_.add(priority);
    queue.since = now;
    review(now);
  }

  /// How long a frame would wait behind all that is here now, and `backlog` more. A pause, or a lack of credit, counts
  /// as a long time.
  Duration wait(PrioritySet priorities, Bytes backlog, Time now) const {
    constexpr Duration paused = std::chrono::hours{1};
    for (const Priority priority : backlogged_) backlog += queues_[priority].depth;
    const Duration sending = std::max(shaper_.free_at() - now, Duration{});
    return sending + time_for(backlog) + ((stopped() & priorities).empty() ? Duration{} : paused);
  }

  /// Fills `out` with what leaves by `now`. A full `out` means that the device is taking nothing.
  void transmit(Time now, Burst& out);

  /// When transmit() next has something to do.
  Time next_deadline() const {
    if (!direct_.empty()) return long_ago;
    const Time wants_link = !ready().empty() && !delayed_.full() ? long_ago : flow_control_due_at();
    return std::min({std::max(wants_link, shaper_.free_at()), gate_.deadline(), delayed_.deadline()});
  }

  void on_pause_frame(const PfcFrame& frame, Time now);
  // These two are for a port with credits.
  void on_credit_frame(const CreditFrame& frame, Time now);
  void on_received(Priority priority, std::size_t frame_size) { credits_->on_received(priority, frame_size); }
  void set_link(bool up, Time now);
  /// Thresholds, headroom and the length of a pause quantum stay as they were planned.
  void set_speed(Rate speed);
  /// While it has one, no frame skips the queues.
  void set_hook(DepartureHook* hook, Time now);
  /// The worker did not run for `lateness` before `now`.
  void on_stall(Duration lateness, Time now);

  void prefetch(PrioritySet priorities) const;

  PrioritySet stormed() const { return gate_.stormed(); }
  /// Null unless it has lanes.
  const CreditLink* credits() const { return credits_.get(); }
  std::size_t frames_held() const;
  /// Frames counted as sent that the driver does not have yet.
  std::size_t frames_on_link() const { return direct_.size() + delayed_.size(); }
  /// Frames counted as sent that then could not be.
  std::uint64_t lost_on_link() const { return lost_on_link_; }
  std::uint64_t consumed_by_hook() const { return consumed_; }
  void describe(Priority priority, Time now, PriorityState& state, PriorityCounters& counters) const;

 private:
  struct Queue {
    PacketQueue frames;
    Bytes depth;
    Time since;  // it was last empty
  };

  static Bytes burst_threshold_of(const QosPlan& plan) {
    return plan.operated ? plan.burst_threshold : Bytes{std::numeric_limits<std::int64_t>::max()};
  }

  Duration time_for(Bytes size) const {
    return Duration{static_cast<std::int64_t>(static_cast<double>(size.count) * nanoseconds_per_byte_)};
  }
  PrioritySet stopped() const { return gate_.paused() | starved_; }
  PrioritySet ready() const { return backlogged_ - stopped(); }
  Time flow_control_due_at() const {
    if (!link_up_) return never;
    const Time pause = pause_sender_.due_at(buffer_.pausing(id_));
    if (credits_) [[unlikely]]
      return std::min(pause, credit_due_at());
    return pause;
  }

  void occupy_link(std::size_t frame_size, Time now) {
    if (!shaper_.has_speed()) return;
    // A port may make up for its worker's lateness, but not for its own idleness.
    const bool late = waiting_for_link_ || now < catching_up_until_;
    shaper_.occupy(frame_size, now - (late ? slack_.catch_up : slack_.idle_credit));
  }

  void count_sent(Priority priority, std::size_t frame_size) {
    ++counters_.priorities[priority].tx_frames;
    counters_.priorities[priority].tx_bytes += frame_size;
  }

  void send_queued(Time now, Burst& out);
  bool send_flow_control(Time now, Burst& out);
  void write_pause_frame(const Packet& packet, Time now);
  void send_next(Priority priority, Time now, Burst& out);
  bool survives_marking(const Packet& packet, Priority priority);
  void put_on_link(Packet packet, Time now, Burst& out);
  Packet dequeue(Priority priority);
  void drop(const Packet& packet, Drop reason) {
    ++counters_.drops[reason];
    journal_.on_drop(id_, reason, packet);
  }
  void discard(PrioritySet queues, Drop reason);
  void note_gate(Time now);
  void note_drained(Time now);
  void review(Time now);

  // In egress_port_inspection.cpp.
  bool inspect(const Packet& packet, Priority priority, Time now);
  void fill_in_probe(const Packet& packet, Priority priority, Time now) const;
  CreditLink::Held held_by_lane() const;
  Time credit_due_at() const;
  void write_credit_frame(const Packet& packet, Time now);

  PrioritySet clear_;  // the priorities that may skip the queues
  PrioritySet backlogged_;
  PrioritySet starved_;  // of credit
  PrioritySet bursting_;
  bool inspects_;
  bool link_up_ = true;
  bool waiting_for_link_ = false;
  bool device_full_ = false;
  PortId id_;
  Shaper shaper_;
  Time catching_up_until_ = long_ago;
  TimingSlack slack_;
  PortCounters& counters_;
  const PortProfile& profile_;
  SharedBuffer& buffer_;
  PacketPool& pool_;
  DepartureHook* hook_ = nullptr;
  std::unique_ptr<CreditLink> credits_;  // null unless it has lanes
  PauseSender pause_sender_;
  Scheduler scheduler_;
  DelayLine delayed_;
  Random random_;
  Burst direct_;  // every frame reads what lies above, and little of what lies below
  PauseGate gate_;
  PerPriority<Queue> queues_;
  Bytes burst_threshold_;
  Journal& journal_;
  std::size_t local_frames_ = 0;
  std::size_t max_local_frames_;
  std::uint64_t lost_on_link_ = 0;
  std::uint64_t consumed_ = 0;
  Rate speed_;
  double nanoseconds_per_byte_;
};

}  // namespace weft
