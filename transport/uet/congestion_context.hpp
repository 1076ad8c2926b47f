#pragma once

#include <optional>

#include "transport/congestion.hpp"
#include "transport/pacer.hpp"
#include "transport/uet/paths.hpp"

namespace weft::uet {

/// How a sender behaves toward every peer.
struct SenderSettings {
  Spraying spraying = Spraying::reps;
  /// Whether REPS reuses the path of each packet that an ACK covers, and not only of the packet that the ACK names.
  bool recycles_every_path = false;
  /// A floor under the timeout, which is otherwise 8 base round trips.
  Duration min_timeout{};
  /// A silence fails a connection once it outlasts both `retries` doublings of the timeout and `patience`.
  unsigned retries = 5;
  Duration patience{};
  /// A packet that the receiver has refused many times fails its connection after this long.
  Duration refusal_limit = Duration::max();
  /// Whether a NACK for want of buffer is flow control, which may last for any time.
  bool waits_for_buffer = false;
};

/// Exponential back-off, with a cap.
constexpr Duration doubled(Duration span, unsigned times) {
  constexpr unsigned max_doublings = 6;
  return span * (1 << std::min(times, max_doublings));
}

/// UET's congestion control context (CCC): the control, the paths and the round-trip estimates that all the connections
/// to one peer share. Sizes are nominal.
class CongestionContext {
 public:
  /// The scheme, the pool and the settings must outlive the context.
  CongestionContext(const CongestionScheme& scheme, ControlPool& controls, const NetworkProfile& network,
                    const SenderSettings& settings, std::uint64_t seed);
  void rescale(const NetworkProfile& network);

  const NetworkProfile& network() const { return network_; }
  const SenderSettings& settings() const { return settings_; }
  PathChooser& paths() { return paths_; }
  bool can_change_path() const { return settings_.spraying != Spraying::single; }

  const CongestionControl& control() const { return *control_; }
  void advance(Time now) { control_->advance(now); }
  Bytes window() const { return control_->window(); }
  /// Whether the window and the credit allow another packet. A window smaller than a packet still allows one at a time.
  bool has_room() const {
    return (in_flight_ + network_.mtu <= window() || in_flight_ == Bytes{}) && control_->credit() > Bytes{};
  }

  /// Whether the rate allows another packet too. Call advance() first.
  bool may_send(Time now) const { return has_room() && next_start() <= now; }
  /// When may_send() can next change with no news from the network.
  Time next_change(Time now) const {
    return std::min(control_->next_change(), next_start() > now ? next_start() : never);
  }

  void on_sent(Bytes size, Time now);
  /// Fills in the event's `in_flight`, as on_loss() does.
  void on_ack(AckEvent ack, Time now);
  void on_loss(Bytes size, LossEvent::Cause cause, Time now);
  /// Takes bytes out of flight for a reason that says nothing about congestion.
  void forget(Bytes size) { in_flight_ -= size; }

  // Grants and targets are cumulative on the wire, so a lost or late one does no harm.
  bool uses_credit() const { return uses_credit_; }
  Units credit_target(Bytes backlog) const { return granted_ + units_for(control_->credit_wanted(backlog)); }
  void on_grant(Units granted, Time now);
  void on_credit_timeout(Time now) { control_at(now).on_credit_timeout(now); }

  Duration latest_round_trip() const { return latest_round_trip_; }
  /// How long after it was sent a packet is taken for lost, once a later packet has arrived.
  Duration reordering_limit() const { return latest_round_trip_ + spread_; }
  /// How long after it was sent a packet is taken for lost, when no later packet has arrived.
  Duration timeout() const;
  /// A packet that was taken for lost had only been slow.
  void on_spurious_resend(Duration round_trip);
  void on_needed_resend();

  /// A poll is a control packet that asks for an answer. `count` is how many polls in a row have had none.
  Duration wait_after_polls(unsigned count) const;
  bool are_polls_spent(unsigned count) const { return count > std::max(settings_.retries, quick_polls_); }

  /// A packet with this entropy was answered in time, and with no mark. The reply had the same entropy, so the path
  /// works both ways.
  void on_proven(Entropy entropy);
  void on_timeout(Entropy entropy, Time now);
  /// The path that was proven last, unless a packet has timed out on it since.
  std::optional<Entropy> proven_path() const { return proven_; }

 private:
  Duration min_spread() const { return 2 * network_.base_rtt + ack_delay(network_.base_rtt); }
  Time next_start() const { return pacer_.next_below(CongestionControl::no_rate_limit, control_->rate()); }
  CongestionControl& control_at(Time now) {
    advance(now);
    return *control_;
  }

  const SenderSettings& settings_;
  NetworkProfile network_;
  ControlPtr control_;
  Pacer pacer_;
  Bytes in_flight_;
  Duration latest_round_trip_;
  Duration spread_;             // how much slower one path can be than another
  Duration late_round_trip_{};  // of a packet that was given up too soon; zero again at the next timely sample
  Units granted_;
  unsigned quick_polls_;  // how many polls go without back-off
  std::optional<Entropy> proven_;
  bool uses_credit_;
  bool has_round_trip_ = false;
  bool has_timed_out_ = false;  // since a path was last proven
  PathChooser paths_;
};

}  // namespace weft::uet
