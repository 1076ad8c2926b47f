#pragma once

#include <span>
#include <vector>

#include "lab/lab.hpp"

namespace weft::lab {

/// Lower bounds from the links' rates and delays alone, headers and the last acknowledgement included. No routing,
/// scheduling or congestion control can beat them.
struct Ideal {
  std::vector<Duration> flows;  // each alone in the fabric
  Time finish{};                // of them all together
};

/// `sizes` is each flow's payload.
Ideal work_out_ideal(const Lab& lab, std::span<const Bytes> sizes);

}  // namespace weft::lab
