#include "lab/sim/fabric.hpp"

#include <algorithm>

#include "lab/sim/routing/bgp_mesh.hpp"
#include "lab/sim/routing/static_routing.hpp"
#include "lab/sim/routing/subnet_manager.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// When the links come up. The workload starts at time 0, and credits need a few frames each way before that.
Time start_of(const Lab& lab) {
  if (!lab.has_credits()) return Time{};
  const std::vector<Wire>& wires = lab.topology.wires();
  const Duration longest_delay = std::ranges::max(wires, {}, &Wire::delay).delay;
  const Rate slowest = std::ranges::min(wires, {}, &Wire::speed).speed;
  return Time{-4 * (longest_delay + kilobytes(1) / slowest + Duration{100})};
}

std::unique_ptr<Routing> make_routing(const Lab& lab, Fabric& fabric) {
  if (lab.runs_bgp) return std::make_unique<BgpMesh>(lab, fabric);
  if (lab.subnet_manager) return std::make_unique<SubnetManager>(lab, fabric);
  return std::make_unique<StaticRouting>(lab, fabric);
}

}  // namespace

Fabric::Fabric(const Lab& lab, bool whole_frames, const EndpointSource& endpoint_of)
    : lab_{lab},
      frames_{pool_, whole_frames},
      events_{lab.topology.node_count()},
      links_{lab.topology, events_, frames_, observers_},
      routing_{make_routing(lab, *this)},
      nodes_{lab, endpoint_of, *routing_, pool_, frames_, start_of(lab)},
      engine_{lab, events_, links_, nodes_, observers_, start_of(lab)} {
  routing_->start();
  if (now() < Time{}) exchange_credits();
}

void Fabric::exchange_credits() {
  for (WireId wire = 0; wire < topology().wire_count(); ++wire) engine_.wake(wire);
  while (now() < Time{}) {
    engine_.run(std::min(Time{}, routing_->next_event()), topology().wire_count());
    if (now() < Time{}) routing_->run_due();
  }
}

void Fabric::set_link(WireId wire, bool up) {
  if (links_.is_up(wire) == up) return;
  links_.set_up(link_of(wire), up);
  routing_->on_link(wire, up);
  for (const WireId direction : {wire, reverse_of(wire)}) {
    const Wire& sender = topology().wires()[direction];
    if (topology().is_host(sender.from)) continue;
    nodes_.switch_at(sender.from).set_link(sender.port, up, now());
    engine_.serve(sender.from);
  }
}

void Fabric::set_speed(WireId wire, Rate speed) {
  links_.set_speed(wire, speed);
  const Wire& sender = topology().wires()[wire];
  if (!topology().is_host(sender.from)) nodes_.switch_at(sender.from).set_speed(sender.port, speed);
}

void Fabric::restore_routes() {
  observers_.clear();
  for (const LinkId link : topology().links()) set_link(forward_wire_of(link), true);
  routing_->converge();
}

void Fabric::run_switch_timers() {
  if (routing_->runs_switch_timers()) return;
  for (NodeId node = topology().host_count(); node < topology().node_count(); ++node) {
    if (nodes_.switch_at(node).next_timer() > now()) continue;
    nodes_.switch_at(node).run_timers(now());
    engine_.serve(node);
  }
}

std::vector<Controller*> Fabric::lend_controllers() {
  std::vector<Controller*> controllers;
  for (NodeId node = topology().host_count(); node < topology().node_count(); ++node) {
    routing_->on_controller_lent(node);
    controllers.push_back(&nodes_.switch_at(node).lend_controller());
  }
  return controllers;
}

void Fabric::take_back_controller(NodeId node) {
  routing_->on_controller_returned();
  nodes_.switch_at(node).take_back_controller(now());
  engine_.serve(node);
}

}  // namespace weft::lab
