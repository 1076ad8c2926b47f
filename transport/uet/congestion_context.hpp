#pragma once

#include <optional>

#include "transport/congestion.hpp"
#include "transport/pacer.hpp"
#include "transport/uet/loss_timers.hpp"

namespace weft::uet {

/// UET's congestion control context (CCC): the control, the paths and the loss timers that all the connections
/// to one peer share. Sizes are nominal.
class CongestionContext {
 public:
  /// The scheme, the pool and the settings must outlive the context.
  CongestionContext(const CongestionScheme& scheme, ControlPool& controls, const NetworkProfile& network,
                    const SenderSettings& settings, std::uint64_t seed);
  void rescale(const NetworkProfile& network);
  /// Until a packet has been sent, replaces the control by a new one for the network as it is now known.
  void remake_unused_control(const CongestionScheme& scheme, ControlPool& controls);

  const NetworkProfile& network() const { return network_; }
  const SenderSettings& settings() const { return settings_; }
  LossTimers& timers() { return timers_; }
  const LossTimers& timers() const { return timers_; }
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

  void on_sent(Bytes size, Time now) {
    has_sent_ = true;
    in_flight_ += size;
    CongestionControl& control = control_at(now);
    pacer_.on_sent_below(CongestionControl::no_rate_limit, size, control.rate(), now);
    control.on_sent(size, now);
  }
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

  /// A packet with this entropy was answered in time, and with no mark. The reply had the same entropy, so the path
  /// works both ways.
  void on_proven(Entropy entropy);
  void on_timeout(Entropy entropy, Time now);
  /// The path that was proven last, unless a packet has timed out on it since.
  std::optional<Entropy> proven_path() const { return proven_; }

 private:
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
  LossTimers timers_;
  Units granted_;
  std::optional<Entropy> proven_;
  bool uses_credit_;
  bool has_sent_ = false;
  bool has_timed_out_ = false;  // since a path was last proven
  PathChooser paths_;
};

}  // namespace weft::uet
