#include "transport/uet/congestion_context.hpp"

#include <utility>

namespace weft::uet {
namespace {

/// How long REPS stays frozen after a timeout: its paper's 10 ms, in round trips of the paper's network.
constexpr int round_trips_frozen = 1000;

/// A silence on one path says little about the others: when one of two uplinks loses all, three round trips in four
/// fail. So a sender that has other paths polls on one at each timeout, for as long as a doubling timer would have run.
unsigned quick_polls_for(const SenderSettings& settings) {
  if (settings.spraying == Spraying::single) return 0;
  Duration timeouts{};
  for (unsigned retry = 0; retry <= settings.retries; ++retry) timeouts += doubled(Duration{1}, retry);
  return static_cast<unsigned>(timeouts.count()) - 1;
}

}  // namespace

CongestionContext::CongestionContext(const CongestionScheme& scheme, ControlPool& controls,
                                     const NetworkProfile& network, const SenderSettings& settings, std::uint64_t seed)
    : settings_{settings},
      network_{network},
      control_{scheme.make_control(network, controls)},
      latest_round_trip_{network.base_rtt},
      spread_{min_spread()},
      quick_polls_{quick_polls_for(settings)},
      uses_credit_{scheme.needs().has(Need::credit)},
      paths_{settings.spraying, seed,
             settings.recycles_every_path ? PathChooser::longest_ring : PathChooser::usual_ring} {}

void CongestionContext::rescale(const NetworkProfile& network) {
  if (network == network_) return;
  spread_ -= min_spread();
  network_ = network;
  spread_ += min_spread();
  if (!has_round_trip_) latest_round_trip_ = network.base_rtt;
  control_->on_network_change(network);
}

void CongestionContext::on_sent(Bytes size, Time now) {
  in_flight_ += size;
  CongestionControl& control = control_at(now);
  pacer_.on_sent_below(CongestionControl::no_rate_limit, size, control.rate(), now);
  control.on_sent(size, now);
}

void CongestionContext::on_ack(AckEvent ack, Time now) {
  ack.in_flight = in_flight_ -= ack.size;
  if (ack.round_trip) {
    latest_round_trip_ = *ack.round_trip;
    late_round_trip_ = {};
    has_round_trip_ = true;
  }
  control_at(now).on_ack(ack, now);
}

void CongestionContext::on_loss(Bytes size, LossEvent::Cause cause, Time now) {
  in_flight_ -= size;
  control_at(now).on_loss({size, cause, in_flight_}, now);
}

void CongestionContext::on_grant(Units granted, Time now) {
  const Bytes added = granted > granted_ ? (granted - granted_) * unit_size : Bytes{};
  granted_ = std::max(granted_, granted);
  control_at(now).on_credit(added, now);
}

Duration CongestionContext::timeout() const {
  return std::max(
      {settings_.min_timeout, 8 * network_.base_rtt, latest_round_trip_ + reordering_limit(), 2 * late_round_trip_});
}

Duration CongestionContext::wait_after_polls(unsigned count) const {
  return doubled(timeout(), count - std::min(count, quick_polls_));
}

void CongestionContext::on_proven(Entropy entropy) {
  proven_ = entropy;
  // REPS learns nothing from a resent packet's ACK, and the timeout may have left it no path that it trusts.
  if (std::exchange(has_timed_out_, false)) paths_.on_good(entropy);
}

void CongestionContext::on_timeout(Entropy entropy, Time now) {
  has_timed_out_ = true;
  if (proven_ == entropy) proven_.reset();
  paths_.on_timeout(now + round_trips_frozen * network_.base_rtt);
}

void CongestionContext::on_spurious_resend(Duration round_trip) {
  constexpr int widest = 16;
  late_round_trip_ = round_trip;
  spread_ = std::max(spread_, std::min(5 * (round_trip - latest_round_trip_) / 4, widest * min_spread()));
}

void CongestionContext::on_needed_resend() { spread_ -= (spread_ - min_spread()) / 16; }

}  // namespace weft::uet
