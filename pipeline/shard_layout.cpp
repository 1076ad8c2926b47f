// How a shard fits itself to its layout, at its start and after each change.

#include "pipeline/features/edge_uet/uet_edge.hpp"
#include "pipeline/shard.hpp"

namespace weft {
namespace {

Shaper flood_meter_for(const Layout& layout, PortId port) {
  std::optional<Rate> floods = layout.ports[port].storm_control;
  if (floods) floods->bits_per_second /= static_cast<std::int64_t>(layout.qos.ports[port].rx_queues());
  return Shaper{floods};
}

/// Whether a port's DCQCN can go on with the flows that it has, and the frames that they hold.
bool keeps_edge(PortId port, const Layout& before, const Layout& after) {
  const auto terms = [port](const Layout& layout) {
    const PortLayout& own = layout.ports[port];
    const PortProfile& link = layout.qos.ports[port];
    return std::tuple{own.dcqcn,  own.interface, own.untagged, link.lossless, link.by_dscp,
                      link.speed, link.cable,    link.delay,   link.mtu};
  };
  return terms(before) == terms(after) && (before.ports[port].tagged & ~after.ports[port].tagged).none();
}

std::optional<std::uint32_t> incarnation_of(const Layout& layout) {
  return layout.overlay ? std::optional{layout.overlay->incarnation} : std::nullopt;
}

}  // namespace

void Shard::take(const Replan& update, Time now) {
  const Layout& before = *update.parts->before;
  traffic_.reconfigure(before.qos, now);
  bridge_.reconfigure();
  policer_.reconfigure();
  std::swap(bridge_.table(), update.parts->macs);
  if (transport_ && incarnation_of(layout_) != incarnation_of(before)) {
    earlier_transports_ += transport_->abandon();
    transport_.reset();
  }
  fit_transport();
  if (std::pair{layout_.qos.balance, layout_.flowlet_gap} != std::pair{before.qos.balance, before.flowlet_gap})
    fit_balancer();
  start_burst(now);
  for (std::size_t port = 0; port < layout_.ports.size(); ++port)
    fit_port(static_cast<PortId>(port), port < before.ports.size() ? &before : nullptr, now);
  drop_stranded();
  take(update.parts->tables, now);
  // Their frames go on at once, so all else must be in place.
  for (std::size_t port = 0; port < before.ports.size(); ++port) {
    if (!keeps_edge(static_cast<PortId>(port), before, layout_)) replace_edge(static_cast<PortId>(port), now);
  }
}

/// `before` is null for a port that is new.
void Shard::fit_port(PortId port, const Layout* before, Time now) {
  const Outlet outlet{static_cast<std::uint16_t>(layout_.qos.ports[port].mtu + ethernet_size),
                      layout_.ports[port].untagged};
  if (before != nullptr) {
    outlets_[port] = outlet;
    flood_meters_[port] = flood_meter_for(layout_, port);
    return;
  }
  outlets_.push_back(outlet);
  flood_meters_.push_back(flood_meter_for(layout_, port));
  link_up_.push_back(true);
  edges_.emplace_back();
  replace_edge(port, now);
}

void Shard::replace_edge(PortId port, Time now) {
  if (const std::unique_ptr<edge::DcqcnPort> old = std::move(edges_[port])) {
    traffic_.port(port).set_hook(nullptr, now);
    for (Frame frame; old->pacer().surrender(frame);) {
      const bool has_way = layout_.ports[port].carries(frame.vlan);
      finish(frame, has_way ? Verdict{frame.vlan == no_vlan ? Step::route : Step::bridge} : Drop::reconfigured, now);
    }
    traffic_.buffer().pause_apart(port);
  }
  if (!layout_.ports[port].dcqcn || !traffic_.owns(port)) return;
  edges_[port] = std::make_unique<edge::DcqcnPort>(layout_, port, bridge_.table(), traffic_, pool_);
  traffic_.port(port).set_hook(edges_[port].get(), now);
}

void Shard::fit_balancer() {
  balancer_ = layout_.qos.balance != Balance::ecmp ? std::make_unique<Balancer>(layout_, traffic_) : nullptr;
}

void Shard::fit_transport() {
  const bool is_wanted = layout_.overlay && id_ < layout_.qos.shards_with_ports();
  transport_port_ = is_wanted ? traffic_.first_port() : local_origin;
  if (!is_wanted) return;
  if (transport_) return transport_->add_peers();
  FrameOutlet& outlet = *this;
  transport_ =
      std::make_unique<edge::UetEdge>(edge::UetLink{layout_, id_, tables_, traffic_, pool_, events_, totals_}, outlet);
}

/// Of the frames that wait for a neighbour, those whose stage could no longer take them.
void Shard::drop_stranded() {
  for (std::size_t position = held_.size(); position-- > 0;) {
    const auto& [frame, retry, expires] = held_[position];
    const bool has_way = retry.step == Step::route ? layout_.routes_from(frame.arrival.port, frame.vlan)
                                                   : layout_.vni_of(frame.vlan).has_value();
    if (has_way) continue;
    HeldFrames::Entry stranded = held_.remove(position);
    drop(stranded.frame, Drop::reconfigured);
  }
}

}  // namespace weft
