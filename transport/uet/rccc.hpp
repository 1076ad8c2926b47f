#pragma once

#include <algorithm>
#include <utility>

#include "transport/congestion_control.hpp"

namespace weft::uet {

/// The sender's side of receiver-credit congestion control (RCCC). The flow starts on speculative credit of its own,
/// and then sends only what its receiver grants. CreditPacer is the receiver's side.
class Rccc final : public CongestionControl {
 public:
  explicit Rccc(const NetworkProfile& network) : max_credit_{network.max_window()} { set_credit(max_credit_); }

  void on_sent(Bytes size, Time /*now*/) override { set_credit(credit() - size); }
  void on_ack(const AckEvent& /*ack*/, Time /*now*/) override { end_speculation(); }
  void on_loss(const LossEvent& loss, Time /*now*/) override {
    if (loss.cause != LossEvent::Cause::dropped) end_speculation();
  }

  Bytes credit_wanted(Bytes backlog) const override {
    const Bytes held = speculating_ ? std::min(credit(), Bytes{}) : credit();
    return std::max(std::min(backlog, max_credit_) - held, Bytes{});
  }
  void on_credit(Bytes granted, Time /*now*/) override {
    end_speculation();
    set_credit(std::min(credit() + granted, max_credit_));
  }
  void on_credit_timeout(Time /*now*/) override { set_credit(Bytes{1}); }

 private:
  /// The receiver's first packet ends the credit that the sender lent itself.
  void end_speculation() {
    if (std::exchange(speculating_, false)) set_credit(std::min(credit(), Bytes{}));
  }

  Bytes max_credit_;
  bool speculating_ = true;
};

}  // namespace weft::uet
