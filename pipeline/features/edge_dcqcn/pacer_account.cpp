#include "pipeline/features/edge_dcqcn/pacer_account.hpp"

#include <limits>

namespace weft::edge {
namespace {

/// A backlog that is enough to keep a flow going at the link's speed while an XON takes effect.
Bytes xon_level(const PortProfile& port, const TimingSlack& slack) {
  const Duration round_trip = 2 * (propagation_delay(port.cable) + port.delay) + slack.idle_credit;
  return port.nominal_speed * round_trip + 2 * port.largest_charge();
}

const PacketMetadata& metadata_of(const Packet& packet) { return packet.metadata(); }
const PacketMetadata& metadata_of(rte_mbuf* mbuf) { return *reinterpret_cast<const PacketMetadata*>(mbuf->dynfield1); }

/// Calls `visit(std::span, Priority, Bytes total)` on each run. A run's total fits in the field of one frame's charge.
template <typename Handle>
void for_each_run(std::span<Handle> frames, auto visit) {
  constexpr Bytes max_total{std::numeric_limits<decltype(PacketMetadata::charge)>::max()};
  while (!frames.empty()) {
    const Priority priority = metadata_of(frames.front()).priority;
    Bytes total;
    std::size_t count = 0;
    for (; count < frames.size(); ++count) {
      const PacketMetadata& next = metadata_of(frames[count]);
      if (next.priority != priority || total + Bytes{next.charge} > max_total) break;
      total += Bytes{next.charge};
    }
    visit(frames.first(count), priority, total);
    frames = frames.subspan(count);
  }
}

}  // namespace

PacerAccount::PacerAccount(const QosPlan& plan, PortId port, TrafficManager& traffic)
    : profile_{plan.ports[port]}, port_{port}, traffic_{traffic}, xon_{xon_level(profile_, plan.slack)} {}

void PacerAccount::charge(std::span<Packet> packets) {
  for_each_run(packets, [&](std::span<Packet> run, Priority priority, Bytes total) {
    if (run.size() == 1 || !has_room_for_run(priority, total)) {
      for (Packet& packet : run) {
        if (!charge_as(packet, Bytes{packet.metadata().charge})) packet = {};
      }
      return;
    }
    PacketMetadata& first = run.front().metadata();
    const std::uint16_t own_charge = first.charge;
    charge_as(run.front(), total);
    first.charge = own_charge;
    for (const Packet& packet : run.subspan(1)) {
      packet.metadata().ingress = port_;
      packet.metadata().charged_by = first.charged_by;
    }
  });
}

/// Whether every frame of a run would be admitted without headroom, though each lowers the threshold for the next.
bool PacerAccount::has_room_for_run(Priority priority, Bytes total) const {
  const SharedBuffer& buffer = traffic_.buffer();
  const PriorityProfile& profile = profile_.priorities[priority];
  const Bytes fall{static_cast<std::int64_t>(profile.alpha * static_cast<double>(total.count))};
  return buffer.has_room(port_, priority, total) &&
         buffer.held(port_, priority) + total < profile.xoff.value_or(buffer.threshold(profile) - fall);
}

bool PacerAccount::charge_as(const Packet& packet, Bytes size) {
  const Arrival arrival{port_, packet.metadata().priority, false, static_cast<std::uint16_t>(size.count)};
  if (!traffic_.charge(packet, arrival, waits_for_pacer)) return false;
  add_backlog(arrival.priority, Bytes{packet.metadata().charge});
  return true;
}

void PacerAccount::refund(std::span<rte_mbuf* const> mbufs) {
  for_each_run(mbufs, [&](std::span<rte_mbuf* const> run, Priority priority, Bytes total) {
    PacketMetadata summed = metadata_of(run.front());
    summed.charge = static_cast<std::uint16_t>(total.count);
    add_backlog(priority, Bytes{} - total);
    traffic_.buffer().release(summed);
  });
}

void PacerAccount::add_backlog(Priority priority, Bytes change) {
  const Bytes backlog = backlog_[priority] += change;
  const bool holds = backlog > (held_.has(priority) ? xon_ : 2 * xon_);
  if (holds == held_.has(priority)) return;
  held_.set(priority, holds);
  traffic_.buffer().hold_sender(port_, priority, holds);
}

}  // namespace weft::edge
