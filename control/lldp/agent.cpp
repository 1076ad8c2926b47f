#include "control/lldp/agent.hpp"

#include "control/lldp/dcbx.hpp"

namespace weft::lldp {
namespace {

using namespace std::chrono_literals;

// 802.1AB §9.2.5's defaults.
constexpr Duration interval = 30s;
constexpr Duration quick_interval = 1s;
constexpr unsigned frames_for_new_neighbor = 4;
constexpr std::uint16_t seconds_to_live = 120;
/// The least time between two frames, so that a neighbour which keeps changing cannot have the switch flood the link.
constexpr Duration min_gap = 100ms;
/// The least time between two lines in the log about one port. What the log leaves out is still in the event log.
constexpr Duration min_gap_in_log = 10s;

}  // namespace

Agent::Agent(const ControlParts& parts)
    : parts_{parts}, chassis_{parts.plan.layout.qos.ports.front().mac}, ports_(parts.plan.layout.ports.size()) {}

void Agent::reconfigure(Time now) {
  ports_.resize(parts_.plan.layout.ports.size());
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    if (parts_.plan.layout.ports[port].lldp == Lldp::off) ports_[port].neighbors.clear();
    for (Neighbor& neighbor : ports_[port].neighbors) compare(port, neighbor, now);
    if (ports_[port].last_sent != own_message(port)) transmit_soon(port, now);
  }
}

void Agent::on_link(PortId port, Time now) {
  ports_[port] = {};
  transmit_soon(port, now);
}

bool Agent::take(PortId port, ByteView frame, Time now) {
  Message message;
  if (!read(frame.subspan(ethernet_size), message) || !message.has_mandatory_tlvs()) return false;
  std::vector<Neighbor>& neighbors = ports_[port].neighbors;
  auto known = std::ranges::find_if(neighbors, [&](const Neighbor& other) {
    return other.message.chassis == message.chassis && other.message.port == message.port;
  });
  const Time expires = now + *message.seconds_to_live * 1s;
  next_ = std::min(next_, expires);
  if (known == neighbors.end()) {
    if (expires == now || neighbors.size() == max_per_port) return true;
    known = neighbors.insert(known, {message, expires});
    note(port, *known, "is a neighbour");
    ports_[port].quick_repeats = frames_for_new_neighbor - 1;
    transmit_soon(port, now);
  }
  known->expires = expires;
  if (expires == now) return true;
  known->message = std::move(message);
  compare(port, *known, now);
  return true;
}

void Agent::compare(PortId port, Neighbor& neighbor, Time now) {
  const std::vector<std::string> earlier =
      std::exchange(neighbor.disagreements, disagreements(neighbor.message, parts_.plan.layout.qos.ports[port]));
  if (earlier == neighbor.disagreements) return;
  const bool is_logged = now >= ports_[port].quiet_until;
  if (is_logged) ports_[port].quiet_until = now + min_gap_in_log;
  for (const std::string& text : neighbor.disagreements) {
    if (std::ranges::count(earlier, text) == 0) note(port, neighbor, "disagrees: " + text, is_logged);
  }
  if (neighbor.disagreements.empty()) note(port, neighbor, "now agrees", is_logged);
}

void Agent::note(PortId port, const Neighbor& neighbor, const std::string& what, bool is_logged) {
  const std::string& name = parts_.plan.layout.ports[port].name;
  const Message& message = neighbor.message;
  const std::string text = name + ": " + quote(message.name.empty() ? message.chassis : message.name) + " " + what;
  if (is_logged) {
    parts_.event_log.record_and_log("lldp", text, name);
  } else {
    parts_.event_log.record("lldp", text, name);
  }
}

Message Agent::own_message(PortId port) const {
  Message message;
  message.chassis = to_text(chassis_);
  message.port = parts_.plan.layout.ports[port].name;
  message.seconds_to_live = seconds_to_live;
  message.name = parts_.plan.config.name;
  add_dcbx(message, parts_.plan.layout.qos.ports[port]);
  return message;
}

bool Agent::speaks(PortId port) const {
  const Lldp mode = parts_.plan.layout.ports[port].lldp;
  return parts_.link_up[port] && (mode == Lldp::on || (mode == Lldp::answers && !ports_[port].neighbors.empty()));
}

void Agent::transmit_soon(PortId port, Time now) {
  Port& own = ports_[port];
  own.transmit_at = std::min(own.transmit_at, std::max(now, own.last_sent_at + min_gap));
  next_ = std::min(next_, own.transmit_at);
}

void Agent::transmit(PortId port, Time now) {
  Port& own = ports_[port];
  own.last_sent.reset();
  own.transmit_at = never;
  if (!speaks(port)) return;
  own.last_sent = own_message(port);
  parts_.responder.send_control(frame_of(*own.last_sent, parts_.plan.layout.qos.ports[port].mac), port, no_vlan);
  own.last_sent_at = now;
  own.transmit_at = now + (own.quick_repeats > 0 ? quick_interval : interval);
  if (own.quick_repeats > 0) --own.quick_repeats;
}

void Agent::advance(Time now) {
  if (now < next_) return;
  next_ = never;
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    std::erase_if(ports_[port].neighbors, [&](const Neighbor& neighbor) {
      if (neighbor.expires <= now) {
        note(port, neighbor, "has gone");
      } else {
        next_ = std::min(next_, neighbor.expires);
      }
      return neighbor.expires <= now;
    });
    if (ports_[port].transmit_at <= now) transmit(port, now);
    next_ = std::min(next_, ports_[port].transmit_at);
  }
}

}  // namespace weft::lldp
