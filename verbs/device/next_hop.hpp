#pragma once

#include <optional>

#include "verbs/device/addresses.hpp"

namespace weft::verbs {

/// Asks the kernel for the MAC address that leads to a destination, until ARP or ND has found it. It goes by wall
/// time.
class NextHopSearch {
 public:
  /// The kernel asks three times, a second apart.
  static constexpr Duration kernels_patience = std::chrono::milliseconds{3500};

  /// Refuses a destination with no route.
  NextHopSearch(const Addresses& addresses, const IpAddress& destination, Duration timeout);

  /// Never waits. Gives nothing while the kernel is still asking, and refuses with ETIMEDOUT when time has run out.
  std::optional<MacAddress> look();
  Time next_look() const { return next_look_; }

 private:
  void solicit() const;

  unsigned interface_;
  IpAddress neighbor_;
  std::optional<MacAddress> own_mac_;  // for a destination on this port
  Time next_look_ = monotonic_now();
  Time give_up_;
  Time next_solicitation_ = long_ago;
  Duration pause_ = std::chrono::microseconds{100};
};

/// Waits for a search, as a card's driver does, which may take some seconds.
MacAddress next_hop_to(const Addresses& addresses, const IpAddress& destination);

}  // namespace weft::verbs
