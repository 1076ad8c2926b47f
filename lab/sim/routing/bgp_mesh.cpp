#include "lab/sim/routing/bgp_mesh.hpp"

#include "control/protocols.hpp"
#include "lab/sim/fabric.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {

BgpMesh::BgpMesh(const Lab& lab, Fabric& fabric)
    : lab_{lab},
      fabric_{fabric},
      pipes_(lab.topology.wire_count()),
      start_{-std::chrono::seconds{1} - 256 * std::ranges::max(lab.topology.wires(), {}, &Wire::delay).delay},
      now_{start_} {
  const Topology& topology = lab.topology;
  episodes_.push_back({.at = start_});
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    SwitchNetwork& network = networks_.emplace_back(*this);
    for (const WireId wire : topology.nodes()[node].wires) {
      if (!topology.joins_switches(wire)) continue;
      pipes_[wire].peer = static_cast<bgp::PeerId>(network.wires.size());
      network.wires.push_back(wire);
    }
    schedule_reaction(node);
  }
}

void BgpMesh::SwitchNetwork::dial(bgp::ConnectionId connection, const IpAddress& /*address*/) {
  mesh_.post({Kind::dial, wires[connection.peer], connection});
}

void BgpMesh::SwitchNetwork::send(bgp::ConnectionId connection, ByteView bytes) {
  const WireId wire = wires[connection.peer];
  mesh_.post({Kind::bytes, wire, mesh_.pipes_[wire].far_ids.at(connection), {bytes.begin(), bytes.end()}});
}

void BgpMesh::SwitchNetwork::close(bgp::ConnectionId connection) {
  const WireId wire = wires[connection.peer];
  if (const auto far = mesh_.pipes_[wire].far_ids.extract(connection)) mesh_.post({Kind::close, wire, far.mapped()});
}

/// A BGP message that is only a header is a keepalive.
bool BgpMesh::is_keepalive(const Event& event) {
  return event.kind == Kind::bytes && event.bytes.size() == bgp::header_size;
}

void BgpMesh::post(Event event) {
  Pipe& pipe = pipes_[event.wire];
  if (!pipe.up) return;
  const Wire& wire = lab_.topology.wires()[event.wire];
  const Bytes size{std::ssize(event.bytes)};
  pipe.free_at = std::max(pipe.free_at, now_) + size / wire.speed;
  if (is_converging()) episodes_.back().bytes += size;
  // Keepalives are no part of converging, except the one that opens a session. Only that one is sent while the switch
  // is reacting.
  event.needs_reaction = !is_keepalive(event) || reacting_.contains(wire.from);
  messages_in_flight_ += event.needs_reaction ? 1 : 0;
  events_.emplace(pipe.free_at + wire.delay, std::move(event));
}

void BgpMesh::start() {
  while (next_event() < fabric_.now()) step();
}

void BgpMesh::converge() {
  while (is_converging()) step();
}

bool BgpMesh::run_due() {
  const bool was_converging = is_converging();
  while (next_event() <= fabric_.now()) {
    if (const std::optional<NodeId> node = step()) fabric_.engine().serve(*node);
  }
  return was_converging && !is_converging();
}

void BgpMesh::on_link(WireId wire, bool up) {
  if (!lab_.topology.joins_switches(wire)) return;
  now_ = fabric_.now();
  if (!is_converging()) episodes_.push_back({.at = now_});
  episodes_.back().changes.emplace_back(wire, up);
  episodes_.back().last_change = now_;
  std::erase_if(events_, [&](const auto& entry) {
    const bool is_on_link = link_of(entry.second.wire) == link_of(wire);
    messages_in_flight_ -= is_on_link && entry.second.needs_reaction ? 1 : 0;
    return is_on_link;
  });
  for (const WireId direction : {wire, reverse_of(wire)}) {
    pipes_[direction].up = up;
    schedule_reaction(lab_.topology.wires()[direction].from);
  }
}

/// The switch is about to take a changed configuration.
void BgpMesh::on_controller_lent(NodeId node) {
  now_ = fabric_.now();
  schedule_reaction(node);
}

/// The mesh has not run during the loan, so the events that are overdue run at this time.
void BgpMesh::on_controller_returned() { resumed_at_ = now_ = fabric_.now(); }

void BgpMesh::wake(NodeId node, Time time) {
  Time& booked = networks_[node - lab_.topology.host_count()].wake_at;
  if (time >= booked) return;
  wakes_.erase({booked, node});
  wakes_.emplace(booked = time, node);
}

void BgpMesh::schedule_reaction(NodeId node) {
  reacting_.insert(node);
  wake(node, now_ + reaction);
}

Time BgpMesh::next_event() const {
  return std::min(events_.empty() ? never : events_.begin()->first, wakes_.empty() ? never : wakes_.begin()->first);
}

void BgpMesh::arrive(const Event& event) {
  const WireId back = reverse_of(event.wire);
  const NodeId node = lab_.topology.wires()[back].from;
  const IpAddress local = lab_.addressing.address_of(back);
  bgp::Session& session = fabric_.nodes().switch_at(node).protocols()->speaker().session(pipes_[back].peer);
  if (event.needs_reaction) schedule_reaction(node);
  messages_in_flight_ -= event.needs_reaction ? 1 : 0;
  switch (event.kind) {
    case Kind::accept: return session.on_connected(event.connection, local, now_);
    case Kind::refusal: return session.on_closed(event.connection, "connection refused", now_);
    case Kind::bytes: return session.on_bytes(event.connection, event.bytes, now_);
    case Kind::close: return session.on_closed(event.connection, "the peer closed the connection", now_);
    case Kind::dial: break;
  }
  const std::optional<bgp::ConnectionId> accepted = session.accept(now_);
  post({accepted ? Kind::accept : Kind::refusal, back, event.connection});
  if (!accepted) return;
  pipes_[event.wire].far_ids[event.connection] = *accepted;
  pipes_[back].far_ids[*accepted] = event.connection;
  session.on_connected(*accepted, local, now_);
}

std::optional<NodeId> BgpMesh::step() {
  const Time due = next_event();
  now_ = std::max(due, resumed_at_);
  if (!events_.empty() && events_.begin()->first == due) {
    arrive(events_.extract(events_.begin()).mapped());
    return {};
  }
  const NodeId node = wakes_.extract(wakes_.begin()).value().second;
  networks_[node - lab_.topology.host_count()].wake_at = never;
  fabric_.nodes().switch_at(node).run_timers(now_);
  reacting_.erase(node);
  const Time next = fabric_.nodes().switch_at(node).next_timer();
  if (next <= now_) {
    schedule_reaction(node);
  } else {
    wake(node, next);
  }
  if (is_converging() && reacting_.empty() && messages_in_flight_ == 0)
    episodes_.back().took = now_ - episodes_.back().at;
  return node;
}

}  // namespace weft::lab
