#pragma once

#include <span>
#include <vector>

#include "lab/model/lab.hpp"

namespace weft::lab {

/// Lower bounds from the links' rates and delays, and from what each message waits for. Headers and the last
/// acknowledgement are included. No routing, scheduling or congestion control can beat them.
struct Ideal {
  /// One flow, alone in the fabric.
  struct Alone {
    Duration time{};
    Duration round_trip{};
    std::int64_t frames = 0;
    Bytes on_wire;    // of a host
    Bytes in_fabric;  // with any tunnel's headers
  };

  std::vector<Alone> flows;
  std::vector<Time> jobs;  // when each could end, by its computing, its chain of messages and its hosts' links
  Time finish{};           // of all the flows together
};

/// `sizes` is each flow's payload.
Ideal compute_ideal(const Lab& lab, std::span<const Bytes> sizes);

}  // namespace weft::lab
