#pragma once

#include <concepts>
#include <memory>

#include "qos/flow_control/credit_link.hpp"
#include "qos/flow_control/pause_gate.hpp"
#include "qos/flow_control/pause_sender.hpp"

namespace weft {

/// The buffer that a link fills, which flow control protects: a switch port's share of the buffer, or a host's own.
template <typename Buffer>
concept ReceiveBuffer = requires(const Buffer buffer, Priority priority) {
  /// The priorities that PFC should pause.
  { buffer.pausing() } -> std::same_as<PrioritySet>;
  /// The bytes that wait in one priority, for which no credit is given back yet.
  { buffer.held(priority) } -> std::same_as<Bytes>;
  /// Whether a paused priority has drained since this was last asked, as PfcFrame::progress() counts it.
  { buffer.take_progress(priority) } -> std::same_as<std::uint8_t>;
};

/// Link-level flow control at one end of a link, a switch's or a host's. The port's profile gives each priority PFC,
/// credits or neither, and the owner need not know which. A link without credits pays one test for them.
class FlowControl {
 public:
  /// The profile and the counters must outlive this object.
  FlowControl(const PortProfile& port, PortCounters& counters);

  /// Takes the profile's new values. What the neighbour has said stands, unless the terms of the credits changed.
  void reconfigure(const PortProfile& before, Time now);
  /// Forgets all that the neighbour said, because the link went down.
  void reset(Time now);

  /// The priorities that may not send, because they are paused or out of credit.
  PrioritySet stopped() const { return gate_.paused() | starved_; }
  /// Whether on_sent() and on_received() must be told of every frame.
  bool counts_frames() const { return credits_ != nullptr; }
  void on_sent(Priority priority, std::size_t frame_size, Time now) {
    if (credits_) [[unlikely]]
      spend_credit(priority, frame_size, now);
  }
  /// Counts a frame that has arrived, whatever becomes of it.
  void on_received(ByteSpan head, std::size_t frame_size);
  /// Obeys a PFC frame or a credit frame.
  void on_control_frame(ByteView frame, Time now);

  /// When the neighbour next needs a frame from write_frame().
  Time frame_due_at(const ReceiveBuffer auto& buffer) const {
    const Time pause = pause_sender_.due_at(buffer.pausing());
    if (credits_) [[unlikely]]
      return std::min(pause, credits_->may_announce() ? credit_due_at(buffer) : credits_->next_probe());
    return pause;
  }

  /// Writes the frame that is due into `min_frame_size` bytes. A pause goes before a credit.
  void write_frame(ByteSpan frame, const ReceiveBuffer auto& buffer, Time now) {
    std::ranges::fill(frame, 0);
    ++counters_.flow_control_frames_sent;
    if (pause_sender_.due_at(buffer.pausing()) > now)
      return store(frame.data(), credits_->announce(held_in(buffer), now));
    PfcFrame pause = pause_sender_.announce(buffer.pausing(), now);
    for (const Priority priority : pause.enabled & buffer.pausing()) {
      pause.quanta[priority] = PfcFrame::xoff_quanta - buffer.take_progress(priority);
      ++counters_.priorities[priority].pauses_sent;
    }
    store(frame.data(), pause);
  }

  /// The timers of received pauses, and the watchdog.
  PauseGate& gate() { return gate_; }
  const PauseGate& gate() const { return gate_; }

  /// The longest that any priority has waited for credit, in all.
  Duration time_starved(Time now) const { return credits_ ? credits_->time_starved(now) : Duration{}; }
  void describe(Priority priority, Time now, PriorityState& state, PriorityCounters& counters) const;

 private:
  CreditLink::Held held_in(const auto& buffer) const {
    CreditLink::Held held{};
    for (const Priority priority : port_.credited) held[priority] = buffer.held(priority);
    return held;
  }
  [[gnu::noinline]] Time credit_due_at(const auto& buffer) const { return credits_->due_at(held_in(buffer)); }
  void spend_credit(Priority priority, std::size_t frame_size, Time now);
  void start_credits();

  const PortProfile& port_;
  PortCounters& counters_;
  PrioritySet starved_;                  // a copy of the credits' own, which every frame reads
  std::unique_ptr<CreditLink> credits_;  // null on a link without credits
  PauseSender pause_sender_;
  PauseGate gate_;
};

}  // namespace weft
