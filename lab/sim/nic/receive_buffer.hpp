#pragma once

#include <deque>
#include <optional>

#include "lab/sim/frame_maker.hpp"
#include "lab/sim/nic/endpoint.hpp"
#include "qos/credit_link.hpp"
#include "qos/pause_sender.hpp"
#include "qos/shaper.hpp"

namespace weft::lab {

/// A NIC's receive buffer, and the link-level flow control that guards it: PFC, or credits. Frames wait here only while
/// a fault makes the host a slow receiver.
///
/// The buffer holds three times the link's headroom. It pauses at two and resumes at one, so it neither overflows nor
/// runs dry.
class ReceiveBuffer {
 public:
  /// `port` is the profile of the switch port at the far end of the link, with the NIC's own MAC address.
  ReceiveBuffer(const PortProfile& port, bool sends_pauses);

  /// With no rate, the host takes frames as they come.
  void set_drain_rate(std::optional<Rate> rate);
  /// Stops the link in these priorities, whatever the buffer holds.
  void set_storm(PrioritySet priorities) { storm_ = priorities; }

  /// Accounts for a frame that has arrived. Returns true for a credit frame, which goes no further.
  bool on_received(const Packet& packet, Time now);
  /// Accounts for a frame that the endpoint has sent.
  void on_sent(const Packet& packet, Time now);

  /// Whether a frame must go through the buffer. The MAC obeys pause frames in front of it.
  bool must_wait(const Packet& packet) const;
  /// Returns false, and drops the frame, if the buffer is full.
  bool push(Packet packet);
  /// The next frame that the host has had time to take, if any.
  Packet pop(Time now);
  Backlog backlog() const { return {drain_rate_, std::max(depth_ - headroom_, Bytes{}), 2 * headroom_}; }

  /// The pause or credit frame that is due, if any. The link must be free.
  Packet flow_control_frame(Time now, FrameMaker& frames);
  /// When pop() or flow_control_frame() next has a frame.
  Time next_deadline(Time link_free_at) const;

  /// The priorities in which the NIC may not send, for lack of credit.
  PrioritySet blocked() const { return credits_ ? credits_->starved() : PrioritySet{}; }
  /// How long the NIC has waited for credits.
  Duration time_starved(Time now) const { return credits_ ? credits_->time_starved(now) : Duration{}; }

 private:
  Priority priority_of(const Packet& packet) const;
  PrioritySet pauses_wanted() const;
  CreditLink::Held held_by_lane() const;

  PortProfile port_;
  Bytes headroom_;
  bool sends_pauses_;

  std::deque<Packet> frames_;
  Bytes depth_;
  std::optional<Rate> drain_rate_;
  Shaper drain_{std::nullopt};

  PrioritySet full_;  // the priorities that the buffer's depth has paused
  PrioritySet storm_;
  PauseSender pauses_;
  PortCounters counters_;
  std::optional<CreditLink> credits_;  // empty on a link without credits
};

}  // namespace weft::lab
