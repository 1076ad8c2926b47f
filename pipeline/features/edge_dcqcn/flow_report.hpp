#pragma once

#include <cstdint>

#include "packet/packet.hpp"
#include "pipeline/features/edge_dcqcn/flow_key.hpp"

namespace weft::edge {

/// How a flow that enters by an edge port stands at an instant.
struct FlowReport {
  PortId port = 0;
  FlowKey key;
  Rate rate;
  Rate target;
  double alpha = 0;
  std::uint64_t frames = 0;
  std::uint64_t cnps = 0;
  std::uint64_t frames_waiting = 0;
};

}  // namespace weft::edge
