#include "lab/sim/links.hpp"

namespace weft::lab {

Links::Links(const Topology& topology, EventQueue& events, FrameMaker& frames, Observers& observers)
    : topology_{topology}, events_{events}, frames_{frames}, observers_{observers} {
  wires_.reserve(topology.wire_count());
  for (const Wire& wire : topology.wires()) wires_.push_back({wire.to, wire.delay, Shaper{wire.speed}});
}

void Links::send_on_slow_path(WireId wire, Packet packet, Time now, Time arrival) {
  SlowPath& path = *wires_[wire].slow_path;
  if (!path.up) {
    ++path.drops["link_down"];
    return;
  }
  if (path.is_tapped) observers_.on_tapped_wire(wire, packet, now);
  Damage damage;
  for (Impairment* impairment : path.impairments) impairment->apply(packet, damage);
  if (is_impaired(wire) || is_impaired(reverse_of(wire))) observers_.on_faulty_link(wire, packet, damage);
  if (damage.lost) {
    ++path.drops["fault_loss"];
    return;
  }
  // When a delay ends, later frames must not overtake the delayed ones.
  path.last_arrival = std::max(path.last_arrival, arrival + damage.delayed);
  Packet duplicate = damage.duplicated ? frames_.duplicate(packet) : Packet{};
  for (Packet* frame : {&packet, &duplicate}) {
    if (*frame)
      events_.add(wires_[wire].to, {path.last_arrival + damage.held, Event::Kind::arrival, wire, std::move(*frame)});
  }
}

void Links::set_up(LinkId link, bool up) {
  for (const WireId wire : wires_of(link)) {
    SlowPath& path = slow_path_of(wire);
    path.up = up;
    if (const std::size_t lost = events_.discard(wires_[wire].to, wire); lost > 0) path.drops["link_down"] += lost;
  }
}

void Links::set_speed(WireId wire, Rate speed) {
  SlowPath& path = slow_path_of(wire);
  path.at_earlier_speeds = use_of(wire);
  path.speed = speed;
  wires_[wire].shaper.set_speed(speed);
}

void Links::set_impairments(WireId wire, std::vector<Impairment*> impairments) {
  slow_path_of(wire).impairments = std::move(impairments);
  slow_path_of(reverse_of(wire));  // so that the observers hear of both directions
}

void Links::add_tap(WireId wire, Observers::Tap tap) {
  slow_path_of(wire).is_tapped = true;
  observers_.add_tap(wire, std::move(tap));
}

std::vector<bool> Links::wires_up() const {
  std::vector<bool> up(wires_.size());
  for (WireId wire = 0; wire < wires_.size(); ++wire) up[wire] = is_up(wire);
  return up;
}

WireUse Links::use_of(WireId wire) const {
  const WireState& state = wires_[wire];
  const Rate nominal = topology_.wires()[wire].speed;
  const WireUse earlier = state.slow_path ? state.slow_path->at_earlier_speeds : WireUse{};
  const Rate speed = state.slow_path ? state.slow_path->speed.value_or(nominal) : nominal;
  return {state.frames, state.bytes, earlier.busy + (state.bytes - earlier.bytes) / speed};
}

NamedDrops Links::drops_on(WireId wire) const {
  return wires_[wire].slow_path ? wires_[wire].slow_path->drops : NamedDrops{};
}

Links::SlowPath& Links::slow_path_of(WireId wire) {
  std::unique_ptr<SlowPath>& path = wires_[wire].slow_path;
  if (!path) path = std::make_unique<SlowPath>();
  return *path;
}

bool Links::is_impaired(WireId wire) const {
  return wires_[wire].slow_path && !wires_[wire].slow_path->impairments.empty();
}

}  // namespace weft::lab
