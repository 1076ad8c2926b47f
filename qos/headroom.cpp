#include "qos/headroom.hpp"

#include <algorithm>

#include "net/pfc_frame.hpp"
#include "packet/burst.hpp"

namespace weft {
namespace {

/// How much a peer may still send while it acts on a pause (802.3 annex 31B.3.7, as SONiC tabulates it).
constexpr Bytes peer_response(Rate speed) {
  constexpr std::array<std::pair<Rate, std::int64_t>, 8> quanta{{{mbps(100), 1},
                                                                 {gbps(1), 2},
                                                                 {gbps(10), 67},
                                                                 {gbps(25), 80},
                                                                 {gbps(40), 118},
                                                                 {gbps(50), 147},
                                                                 {gbps(100), 394},
                                                                 {gbps(200), 453}}};
  for (const auto& [up_to, count] : quanta) {
    if (speed <= up_to) return quanta_size(count);
  }
  return quanta_size(905);
}

/// The most buffer that some line time can take up: a run of frames that each spill one byte into a second cell.
constexpr Bytes worst_charge(Bytes line_bytes) {
  constexpr auto spilling_frame = static_cast<std::size_t>(cell_size.count) + 1;
  return in_cells(charge_for(spilling_frame).count * line_bytes / wire_size(spilling_frame).count);
}

static_assert(worst_charge(Bytes{153'000}) == Bytes{256'000});

}  // namespace

Bytes link_headroom(const PortProfile& port) {
  const Bytes largest = wire_size(frame_size_for(port.mtu));
  // The far end is taken to add the same `delay` as this one does.
  const Bytes in_flight = port.line_speed() * (2 * (propagation_delay(port.cable) + port.delay));
  // Our pause waits behind one frame, and is itself a frame.
  const Bytes sending_pause = largest + wire_size(min_frame_size);
  // The frame that crossed the threshold and the one that the peer has begun come whole.
  return worst_charge(in_flight + sending_pause + peer_response(port.line_speed())) + 2 * port.largest_charge();
}

Bytes reaction_headroom(const PortProfile& port, Duration reaction) {
  if (reaction == Duration::zero()) return {};
  // More than this would not fit in the kernel's or the device's ring, and is lost before weft sees it.
  constexpr Bytes beyond_any_ring = megabytes(4);
  const Bytes two_bursts = 2 * static_cast<std::int64_t>(Burst::capacity) * port.largest_charge();
  return std::clamp(worst_charge(port.line_speed() * reaction), two_bursts, in_cells(beyond_any_ring));
}

}  // namespace weft
