#include "transport/uet/congestion_context.hpp"

#include "transport/congestion.hpp"

namespace weft::uet {

CongestionContext::CongestionContext(const Network& network, const SenderSettings& settings, std::uint64_t seed)
    : settings_{settings},
      network_{network},
      paths_{settings.spraying, seed,
             settings.recycles_every_path ? PathChooser::longest_ring : PathChooser::usual_ring},
      latest_round_trip_{network.base_rtt},
      spread_{least_spread()} {
  if (settings.nscc) nscc_.emplace(network, *settings.nscc);
  if (settings.credit) credit_.emplace(network);
}

void CongestionContext::rescale(const Network& network) {
  if (network == network_) return;
  spread_ -= least_spread();
  network_ = network;
  spread_ += least_spread();
  if (nscc_) nscc_->rescale(network);
}

Bytes CongestionContext::window() const { return nscc_ ? nscc_->window() : CongestionControl::no_window / 2; }

void CongestionContext::on_sent(Bytes size) {
  in_flight_ += size;
  if (credit_) credit_->spend(size);
}

void CongestionContext::on_ack(const AckSample& ack, Time now) {
  in_flight_ -= ack.size;
  if (ack.round_trip) latest_round_trip_ = *ack.round_trip;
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
  return std::max({settings_.least_timeout, 8 * network_.base_rtt, latest_round_trip_ + reordering_limit()});
}

void CongestionContext::on_needless_resend(Duration round_trip) {
  constexpr int widest = 16;
  spread_ = std::max(spread_, std::min(5 * (round_trip - latest_round_trip_) / 4, widest * least_spread()));
}

void CongestionContext::on_needed_resend() { spread_ -= (spread_ - least_spread()) / 16; }

}  // namespace weft::uet
