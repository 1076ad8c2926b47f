// Building a fabric, changing it, and asking about it.

#include <algorithm>

#include "lab/model/infiniband/subnet_manager.hpp"
#include "lab/model/routing.hpp"
#include "lab/sim/bgp_mesh.hpp"
#include "lab/sim/fabric.hpp"
#include "lab/sim/host.hpp"
#include "net/trimming.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// A longer one would gain nothing, and keep progress and Ctrl-C waiting.
constexpr Duration longest_window = std::chrono::microseconds{4};

/// Past this, ports' state outgrows a core's own cache.
constexpr std::size_t max_cached_wires = 512;

/// Where one host waits for another with no frame to tell it, every node must keep in step with the rest.
Duration window_for(const Lab& lab) {
  if (lab.schedule.crosses_hosts) return Duration{1};
  return std::clamp(std::ranges::min(lab.topology.wires(), {}, &Wire::delay).delay, Duration{1}, longest_window);
}

/// Long enough for the few frames each way that open every lane.
Duration time_to_exchange_credits(const Lab& lab) {
  const std::vector<Wire>& wires = lab.topology.wires();
  return 4 * (std::ranges::max(wires, {}, &Wire::delay).delay +
              kilobytes(1) / std::ranges::min(wires, {}, &Wire::speed).speed + Duration{100});
}

}  // namespace

Fabric::Fabric(const Lab& lab, bool whole_frames, const HostMaker& make_host, PauseListener on_pause)
    : lab_{lab},
      frames_{pool_, whole_frames},
      events_{lab.topology.node_count()},
      on_pause_{std::move(on_pause)},
      window_{window_for(lab)} {
  const Topology& topology = lab.topology;
  for (NodeId node = 0; node < topology.host_count(); ++node) {
    hosts_.push_back(make_host(node, frames_));
    if (!lab.port_facing(node).credited.empty()) hosts_.back()->use_credits();
    if (topology.wire_count() <= max_cached_wires) continue;
    busy_priorities_.add(lab.priority_of(node));
    if (lab.transport == Transport::uet) busy_priorities_.add(lab.priority_at(node, uet::dscp::control));
  }
  if (lab.runs_bgp) mesh_ = std::make_unique<BgpMesh>(lab, [this](NodeId node) -> auto& { return switch_at(node); });
  if (lab.has_credits()) now_ = Time{-time_to_exchange_credits(lab)};
  for (const SwitchPlan& plan : lab.switches) {
    bgp::Network* network = mesh_ ? &mesh_->network_of(static_cast<NodeId>(hosts_.size() + switches_.size())) : nullptr;
    switches_.push_back(std::make_unique<VirtualSwitch>(plan, pool_, mesh_ ? mesh_->start() : now_, network));
  }
  lines_.reserve(topology.wire_count());
  for (const Wire& wire : topology.wires()) {
    lines_.push_back({.node = topology.is_host(wire.from) ? nullptr : &switch_at(wire.from),
                      .wires = topology.nodes()[wire.from].wires.data(),
                      .from = wire.from,
                      .to = wire.to,
                      .port = wire.port,
                      .delay = wire.delay,
                      .shaper = Shaper{wire.speed}});
  }
  if (lab.subnet_manager) manager_ = std::make_unique<SubnetManager>(lab, *this, pool_);
  reroute();
  while (next_bgp_event() < now_) mesh_->step();
  if (now_ < Time{}) exchange_credits();
}

void Fabric::keep_strict_order() {
  events_.merge_nodes();
  window_ = std::max(window_, longest_window / 4);
  busy_priorities_ = {};
}

/// Links are up before the workload begins.
void Fabric::exchange_credits() {
  for (WireId wire = 0; wire < lines_.size(); ++wire) wake(wire);
  while (now_ < Time{}) {
    run(std::min(Time{}, next_bgp_event()), lines_.size());
    if (now_ < Time{}) run_bgp();
  }
}

void Fabric::watch(Time from, Watcher watcher) {
  watch_at_ = from;
  watcher_ = std::move(watcher);
}

void Fabric::resume_unwatched() {
  halted_ = false;
  watch(never, {});
  on_pause_ = [](WireId /*paused*/, const PfcFrame& /*frame*/) {};
  on_harm_ = {};
  for (const Line& line : lines_) {
    if (line.extras) line.extras->taps.clear();
  }
}

Fabric::~Fabric() = default;

Fabric::Extras& Fabric::extras_of(WireId wire) {
  std::unique_ptr<Extras>& extras = lines_[wire].extras;
  if (!extras) extras = std::make_unique<Extras>();
  return *extras;
}

void Fabric::run_switch_timers() {
  for (NodeId node = lab_.topology.host_count(); node < lab_.topology.node_count(); ++node) {
    // The mesh has its own times for its switches.
    if (mesh_ || switch_at(node).next_timer() > now()) continue;
    switch_at(node).run_timers(now());
    serve_woken(lines_[lab_.topology.nodes()[node].wires.front()]);
  }
}

void Fabric::expect_host(NodeId node) {
  const WireId wire = lab_.topology.uplink_of(node);
  schedule(wire, std::max(now(), hosts_[node]->next_deadline(lines_[wire].shaper.free_at())));
}

void Fabric::set_link(WireId wire, bool up) {
  if (extras_of(wire).up == up) return;
  extras_of(wire).up = extras_of(reverse_of(wire)).up = up;
  if (mesh_) mesh_->set_link(wire, up, now());
  for (const WireId direction : {wire, reverse_of(wire)}) {
    const Line& line = lines_[direction];
    if (const std::size_t lost = events_.discard(line.to, direction); lost > 0) line.extras->drops["link_down"] += lost;
    if (line.node == nullptr) continue;
    line.node->set_link(line.port, up, now());
    serve_woken(line);
  }
  if (manager_ && now() > Time{}) manager_->on_link(wire, up);
}

bool Fabric::take_new_routes() { return manager_ && manager_->take_news(); }

Time Fabric::next_bgp_event() const { return mesh_ ? mesh_->next_event() : never; }

bool Fabric::run_bgp() {
  if (next_bgp_event() > now()) return false;
  const bool was_converging = mesh_->is_converging();
  while (mesh_->next_event() <= now()) {
    if (const std::optional<NodeId> node = mesh_->step())
      serve_woken(lines_[lab_.topology.nodes()[*node].wires.front()]);
  }
  return was_converging && !mesh_->is_converging();
}

std::vector<Convergence> Fabric::convergence() const {
  return mesh_ ? mesh_->episodes() : manager_ ? manager_->episodes() : std::vector<Convergence>{};
}

std::vector<bool> Fabric::wires_up() const {
  std::vector<bool> up;
  up.reserve(lines_.size());
  for (WireId wire = 0; wire < lines_.size(); ++wire) up.push_back(is_up(wire));
  return up;
}

void Fabric::reroute() {
  if (manager_ && now() <= Time{}) manager_->configure();
  if (mesh_ || manager_) return;
  std::vector<NextHops> routes = compute_routes(lab_, wires_up());
  for (std::size_t index = 0; index < routes.size(); ++index)
    switches_[index]->install_routes(std::move(routes[index]), now());
}

void Fabric::restore_routes() {
  resume_unwatched();
  for (WireId wire = 0; wire < lines_.size(); ++wire) {
    if (!is_up(wire)) set_link(wire, true);
  }
  if (manager_) manager_->configure();
  reroute();
  while (mesh_ && mesh_->is_converging()) mesh_->step();
}

std::vector<Controller*> Fabric::lend_controllers() {
  std::vector<Controller*> controllers;
  for (NodeId node = lab_.topology.host_count(); node < lab_.topology.node_count(); ++node) {
    if (mesh_) mesh_->expect_change(node, now());
    controllers.push_back(&switch_at(node).lend_controller());
  }
  return controllers;
}

void Fabric::take_back_controller(NodeId node) {
  if (mesh_) mesh_->resume(now());
  switch_at(node).take_back_controller(now());
  serve_woken(lines_[lab_.topology.nodes()[node].wires.front()]);
}

void Fabric::set_speed(WireId wire, Rate speed) {
  Line& line = lines_[wire];
  Extras& extras = extras_of(wire);
  extras.at_earlier_speeds = use_of(wire);
  extras.speed = speed;
  line.shaper.set_speed(speed);
  if (line.node != nullptr) line.node->set_speed(line.port, speed);
}

void Fabric::set_impairments(WireId wire, std::vector<Impairment*> impairments) {
  extras_of(wire).impairments = std::move(impairments);
  extras_of(reverse_of(wire));  // so that the listener hears of both directions
}

void Fabric::add_tap(WireId wire, Tap tap) { extras_of(wire).taps.push_back(std::move(tap)); }

std::vector<PathStep> Fabric::trace(NodeId from, const Course& course) {
  const roce::Headers headers;
  Packet probe = pool_.allocate(roce::frame_size(course.path.source.family(), headers.opcode, 0));
  std::ranges::fill(probe.head(), 0);
  roce::write_headers(probe.data(), course.path, headers, 0);
  header<UdpHeader>(IpView::in_untagged(probe.head()).payload().data()).destination_port = course.destination_port;

  std::vector<PathStep> steps{{lab_.topology.uplink_of(from)}};
  std::optional<std::ptrdiff_t> first_sprayed;
  bool sprayed = course.sprayed;
  while (const VirtualSwitch* node = lines_[reverse_of(steps.back().wire)].node) {
    const Line& end = lines_[reverse_of(steps.back().wire)];
    const auto exit = node->probe(end.port, probe);
    // A user's own routes can make a loop.
    if (!exit || std::ranges::count(steps, end.wires[exit->port], &PathStep::wire) > 0) return steps;
    sprayed = sprayed || exit->sprays;
    if (sprayed && exit->choices > 1 && !first_sprayed) first_sprayed = std::ssize(steps);
    steps.push_back({end.wires[exit->port], exit->choices > 1});
  }
  if (first_sprayed) steps.erase(steps.begin() + *first_sprayed, steps.end() - 1);
  return steps;
}

bool Fabric::is_paced(WireId wire) const {
  const Line& end = lines_[reverse_of(wire)];
  return end.node != nullptr && end.node->is_pacing(end.port);
}

PriorityState Fabric::queue_state(WireId wire, Priority priority) const {
  return lines_[wire].node->queue_state(lines_[wire].port, priority, now());
}

Duration Fabric::time_starved(WireId wire, Time now) const {
  const Line& line = lines_[wire];
  return line.node != nullptr ? line.node->time_starved(line.port, now) : hosts_[line.from]->time_starved(now);
}

WireUse Fabric::use_of(WireId wire) const {
  const Line& line = lines_[wire];
  const Rate nominal = lab_.topology.wires()[wire].speed;
  const WireUse earlier = line.extras ? line.extras->at_earlier_speeds : WireUse{};
  const Rate speed = line.extras ? line.extras->speed.value_or(nominal) : nominal;
  return {line.frames, line.bytes, earlier.busy + (line.bytes - earlier.bytes) / speed};
}

NamedDrops Fabric::drops_on(WireId wire) const {
  return lines_[wire].extras ? lines_[wire].extras->drops : NamedDrops{};
}

}  // namespace weft::lab
