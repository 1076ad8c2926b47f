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
    Bytes on_wire;    // the flow's bytes on a host's link
    Bytes in_fabric;  // its bytes between switches, with any tunnel's headers
  };

  std::vector<Alone> flows;
  std::vector<Time> jobs;  // when each job could end, by its computing, its messages and its hosts' links
  Time finish{};           // when all the flows together could end
};

/// `sizes` is each flow's payload.
Ideal compute_ideal(const Lab& lab, std::span<const Bytes> sizes);

}  // namespace weft::lab
