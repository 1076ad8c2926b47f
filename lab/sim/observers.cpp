#include "lab/sim/observers.hpp"

#include <algorithm>

namespace weft::lab {

void Observers::sample_from(Time first, Sampler sampler) {
  next_sample_ = first;
  sampler_ = std::move(sampler);
}

void Observers::on_tapped_wire(WireId wire, const Packet& packet, Time now) {
  if (!taps_.contains(wire)) return;
  packet.copy_to(tapped_.emplace_back(TappedFrame{now, wire, std::vector<std::uint8_t>(packet.size())}).bytes.data());
}

/// Nodes take their turns one after another within a window, so the frames must be sorted into order of time.
void Observers::feed_taps() {
  std::ranges::stable_sort(tapped_, {}, [](const TappedFrame& frame) { return std::pair{frame.time, frame.wire}; });
  for (const TappedFrame& frame : tapped_) {
    for (const Tap& tap : taps_.at(frame.wire)) tap(frame.time, frame.bytes);
  }
  tapped_.clear();
}

}  // namespace weft::lab
