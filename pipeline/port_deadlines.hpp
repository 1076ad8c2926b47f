#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "packet/packet.hpp"

namespace weft {

/// A deadline for each port, and the earliest of them.
class PortDeadlines {
 public:
  /// Forgets every deadline.
  void reset(std::size_t ports) {
    by_port_.assign(ports, never);
    earliest_ = never;
  }

  Time earliest() const { return earliest_; }
  Time of(PortId port) const { return by_port_[port]; }

  void set(PortId port, Time deadline) {
    const Time before = std::exchange(by_port_[port], deadline);
    if (deadline <= earliest_) {
      earliest_ = deadline;
    } else if (before == earliest_) {
      earliest_ = std::ranges::min(by_port_);
    }
  }

 private:
  Time earliest_ = never;
  std::vector<Time> by_port_;
};

}  // namespace weft
