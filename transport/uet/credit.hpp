#pragma once

#include <algorithm>
#include <boost/intrusive/list.hpp>
#include <utility>

#include "transport/pacer.hpp"
#include "transport/uet/headers.hpp"
#include "transport/uet/nscc.hpp"

// Receiver-credit congestion control (RCCC). Grants and targets are cumulative, so a lost or late one does no harm.
namespace weft::uet {

/// The sender's side.
class Credit {
 public:
  explicit Credit(const Network& network) : unspent_{network.max_window()}, max_{network.max_window()} {}

  Bytes unspent() const { return unspent_; }
  void spend(Bytes size) { unspent_ -= size; }

  /// The first news from the receiver ends the credit that the sender lent itself.
  void on_feedback() {
    if (std::exchange(speculating_, false)) unspent_ = std::min(unspent_, Bytes{});
  }

  void on_grant(Units granted) {
    on_feedback();
    if (granted <= granted_) return;
    unspent_ = std::min(unspent_ + (granted - granted_) * unit_size, max_);
    granted_ = granted;
  }

  /// The total that would let it send `wanted` more.
  Units target(Bytes wanted) const {
    const Bytes held = speculating_ ? std::min(unspent_, Bytes{}) : unspent_;
    return granted_ + units_for(std::max(std::min(wanted, max_) - held, Bytes{}));
  }

 private:
  Bytes unspent_;
  Bytes max_;
  Units granted_;
  bool speculating_ = true;
};

/// What a receiver knows of one sender.
struct CreditAccount : boost::intrusive::list_base_hook<> {
  Units granted;
  Units target;
};

/// The receiver's side: serves the senders that want credit in turn, a little under its link's rate.
class CreditPacer {
 public:
  explicit CreditPacer(const Network& network) : grant_{units_for(4 * network.mtu)} { set_rate(network.speed); }

  void set_rate(Rate rate) { rate_ = {rate.bits_per_second / 100 * 99}; }

  void on_demand(CreditAccount& account, Units target) {
    account.target = std::max(account.target, target);
    if (account.target > account.granted && !account.is_linked()) waiting_.push_back(account);
  }

  Time deadline() const { return waiting_.empty() ? never : pacer_.next_at(rate_); }

  /// At or after deadline().
  CreditAccount& grant(Time now) {
    CreditAccount& account = waiting_.front();
    waiting_.pop_front();
    const std::int64_t units = std::clamp<std::int64_t>(account.target - account.granted, 0, grant_);
    account.granted += units;
    pacer_.on_sent(units * unit_size, rate_, now);
    on_demand(account, account.target);
    return account;
  }

 private:
  Rate rate_;
  std::int64_t grant_;
  Pacer pacer_;
  boost::intrusive::list<CreditAccount> waiting_;
};

}  // namespace weft::uet
