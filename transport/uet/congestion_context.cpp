#include "transport/uet/congestion_context.hpp"

#include <utility>

#include "transport/congestion.hpp"

namespace weft::uet {
namespace {

/// REPS' 10 ms, on the network that it was given for.
constexpr int round_trips_frozen = 1000;

/// A silence on one path says little about the others: when one of two uplinks loses all, three round trips in four
/// fail. So a sender that has others asks on one at each timeout, for as long as a doubling timer would have run.
unsigned quick_polls_for(const SenderSettings& settings) {
  if (settings.spraying == Spraying::single) return 0;
  Duration timeouts{};
  for (unsigned retry = 0; retry <= settings.retries; ++retry) timeouts += doubled(Duration{1}, retry);
  return static_cast<unsigned>(timeouts.count()) - 1;
}

}  // namespace

CongestionContext::CongestionContext(const Network& network, const SenderSettings& settings, std::uint64_t seed)
    : settings_{settings},
      network_{network},
      paths_{settings.spraying, seed,
             settings.recycles_every_path ? PathChooser::longest_ring : PathChooser::usual_ring},
      latest_round_trip_{network.base_rtt},
      spread_{min_spread()},
      quick_polls_{quick_polls_for(settings)} {
  if (settings.nscc) nscc_.emplace(network, *settings.nscc);
  if (settings.credit) credit_.emplace(network);
}

void CongestionContext::rescale(const Network& network) {
  if (network == network_) return;
  spread_ -= min_spread();
  network_ = network;
  spread_ += min_spread();
  if (!has_round_trip_) latest_round_trip_ = network.base_rtt;
  if (nscc_) nscc_->rescale(network);
}

Bytes CongestionContext::window() const { return nscc_ ? nscc_->window() : CongestionControl::no_window / 2; }

void CongestionContext::on_sent(Bytes size) {
  in_flight_ += size;
  if (credit_) credit_->spend(size);
}

void CongestionContext::on_ack(const AckSample& ack, Time now) {
  in_flight_ -= ack.size;
  if (ack.round_trip) {
    latest_round_trip_ = *ack.round_trip;
    late_round_trip_ = {};
    has_round_trip_ = true;
  }
  if (credit_) credit_->on_feedback();
  if (nscc_) nscc_->on_ack(ack, in_flight_, now);
}

void CongestionContext::on_trim(Bytes size, bool at_last_hop, Time now) {
  in_flight_ -= size;
  if (credit_) credit_->on_feedback();
  // The last hop is the receiver's to look after, when it gives credit.
  if (nscc_ && !(credit_ && at_last_hop)) nscc_->on_trim(size, in_flight_, now);
}

void CongestionContext::on_loss(Bytes size) {
  in_flight_ -= size;
  if (nscc_) nscc_->on_loss(size);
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

void CongestionContext::on_needless_resend(Duration round_trip) {
  constexpr int widest = 16;
  late_round_trip_ = round_trip;
  spread_ = std::max(spread_, std::min(5 * (round_trip - latest_round_trip_) / 4, widest * min_spread()));
}

void CongestionContext::on_needed_resend() { spread_ -= (spread_ - min_spread()) / 16; }

}  // namespace weft::uet
