#pragma once

#include <functional>
#include <vector>

#include "lab/model/lab.hpp"

// Times here are nanoseconds and sizes are bytes on the wire, both as doubles, so that no rounding builds up.
namespace weft::lab {

/// The shortest time that some frames take in an idle fabric, from when they are posted.
struct Trip {
  double bytes = 0;
  double flight = 0;   // the time of one bit from the sender to the receiver
  double arrived = 0;  // when the receiver has the last byte
  double done = 0;     // when the sender has the last acknowledgement
};

struct Lifetime {
  double start = 0;
  double end = 0;
};

/// Runs the lab's schedule with every transfer as quick as `trip_of` says, and gives the earliest that each flow can
/// start and end. A flow that has no transfers ends as it starts.
std::vector<Lifetime> earliest_lifetimes(const Lab& lab, const std::function<Trip(const Transfer&)>& trip_of);

}  // namespace weft::lab
