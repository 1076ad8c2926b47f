// What a port with credits, partition keys or an aggregation tree does with a burst, ahead of the stages. Other ports
// never come here.

#include "pipeline/features/aggregation/aggregator.hpp"
#include "pipeline/shard.hpp"
#include "qos/partitions.hpp"

namespace weft {
namespace {

Priority priority_of(const Packet& packet, const PortProfile& port) {
  const bool tagged =
      payload_of(packet.head()).offset > ethernet_size && packet.size() >= ethernet_size + sizeof(VlanTag);
  const unsigned pcp = tagged ? header<VlanTag>(packet.data() + ethernet_size).control >> VlanTag::pcp_shift : 0;
  return port.classify(IpView::in_frame(packet.head()), static_cast<Priority>(pcp));
}

}  // namespace

void Shard::screen(PortId port, Burst& burst, Time now) {
  PortCounters& counters = traffic_.counters(port);
  Burst passed;
  burst.drain([&](Packet packet) {
    if (!ends_at_screen(port, packet, now)) return passed.push(std::move(packet));
    ++counters.rx_frames;
    counters.rx_bytes += packet.size();
  });
  burst.take_from(passed, passed.size());
}

/// Counts a frame that ends here as consumed or dropped.
bool Shard::ends_at_screen(PortId port, const Packet& packet, Time now) {
  const PortProfile& profile = layout_.qos.ports[port];
  const auto end = [&](MaybeDrop fault) {
    fault ? traffic_.drop(packet, port, *fault) : void(++totals_.consumed);
    return true;
  };
  if (!profile.credited.empty()) {
    traffic_.woken().add(port);
    if (const CreditFrame* credit = credit_frame_in(packet.head())) {
      traffic_.port(port).on_credit_frame(*credit, now);
      return end({});
    }
    traffic_.port(port).on_received(priority_of(packet, profile), packet.size());
  }
  if (!may_enter_by(packet, profile)) return end(Drop::partition_violation);
  if (!aggregator_ || packet.size() > profile.mtu + ethernet_size) return false;
  const reduction::Segment segment = reduction::segment_in(packet.head(), packet.size());
  if (segment.header == nullptr || header<EthernetHeader>(packet.data()).destination != profile.mac) return false;
  return end(aggregator_->take(packet, segment, port, now) ? MaybeDrop{} : Drop::aggregation_refused);
}

}  // namespace weft
