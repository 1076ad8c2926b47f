#include "transport/uet/congestion_context.hpp"

#include <utility>

namespace weft::uet {
namespace {

/// How long REPS stays frozen after a timeout: its paper's 10 ms, in round trips of the paper's network.
constexpr int round_trips_frozen = 1000;

}  // namespace

CongestionContext::CongestionContext(const CongestionScheme& scheme, ControlPool& controls,
                                     const NetworkProfile& network, const SenderSettings& settings, std::uint64_t seed)
    : settings_{settings},
      network_{network},
      control_{scheme.make_control(network, controls)},
      timers_{settings, network.base_rtt},
      uses_credit_{scheme.needs().has(Need::credit)},
      paths_{settings.spraying, seed,
             settings.recycles_every_path ? PathChooser::longest_ring : PathChooser::usual_ring} {}

void CongestionContext::rescale(const NetworkProfile& network) {
  if (network == network_) return;
  network_ = network;
  timers_.set_base_rtt(network.base_rtt);
  control_->on_network_change(network);
}

void CongestionContext::remake_unused_control(const CongestionScheme& scheme, ControlPool& controls) {
  if (has_sent_) return;
  control_.reset();  // the new control takes the old one's cell, so that a live switch allocates nothing
  control_ = scheme.make_control(network_, controls);
}

void CongestionContext::on_ack(AckEvent ack, Time now) {
  ack.in_flight = in_flight_ -= ack.size;
  if (ack.round_trip) timers_.on_round_trip(*ack.round_trip);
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

}  // namespace weft::uet
