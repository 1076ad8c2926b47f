#pragma once

#include <algorithm>

#include "lab/model/lab.hpp"

// The frames that a flow must send. Sizes are bytes on the wire, as doubles, so that no rounding builds up.
namespace weft::lab {

/// A flow as frames.
struct FlowFrames {
  double total = 0;
  double first = 0;
  double last = 0;
  double count = 1;
  double least = std::min(first, last);
  double short_ones = last < first ? last : 0;  // the part of `total` in frames shorter than the first
};

/// The frames for `size` bytes that are posted together.
FlowFrames frames_in_one_run(const Lab& lab, const Flow& flow, Bytes size);
/// The frames for `size` bytes that are spread over all of the flow's transfers.
FlowFrames frames_of(const Lab& lab, const Flow& flow, Bytes size);
/// The size of the frame that goes the other way: a read's request, or else the last ACK.
double control_size(const Lab& lab, bool is_read);
/// What a tunnel adds to each frame between two leaves.
double tunnel_size(const Lab& lab, const Flow& flow);

}  // namespace weft::lab
