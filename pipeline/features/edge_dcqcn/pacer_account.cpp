#include "pipeline/features/edge_dcqcn/pacer_account.hpp"

namespace weft::edge {
namespace {

/// A backlog that is enough to keep a flow going at the link's speed while an XON takes effect.
Bytes xon_level(const PortProfile& port, const TimingSlack& slack) {
  const Duration round_trip = 2 * (propagation_delay(port.cable) + port.delay) + slack.idle_credit;
  return port.nominal_speed * round_trip + 2 * port.largest_charge();
}

const PacketMetadata& metadata_of(const Packet& packet) { return packet.metadata(); }
const PacketMetadata& metadata_of(rte_mbuf* mbuf) { return Packet::metadata_of(mbuf); }

/// Calls `visit(std::span, Priority, Bytes total)` on each run.
template <typename Handle>
void for_each_run(std::span<Handle> frames, auto visit) {
  while (!frames.empty()) {
    const Priority priority = metadata_of(frames.front()).priority;
    Bytes total;
    std::size_t count = 0;
    for (; count < frames.size(); ++count) {
      const PacketMetadata& next = metadata_of(frames[count]);
      if (next.priority != priority) break;
      total += Bytes{next.charge};
    }
    visit(frames.first(count), priority, total);
    frames = frames.subspan(count);
  }
}

}  // namespace

PacerAccount::PacerAccount(const QosPlan& plan, PortId port, TrafficManager& traffic)
    : port_{port}, traffic_{traffic}, xon_{xon_level(plan.ports[port], plan.slack)} {}

void PacerAccount::charge(std::span<Packet> packets) {
  for_each_run(packets, [&](std::span<Packet> run, Priority priority, Bytes total) {
    const auto account = run.size() > 1 ? traffic_.charge_run(port_, priority, total, waits_for_pacer) : std::nullopt;
    if (account) {
      for (const Packet& packet : run) Charge{*account, packet.metadata().charge}.write_to(packet.metadata());
      return add_backlog(priority, total);
    }
    for (Packet& packet : run) {
      // A charge is whole cells, so as a size it comes to the same charge.
      if (traffic_.charge(packet, {port_, priority, false, packet.metadata().charge}, waits_for_pacer)) {
        add_backlog(priority, Bytes{packet.metadata().charge});
      } else {
        packet = {};
      }
    }
  });
}

void PacerAccount::refund(std::span<rte_mbuf* const> mbufs) {
  for_each_run(mbufs, [&](std::span<rte_mbuf* const> run, Priority priority, Bytes total) {
    add_backlog(priority, Bytes{} - total);
    traffic_.buffer().release(Charge::in(metadata_of(run.front())).account, total, waits_for_pacer);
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
