#include "qos/flow_control/credit_link.hpp"

#include <algorithm>
#include <utility>

#include "net/pfc_frame.hpp"

namespace weft {
namespace {

/// Freed credit goes back in this many steps a window, which keeps its frames under 1% of the link.
constexpr std::int32_t steps_in_window = 8;
constexpr unsigned max_doublings = 3;
/// A neighbour that starts later speaks first, so there is no need to ask for ever.
constexpr unsigned max_unanswered = 16;

std::int32_t cells_in(Bytes size) { return static_cast<std::int32_t>(size.count / cell_size.count); }

}  // namespace

CreditLink::CreditLink(const PortProfile& port)
    : mac_{port.mac},
      lanes_{port.credited},
      starved_{port.credited},
      candidates_{port.credited},
      largest_frame_{cells_in(port.largest_charge())} {
  for (const Priority priority : lanes_) {
    const Bytes window = port.credits[priority];
    states_[priority].window = cells_in(window);
    probe_interval_ = std::max(probe_interval_, 4 * (window / port.nominal_speed));
  }
  probe_interval_ += 4 * (propagation_delay(port.cable) + port.delay);
}

Duration CreditLink::time_starved(Priority lane, Time now) const {
  const VirtualLane& state = states_[lane];
  return state.starved_before + (state.starved_since < now ? now - state.starved_since : Duration{});
}

Duration CreditLink::time_starved(Time now) const {
  Duration longest{};
  for (const Priority lane : lanes_) longest = std::max(longest, time_starved(lane, now));
  return longest;
}

void CreditLink::on_sent(Priority priority, std::size_t frame_size, Time now) {
  if (!lanes_.has(priority)) return;
  states_[priority].sent += cells_in(charge_for(frame_size));
  review(priority, now);
}

void CreditLink::on_received(Priority priority, std::size_t frame_size) {
  std::optional<Cells>& received = states_[priority].received;
  if (!received) return;
  *received += cells_in(charge_for(frame_size));
  update_candidate(priority);
}

void CreditLink::on_frame(const CreditFrame& frame, Time now) {
  if (!lanes_.has(frame.lane)) return;
  VirtualLane& lane = states_[frame.lane];
  lane.received = Cells{frame.sent};
  lane.limit = (frame.flags & CreditFrame::has_limit) != 0 ? std::optional{Cells{frame.limit}} : std::nullopt;
  lane.owes_frame |= (frame.flags & CreditFrame::asks) != 0;
  unanswered_ = 0;
  review(frame.lane, now);
}

CreditLink::Cells CreditLink::grant(const VirtualLane& lane, Bytes held) {
  return *lane.received + std::max(0, lane.window - cells_in(in_cells(held)));
}

bool CreditLink::needs_frame(const VirtualLane& lane, Bytes held) {
  const bool has_freed = lane.received && grant(lane, held) - lane.granted >= lane.window / steps_in_window;
  return lane.owes_frame || has_freed || lane.sent - lane.sent_told >= lane.window;
}

std::optional<Priority> CreditLink::lane_to_announce(const Held& held) const {
  for (const Priority priority : candidates_) {
    if (needs_frame(states_[priority], held[priority])) return priority;
  }
  return {};
}

CreditFrame CreditLink::announce(const Held& held, Time now) {
  if (next_probe_ <= now) {
    for (const Priority priority : starved_) states_[priority].owes_frame = states_[priority].asks = true;
    candidates_ = candidates_ | starved_;
    ++probes_;
    if (std::ranges::none_of(states_, [](const VirtualLane& each) { return each.limit.has_value(); })) ++unanswered_;
    next_probe_ = never;
  }
  book_probe(now);
  const Priority priority = *lane_to_announce(held);
  VirtualLane& lane = states_[priority];
  const bool asks = std::exchange(lane.asks, false) || !lane.limit;
  if (lane.received) lane.granted = grant(lane, held[priority]);
  lane.sent_told = lane.sent;
  lane.owes_frame = false;
  update_candidate(priority);
  return {{PfcFrame::destination, mac_, ether_type::mac_control},
          CreditFrame::extension_opcode,
          CreditFrame::weft,
          priority,
          static_cast<std::uint8_t>((lane.received ? CreditFrame::has_limit : 0) | (asks ? CreditFrame::asks : 0)),
          lane.sent.value(),
          lane.granted.value()};
}

void CreditLink::reset(Time now) {
  for (const Priority priority : lanes_) {
    VirtualLane& lane = states_[priority];
    lane.limit = lane.received = std::nullopt;
    lane.owes_frame = true;
    review(priority, now);
  }
  probes_ = unanswered_ = 0;
  next_probe_ = never;
}

void CreditLink::review(Priority priority, Time now) {
  VirtualLane& lane = states_[priority];
  const bool starved = !lane.limit || *lane.limit - lane.sent < largest_frame_;
  lane.starved_before = time_starved(priority, now);
  lane.starved_since = starved && lane.limit ? now : never;
  starved_.set(priority, starved);
  update_candidate(priority);
  book_probe(now);
}

/// A starved lane asks again, less often after the first few times, in case the frame that would have freed it was
/// lost.
void CreditLink::book_probe(Time now) {
  if (starved_.empty()) {
    probes_ = 0;
    next_probe_ = never;
  } else if (next_probe_ == never && unanswered_ < max_unanswered) {
    next_probe_ = now + probe_interval_ * (1U << std::min(probes_, max_doublings));
  }
}

}  // namespace weft
