#pragma once

#include <algorithm>
#include <boost/intrusive/list.hpp>

#include "transport/congestion_control.hpp"
#include "transport/pacer.hpp"
#include "transport/uet/headers.hpp"

namespace weft::uet {

/// The credit that a receiver has granted to one sender, and that the sender has asked for. Both are cumulative.
struct CreditAccount : boost::intrusive::list_base_hook<> {
  Units granted;
  Units target;
};

/// The receiver's side of a scheme that needs credit. It serves the senders in turn, a little under its link's rate.
class CreditPacer {
 public:
  explicit CreditPacer(const NetworkProfile& network) : grant_{units_for(4 * network.mtu)} { set_rate(network.speed); }

  void set_rate(Rate rate) { rate_ = {rate.bits_per_second / 100 * 99}; }

  void on_demand(CreditAccount& account, Units target) {
    account.target = std::max(account.target, target);
    if (account.target > account.granted && !account.is_linked()) waiting_.push_back(account);
  }

  Time deadline() const { return waiting_.empty() ? never : pacer_.next_at(rate_); }

  /// Grants credit to the next sender, and returns its account. Call it at or after deadline().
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
