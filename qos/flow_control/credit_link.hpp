#pragma once

#include <optional>

#include "base/serial_number.hpp"
#include "net/credit_frame.hpp"
#include "qos/profile.hpp"

namespace weft {

/// One end of a link with credit-based flow control, a switch's or a host's. In each lane it sends only what the
/// neighbour has room for, and tells the neighbour how much room it has itself. Every frame carries the running count
/// of what was sent, so credit that a lost frame took with it comes back.
class CreditLink {
 public:
  /// What the owner still holds of all that arrived in each lane.
  using Held = PerPriority<Bytes>;

  explicit CreditLink(const PortProfile& port);

  PrioritySet lanes() const { return lanes_; }
  /// The lanes that lack the credit for a frame of the largest size.
  PrioritySet starved() const { return starved_; }
  /// How long a lane has waited for credit, not counting the time before the neighbour's first credit frame.
  Duration time_starved(Priority lane, Time now) const;
  /// The longest such wait of any lane.
  Duration time_starved(Time now) const;

  // on_sent() and on_received() ignore a priority that has no credits.
  void on_sent(Priority priority, std::size_t frame_size, Time now);
  void on_received(Priority priority, std::size_t frame_size);
  void on_frame(const CreditFrame& frame, Time now);

  /// When announce() next has a frame.
  Time due_at(const Held& held) const { return lane_to_announce(held) ? long_ago : next_probe_; }
  /// Whether due_at() can depend on what is held. Mostly it cannot, and is then next_probe().
  bool may_announce() const { return !candidates_.empty(); }
  Time next_probe() const { return next_probe_; }
  CreditFrame announce(const Held& held, Time now);

  /// Forgets all that the neighbour said, because the link went down.
  void reset(Time now);

 private:
  using Cells = SerialNumber<32>;

  struct VirtualLane {
    std::int32_t window = 0;
    Cells sent;
    Cells sent_told;
    std::optional<Cells> limit;     // the neighbour's credit limit, once it has sent one
    std::optional<Cells> received;  // cells that have arrived; empty until the neighbour has sent its count
    Cells granted;
    bool owes_frame = true;
    bool asks = false;
    Time starved_since = never;
    Duration starved_before{};
  };

  static Cells grant(const VirtualLane& lane, Bytes held);
  static bool needs_frame(const VirtualLane& lane, Bytes held);
  std::optional<Priority> lane_to_announce(const Held& held) const;
  void update_candidate(Priority priority) { candidates_.set(priority, needs_frame(states_[priority], Bytes{})); }
  void review(Priority priority, Time now);
  void book_probe(Time now);

  MacAddress mac_;
  PrioritySet lanes_;
  PrioritySet starved_;
  PrioritySet candidates_;  // the lanes that would need a frame if the owner held nothing
  std::int32_t largest_frame_;
  Duration probe_interval_{};
  Time next_probe_ = never;
  unsigned probes_ = 0;  // probes sent since all lanes last had credit
  unsigned unanswered_ = 0;
  PerPriority<VirtualLane> states_;
};

}  // namespace weft
