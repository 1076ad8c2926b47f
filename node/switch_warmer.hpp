#pragma once

#include <vector>

#include "node/virtual_switch.hpp"

namespace weft {

/// Fetches into the cache what a switch will read to route some frames. In a large lab each switch is cold when its
/// turn comes, and one frame's look-ups each wait for the last; here those of many frames wait together. It changes
/// nothing.
class SwitchWarmer {
 public:
  /// An untagged frame that is about to arrive.
  void expect(PortId port, ByteSpan head) { frames_.push_back({port, head}); }
  void expect_to_send(PortId port) { frames_.push_back({port, {}}); }
  /// Forgets the frames, and returns the ports that they will leave by.
  const std::vector<PortId>& warm(VirtualSwitch& node);

 private:
  struct Expected {
    PortId port = 0;
    ByteSpan head;
    IpView ip{};
    const Route* route = nullptr;
    const Neighbor* next_hop = nullptr;
  };

  std::vector<Expected> frames_;
  std::vector<PortId> exits_;
};

}  // namespace weft
