#include "transport/uet/nscc.hpp"

#include <algorithm>
#include <utility>

namespace weft::uet {
namespace {

// The specification gives its constants for 100 Gb/s and 12 us.
constexpr double reference_bdp = 150'000;
constexpr double reference_rtt_ns = 12'000;

constexpr double fair_increase_mtus = 5;
constexpr double eta_mtus = 0.15;
constexpr double fast_increase = 0.25;
constexpr double deepest_cut = 0.5;
constexpr double delay_weight = 0.0125;
constexpr std::int64_t mtus_per_adjustment = 8;
constexpr double quick_adapt_share = 1.0 / 8;

double real(Bytes size) { return static_cast<double>(size.count); }
double real(Duration span) { return static_cast<double>(span.count()); }

}  // namespace

Nscc::Nscc(const NetworkProfile& network, const NsccTuning& tuning) : tuning_{tuning} {
  derive_constants(network);
  resize_window(max_window_);
}

void Nscc::derive_constants(const NetworkProfile& network) {
  network_ = network;
  base_rtt_ = network.base_rtt;
  const Duration usual_target = network.trims ? 3 * base_rtt_ / 4 : base_rtt_;
  target_ = std::max(tuning_.target > Duration{} ? tuning_.target : usual_target, Duration{1});
  max_window_ = real(tuning_.max_window > Bytes{} ? std::max(tuning_.max_window, network.mtu) : network.max_window());
  scale_ = real(network.bdp()) / reference_bdp;
  // The specification's alpha is 4 * scale * b * MTU / target, where b is target / reference RTT.
  alpha_ = 4 * scale_ * real(network.mtu) / reference_rtt_ns;
}

void Nscc::on_network_change(const NetworkProfile& network) {
  const double share = exact_window_ / max_window_;
  derive_constants(network);
  resize_window(share * max_window_);
}

void Nscc::resize_window(double window) {
  exact_window_ = std::clamp(window, real(network_.mtu), max_window_);
  set_window({static_cast<std::int64_t>(exact_window_)});
}

void Nscc::on_ack(const AckEvent& ack, Time now) {
  achieved_ += ack.size;
  received_ += ack.size;
  ignored_ += ack.size;
  const bool held_back = obey_back_pressure(ack);
  if (!ack.round_trip) return;
  lower_base_rtt(*ack.round_trip);
  const Duration delay = std::max(*ack.round_trip - base_rtt_, Duration{});
  average_delay(delay, ack.marked);
  if (quick_adapt(ack.marked, delay, ack.in_flight, now)) return;

  if (!ack.marked && !held_back) increase(ack.size, delay);
  if (ack.marked && delay >= target_) decrease(now);
  if (received_ > mtus_per_adjustment * network_.mtu || now - adjusted_at_ > network_.base_rtt) adjust(now);
}

/// Returns whether the receiver is holding the window down.
bool Nscc::obey_back_pressure(const AckEvent& ack) {
  if (ack.back_pressure == 0) {
    if (ack.restore_window && saved_window_) resize_window(*std::exchange(saved_window_, std::nullopt));
    return false;
  }
  if (!saved_window_) saved_window_ = exact_window_;
  resize_window(std::min(exact_window_, real(ack.in_flight)) - ack.back_pressure * real(ack.size) / 128);
  return true;
}

void Nscc::lower_base_rtt(Duration round_trip) {
  // Where paths differ in length, the window must cover the longest.
  if (round_trip >= base_rtt_ || !network_.equal_paths) return;
  base_rtt_ = round_trip;
  if (tuning_.max_window > Bytes{}) return;
  max_window_ = real(NetworkProfile{network_.speed, base_rtt_, network_.mtu}.max_window());
  resize_window(exact_window_);
}

void Nscc::average_delay(Duration delay, bool marked) {
  // One slow path is for path selection to leave, and must not shrink the window.
  const Duration sample = !marked && delay > target_ ? base_rtt_ / 4 : delay;
  average_delay_ += delay_weight * (real(sample) - average_delay_);
}

/// Sets the window to what was delivered in the last period, if the path is flooded. Returns true when it has, and when
/// the signal dates from before its last cut; the caller then does no more.
bool Nscc::quick_adapt(bool congested, Duration delay, Bytes in_flight, Time now) {
  if (!tuning_.quick_adapt) return false;
  bool handled = congested && ignored_ < to_ignore_;
  if (!handled && (!period_end_ || now > *period_end_)) {
    const bool flooded = trim_pending_ || (!network_.trims && delay > 4 * target_);
    handled = period_end_ && flooded && real(achieved_) < quick_adapt_share * max_window_;
    if (handled) {
      resize_window(real(achieved_));
      to_ignore_ = in_flight;
      ignored_ = {};
      trim_pending_ = false;
    }
    achieved_ = {};
    period_end_ = now + base_rtt_ + target_;
  }
  if (handled) {
    increment_ = 0;
    received_ = {};
  }
  return handled;
}

void Nscc::increase(Bytes size, Duration delay) {
  if (delay >= target_) {
    increment_ += fair_increase_mtus * scale_ * real(network_.mtu) * real(size);
    return;
  }
  undelayed_ = delay < network_.base_rtt / 10 ? undelayed_ + size : Bytes{};
  increasing_fast_ = undelayed_ > Bytes{} && (increasing_fast_ || real(undelayed_) > exact_window_);
  if (increasing_fast_) {
    resize_window(exact_window_ + fast_increase * scale_ * real(size));
  } else {
    increment_ += alpha_ * real(size) * real(target_ - delay);
  }
}

void Nscc::decrease(Time now) {
  increasing_fast_ = false;
  undelayed_ = {};
  if (average_delay_ <= real(target_) || now - decreased_at_ <= base_rtt_) return;
  resize_window(exact_window_ *
                std::max(deepest_cut, 1 - tuning_.gamma * (average_delay_ - real(target_)) / average_delay_));
  decreased_at_ = now;
}

void Nscc::adjust(Time now) {
  double window = exact_window_ + std::exchange(increment_, 0) / exact_window_;
  if (now - eta_added_at_ >= network_.base_rtt) {
    window += eta_mtus * scale_ * real(network_.mtu);
    eta_added_at_ = now;
  }
  resize_window(window);
  received_ = {};
  adjusted_at_ = now;
}

void Nscc::on_loss(const LossEvent& loss, Time now) {
  ignored_ += loss.size;
  if (loss.cause != LossEvent::Cause::dropped) {
    average_delay(network_.base_rtt, true);
    trim_pending_ = true;
    if (quick_adapt(true, {}, loss.in_flight, now)) return;
  }
  resize_window(exact_window_ - real(loss.size));
}

}  // namespace weft::uet
