#pragma once

#include <utility>

#include "net/bgp_route.hpp"

namespace weft::evpn {

/// The switch's own routes that have changed, for the speaker to take. Null attributes withdraw one.
class Outbox {
 public:
  using Changes = std::vector<std::pair<bgp::RouteKey, bgp::SharedAttributes>>;

  void announce(const bgp::RouteKey& key, bgp::Attributes attributes) {
    if (!latest_ || *latest_ != attributes) latest_ = std::make_shared<const bgp::Attributes>(std::move(attributes));
    changes_.emplace_back(key, latest_);
  }
  void withdraw(const bgp::RouteKey& key) { changes_.emplace_back(key, nullptr); }

  bool empty() const { return changes_.empty(); }
  Changes take() { return std::exchange(changes_, {}); }

 private:
  Changes changes_;
  bgp::SharedAttributes latest_;
};

}  // namespace weft::evpn
