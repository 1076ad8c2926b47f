#include "transport/uet/scheme.hpp"

#include "transport/uet/rccc.hpp"

namespace weft::uet {
namespace {

constexpr std::chrono::seconds max_key_duration{10};

/// Takes its window from NSCC and its credit from RCCC.
class NsccWithRccc final : public CongestionControl {
 public:
  NsccWithRccc(const NetworkProfile& network, const NsccTuning& tuning) : nscc_{network, tuning}, rccc_{network} {
    copy_limits();
  }

  void on_sent(Bytes size, Time now) override {
    rccc_.on_sent(size, now);
    copy_limits();
  }
  void on_ack(const AckEvent& ack, Time now) override {
    rccc_.on_ack(ack, now);
    nscc_.on_ack(ack, now);
    copy_limits();
  }
  void on_loss(const LossEvent& loss, Time now) override {
    rccc_.on_loss(loss, now);
    // The receiver's credit looks after the last hop, so a trim there must not shrink the window.
    if (loss.cause != LossEvent::Cause::trimmed_at_last_hop) nscc_.on_loss(loss, now);
    copy_limits();
  }
  void on_network_change(const NetworkProfile& network) override {
    nscc_.on_network_change(network);
    copy_limits();
  }
  Bytes credit_wanted(Bytes backlog) const override { return rccc_.credit_wanted(backlog); }
  void on_credit(Bytes granted, Time now) override {
    rccc_.on_credit(granted, now);
    copy_limits();
  }
  void on_credit_timeout(Time now) override {
    rccc_.on_credit_timeout(now);
    copy_limits();
  }

 private:
  void copy_limits() {
    set_window(nscc_.window());
    set_credit(rccc_.credit());
  }

  Nscc nscc_;
  Rccc rccc_;
};

}  // namespace

std::vector<CongestionKey> SchemeWithBaseRtt::keys() {
  return {{"base_rtt", "The round trip that windows and timers are scaled from; 0 takes the fabric's longest",
           Bounded<Duration>{&base_rtt_, {}, max_key_duration}}};
}

std::vector<CongestionKey> NsccScheme::keys() {
  std::vector<CongestionKey> keys = SchemeWithBaseRtt::keys();
  keys.insert(
      keys.end(),
      {{"target", "The queueing delay to aim for; 0 takes 0.75 base_rtt, or base_rtt where switches do not trim",
        Bounded<Duration>{&tuning_.target, {}, max_key_duration}},
       {"max_window", "The largest window; 0 takes 1.5 times the bandwidth-delay product",
        Bounded<Bytes>{&tuning_.max_window, {}, megabytes(16'000)}},
       {"gamma", "How hard a mark with a long delay cuts the window", Bounded<double>{&tuning_.gamma, 0, 1}},
       {"quick_adapt", "Whether heavy trimming sets the window at once to what was delivered", &tuning_.quick_adapt}});
  return keys;
}

ControlPtr NsccScheme::make_control(const NetworkProfile& network, ControlPool& pool) const {
  return pool.make<Nscc>(network, tuning_);
}

ControlPtr RcccScheme::make_control(const NetworkProfile& network, ControlPool& pool) const {
  return pool.make<Rccc>(network);
}

ControlPtr NsccWithRcccScheme::make_control(const NetworkProfile& network, ControlPool& pool) const {
  return pool.make<NsccWithRccc>(network, tuning());
}

}  // namespace weft::uet
