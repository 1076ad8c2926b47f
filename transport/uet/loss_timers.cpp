#include "transport/uet/loss_timers.hpp"

namespace weft::uet {
namespace {

/// A silence on one path says little about the others: when one of two uplinks loses all, three round trips in four
/// fail. So a sender that has other paths polls on one at each timeout, for as long as a doubling timer would have run.
unsigned quick_polls_for(const SenderSettings& settings) {
  if (settings.spraying == Spraying::single) return 0;
  Duration timeouts{};
  for (unsigned retry = 0; retry <= settings.retries; ++retry) timeouts += doubled(Duration{1}, retry);
  return static_cast<unsigned>(timeouts.count()) - 1;
}

}  // namespace

LossTimers::LossTimers(const SenderSettings& settings, Duration base_rtt)
    : settings_{settings},
      base_rtt_{base_rtt},
      latest_round_trip_{base_rtt},
      spread_{min_spread()},
      quick_polls_{quick_polls_for(settings)} {}

void LossTimers::set_base_rtt(Duration base_rtt) {
  spread_ -= min_spread();
  base_rtt_ = base_rtt;
  spread_ += min_spread();
  if (!has_round_trip_) latest_round_trip_ = base_rtt;
}

Duration LossTimers::timeout() const {
  return std::max(
      {settings_.min_timeout, 8 * base_rtt_, latest_round_trip_ + reordering_limit(), 2 * late_round_trip_});
}

Duration LossTimers::wait_after_polls(unsigned count) const {
  return doubled(timeout(), count - std::min(count, quick_polls_));
}

void LossTimers::on_spurious_resend(Duration round_trip) {
  constexpr int widest = 16;
  late_round_trip_ = round_trip;
  spread_ = std::max(spread_, std::min(5 * (round_trip - latest_round_trip_) / 4, widest * min_spread()));
}

void LossTimers::on_needed_resend() { spread_ -= (spread_ - min_spread()) / 16; }

}  // namespace weft::uet
