#pragma once

#include <algorithm>
#include <optional>

#include "transport/congestion.hpp"
#include "transport/pacer.hpp"
#include "transport/roce/context.hpp"
#include "transport/roce/fifo.hpp"

namespace weft::nic {

/// The congestion scheme of one NIC, as all its queue pairs share it.
struct NicCongestion {
  const CongestionScheme* scheme = nullptr;  // null on a NIC with no congestion control
  Needs needs{};
  std::optional<Notification> notification{};
  ControlPool controls{};

  ControlPtr make_control(Rate speed, std::uint32_t mtu) {
    return scheme->make_control({speed, scheme->base_rtt(), Bytes{mtu}, false}, controls);
  }
};

/// Holds one queue pair to its rate limit and to its congestion control, and reports events to that control.
class Throttle {
 public:
  explicit Throttle(Rate line_rate) : line_rate_{line_rate}, limit_{line_rate} {}

  void limit_to(Rate limit) { limit_ = std::min(limit, line_rate_); }
  /// The control is made only for the first packet, since many queue pairs never send one.
  void start_control(NicCongestion& congestion, std::uint32_t mtu) {
    if (!control_ && congestion.scheme != nullptr) control_ = congestion.make_control(line_rate_, mtu);
  }
  bool has_control() const { return control_ != nullptr; }

  void advance(Time now) {
    if (control_) control_->advance(now);
  }

  // These limits are as of the last call that gave a time.
  Rate rate() const { return control_ ? std::min(control_->rate(), limit_) : limit_; }
  Bytes window() const { return control_ ? control_->window() : CongestionControl::unlimited; }
  Time next_change() const { return control_ ? control_->next_change() : never; }
  Time next_start() const { return pacer_.next_below(line_rate_, rate()); }

  void on_sent(const roce::Outgoing& packet, Bytes wire_size, Needs needs, Time now) {
    pacer_.on_sent_below(line_rate_, wire_size, rate(), now);
    if (!control_) return;
    control_at(now).on_sent(wire_size, now);
    if (!needs.has(Need::round_trips) || packet.headers.traits().is_response()) return;
    if (packet.repeat) {
      timed_.clear();  // Karn's rule: an ACK could now answer either copy
    } else if (packet.headers.ack_request) {
      timed_.push({packet.headers.psn, now});
    }
  }

  /// Adds the round trip to an ACK that covers every PSN up to `newest`.
  void on_ack(roce::Psn newest, AckEvent ack, Time now) {
    if (!control_) return;
    for (; !timed_.empty() && timed_.front().psn <= newest; timed_.pop()) ack.round_trip = now - timed_.front().sent;
    control_at(now).on_ack(ack, now);
  }

  /// Go-back-N sends all that was in flight again, so nothing is left in flight.
  void on_loss(Bytes size, Time now) {
    if (control_) control_at(now).on_loss({size}, now);
  }

  void on_cnp(Time now) {
    if (control_) control_at(now).on_cnp(now);
  }

  std::optional<Probe> probe_after_packet(Time now) {
    return control_ ? control_->probe_after_packet(now) : std::nullopt;
  }

  void on_probe_echo(const roce::Received& echo, Time now) {
    if (!control_ || echo.payload == nullptr) return;
    control_at(now).on_telemetry(echo.headers.psn, telemetry::hops_in({echo.payload, echo.payload_size}), now);
  }

 private:
  struct TimedPacket {
    roce::Psn psn;
    Time sent;
  };

  CongestionControl& control_at(Time now) {
    control_->advance(now);
    return *control_;
  }

  ControlPtr control_;
  Rate line_rate_;
  Rate limit_;
  Pacer pacer_;
  roce::Fifo<TimedPacket> timed_;  // the packets in flight that ask for an ACK
};

}  // namespace weft::nic
