#include "lab/sim/bgp_mesh.hpp"

#include "control/protocols.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {

BgpMesh::BgpMesh(const Lab& lab, Switches switches)
    : lab_{lab},
      switches_{std::move(switches)},
      pipes_(lab.topology.wire_count()),
      start_{-std::chrono::seconds{1} - 256 * std::ranges::max(lab.topology.wires(), {}, &Wire::delay).delay},
      now_{start_} {
  const Topology& topology = lab.topology;
  episodes_.push_back({.at = start_});
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    End& end = ends_.emplace_back(*this);
    for (const WireId wire : topology.nodes()[node].wires) {
      if (!topology.joins_switches(wire)) continue;
      pipes_[wire].peer = static_cast<bgp::PeerId>(end.wires.size());
      end.wires.push_back(wire);
    }
    stir(node);
  }
}

void BgpMesh::End::dial(bgp::ConnectionId connection, const IpAddress& /*address*/) {
  mesh_.post({Kind::dial, wires[connection.peer], connection});
}

void BgpMesh::End::send(bgp::ConnectionId connection, ByteView bytes) {
  const WireId wire = wires[connection.peer];
  mesh_.post({Kind::bytes, wire, mesh_.pipes_[wire].far_ids.at(connection), {bytes.begin(), bytes.end()}});
}

void BgpMesh::End::close(bgp::ConnectionId connection) {
  const WireId wire = wires[connection.peer];
  if (const auto far = mesh_.pipes_[wire].far_ids.extract(connection)) mesh_.post({Kind::close, wire, far.mapped()});
}

/// A keepalive, which is no part of converging.
bool BgpMesh::is_routine(const Event& event) {
  return event.kind == Kind::bytes && event.bytes.size() == bgp::header_size;
}

void BgpMesh::post(Event event) {
  Pipe& pipe = pipes_[event.wire];
  if (!pipe.up) return;
  const Wire& wire = lab_.topology.wires()[event.wire];
  const Bytes size{std::ssize(event.bytes)};
  pipe.free_at = std::max(pipe.free_at, now_) + size / wire.speed;
  if (is_converging()) episodes_.back().bytes += size;
  // The keepalive that opens a session is news, and only such a one is sent while the switch is stirred.
  event.is_news = !is_routine(event) || stirred_.contains(wire.from);
  news_on_way_ += event.is_news ? 1 : 0;
  events_.emplace(pipe.free_at + wire.delay, std::move(event));
}

void BgpMesh::set_link(WireId wire, bool up, Time now) {
  if (!lab_.topology.joins_switches(wire)) return;
  now_ = now;
  if (!is_converging()) episodes_.push_back({.at = now});
  episodes_.back().changes.emplace_back(wire, up);
  episodes_.back().last_change = now;
  std::erase_if(events_, [&](const auto& entry) {
    const bool is_on_link = entry.second.wire == wire || entry.second.wire == reverse_of(wire);
    news_on_way_ -= is_on_link && entry.second.is_news ? 1 : 0;
    return is_on_link;
  });
  for (const WireId direction : {wire, reverse_of(wire)}) {
    pipes_[direction].up = up;
    stir(lab_.topology.wires()[direction].from);
  }
}

void BgpMesh::expect_change(NodeId node, Time now) {
  now_ = now;
  stir(node);
}

void BgpMesh::wake(NodeId node, Time time) {
  Time& booked = ends_[node - lab_.topology.host_count()].wake_at;
  if (time >= booked) return;
  wakes_.erase({booked, node});
  wakes_.emplace(booked = time, node);
}

void BgpMesh::stir(NodeId node) {
  stirred_.insert(node);
  wake(node, now_ + reaction);
}

Time BgpMesh::next_event() const {
  return std::min(events_.empty() ? never : events_.begin()->first, wakes_.empty() ? never : wakes_.begin()->first);
}

void BgpMesh::arrive(const Event& event) {
  const WireId back = reverse_of(event.wire);
  const NodeId node = lab_.topology.wires()[back].from;
  const IpAddress local = lab_.addressing.address_of(back);
  bgp::Session& session = switches_(node).protocols()->speaker().session(pipes_[back].peer);
  if (event.is_news) stir(node);
  news_on_way_ -= event.is_news ? 1 : 0;
  switch (event.kind) {
    case Kind::answer: return session.on_connected(event.connection, local, now_);
    case Kind::refusal: return session.on_closed(event.connection, "connection refused", now_);
    case Kind::bytes: return session.on_bytes(event.connection, event.bytes, now_);
    case Kind::close: return session.on_closed(event.connection, "the peer closed the connection", now_);
    case Kind::dial: break;
  }
  const std::optional<bgp::ConnectionId> accepted = session.accept(now_);
  post({accepted ? Kind::answer : Kind::refusal, back, event.connection});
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
  ends_[node - lab_.topology.host_count()].wake_at = never;
  switches_(node).run_timers(now_);
  stirred_.erase(node);
  const Time next = switches_(node).next_timer();
  next <= now_ ? stir(node) : wake(node, next);
  if (is_converging() && stirred_.empty() && news_on_way_ == 0) episodes_.back().took = now_ - episodes_.back().at;
  return node;
}

}  // namespace weft::lab
