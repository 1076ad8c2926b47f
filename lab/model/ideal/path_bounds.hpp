#pragma once

#include <functional>
#include <vector>

#include "lab/model/topology.hpp"

// Times here are nanoseconds, as doubles, so that no rounding builds up.
namespace weft::lab {

inline double byte_time(Rate speed) {
  return static_cast<double>(bit_nanoseconds_per_byte) / static_cast<double>(speed.bits_per_second);
}
inline double delay_of(const Wire& wire) { return static_cast<double>(wire.delay.count()); }

/// The best that any path between two switches offers in each respect, though no one path may offer it all.
struct PathBounds {
  double delay = 0;
  double byte_time = 0;          // the time of one byte, summed over the path's wires
  double slowest_byte_time = 0;  // the time of one byte on the path's slowest wire
};

/// Calls `visit` once for each leaf that has hosts, with the bounds of the paths from it to each node.
void for_each_leaf(const Topology& topology, const std::function<void(NodeId, const std::vector<PathBounds>&)>& visit);

}  // namespace weft::lab
