#pragma once

#include <vector>

#include "lab/model/lab.hpp"

namespace weft::lab {

/// For each switch, the wires by which it sends to each destination.
struct ForwardingTables {
  struct Entry {
    IpPrefix destination;
    std::vector<WireId> wires;

    bool operator==(const Entry&) const = default;
  };

  std::vector<std::vector<Entry>> by_switch;
};

/// Up/down routing over the wires that are `up`: no route climbs once it has descended, so buffers can form no cycle. A
/// switch that balances by load gets every shortest path. One that does not gets one path to each host, and those paths
/// are spread evenly over the links.
ForwardingTables route_up_down(const Lab& lab, const std::vector<bool>& up);

}  // namespace weft::lab
