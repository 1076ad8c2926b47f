#include "lab/sim/engine.hpp"

#include <algorithm>

#include "lab/model/nic_choice.hpp"
#include "net/trimming.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

/// A longer window would gain nothing, and would keep progress and Ctrl-C waiting.
constexpr Duration max_window = std::chrono::microseconds{4};

/// With more wires than this, the ports' state outgrows a core's own cache.
constexpr std::size_t max_cached_wires = 512;

Duration window_for(const Lab& lab) {
  // Where one host waits for another with no frame to tell it, every node must keep in step with the rest.
  if (lab.schedule.crosses_hosts) return Duration{1};
  return std::clamp(std::ranges::min(lab.topology.wires(), {}, &Wire::delay).delay, Duration{1}, max_window);
}

PrioritySet priorities_worth_prefetching(const Lab& lab) {
  PrioritySet priorities;
  if (lab.topology.wire_count() <= max_cached_wires) return priorities;
  for (const NicId nic : lab.topology.nics()) {
    priorities.add(lab.priority_of(nic));
    if (lab.transport == Transport::uet) priorities.add(lab.priority_at(nic, uet::dscp::control));
  }
  return priorities;
}

}  // namespace

Engine::Engine(const Lab& lab, EventQueue& events, Links& links, Nodes& nodes, Observers& observers, Time start)
    : topology_{lab.topology},
      events_{events},
      links_{links},
      nodes_{nodes},
      observers_{observers},
      advance_at_(topology_.node_count(), never),
      window_{window_for(lab)},
      priorities_to_prefetch_{priorities_worth_prefetching(lab)},
      now_{start} {
  ports_.reserve(topology_.wire_count());
  for (WireId id = 0; id < topology_.wire_count(); ++id) {
    const Wire& wire = topology_.wires()[id];
    const bool is_nic = topology_.is_host(wire.from);
    ports_.push_back({.owner = is_nic ? nullptr : &nodes.switch_at(wire.from),
                      .nic = is_nic ? &nodes.nic_port(topology_.nic_on(id)) : nullptr,
                      .wires = topology_.nodes()[wire.from].wires.data(),
                      .node = wire.from,
                      .id = wire.port});
  }
}

[[gnu::flatten]] void Engine::run(Time limit, std::size_t max_events) {
  for (std::size_t handled = 0; !halted_;) {
    now_ = std::min(events_.first_time(), limit);
    observers_.before_window(now_, settled_);
    if (now_ == limit || handled >= max_events) return;
    const Time end = std::min(now_ + window_, limit);
    handled += events_.run_window(
        end, [&](NodeId node) { prefetch(node, end); }, [&](Event event) { handle(std::move(event)); });
    observers_.after_window();
    now_ = settled_ = end;
  }
}

void Engine::keep_strict_order() {
  events_.merge_nodes();
  window_ = std::max(window_, max_window / 4);
  priorities_to_prefetch_ = {};
}

void Engine::wake_when_due(NicId nic) {
  const WireId wire = topology_.uplink_of(nic);
  schedule(wire, std::max(now_, ports_[wire].nic->next_deadline(links_.free_at(wire))));
}

void Engine::serve(NodeId node) {
  const std::vector<WireId>& wires = topology_.nodes()[node].wires;
  if (!topology_.is_host(node)) return serve_switch(ports_[wires.front()]);
  for (const WireId wire : wires) serve_nic(wire);
}

void Engine::set_alarm(NodeId node, Time time, std::function<void()> action) {
  alarms_.emplace(std::pair{node, time}, std::move(action));
  events_.add(node, {time, Event::Kind::alarm, node});
}

void Engine::intercept(std::uint16_t ether_type, Interceptor interceptor) {
  intercepted_type_ = ether_type;
  interceptor_ = std::move(interceptor);
}

/// Hosts take their turns in order, so each turn fetches for the next three. A turn that will touch most of a switch's
/// ports fetches them all at once, rather than one miss after another.
void Engine::prefetch(NodeId node, Time window_end) const {
  if (priorities_to_prefetch_.empty()) return;
  const std::size_t events_due = events_.prefetch_due(node, window_end);
  if (topology_.is_host(node + 3)) {
    nodes_.nic_port(default_nic_of(node + 3)).prefetch();
    nodes_.nic_port(default_nic_of(node + 2)).prefetch_endpoint();
    nodes_.nic_port(default_nic_of(node + 1)).prefetch_connections();
    for (const WireId wire : topology_.nodes()[node + 1].wires) {
      prefetch_line(&ports_[wire]);
      links_.prefetch(wire);
    }
  }
  if (topology_.is_host(node)) return;
  const std::vector<WireId>& wires = topology_.nodes()[node].wires;
  if (events_due < wires.size()) return;
  for (const WireId wire : wires) {
    prefetch_line(&ports_[wire]);
    links_.prefetch(wire);
  }
  nodes_.switch_at(node).prefetch(priorities_to_prefetch_);
}

void Engine::handle(Event event) {
  now_ = event.time;
  if (event.kind == Event::Kind::arrival) return arrive(event.subject, std::move(event.packet));
  if (event.kind == Event::Kind::alarm) [[unlikely]]
    return run_alarm(event.subject);
  Time& due = event.kind == Event::Kind::wake ? ports_[event.subject].wake_at : advance_at_[event.subject];
  if (due != now_) return;  // an earlier deadline took this one's place
  due = never;
  if (event.kind == Event::Kind::switch_timer) [[unlikely]]
    return serve(event.subject);
  const Port& port = ports_[event.subject];
  if (port.owner == nullptr) return serve_nic(event.subject);
  serve_switch_port(event.subject);
  serve_switch(port);
}

[[gnu::noinline]] void Engine::run_alarm(NodeId node) {
  alarms_.extract(alarms_.lower_bound({node, now_})).mapped()();
  serve(node);
}

void Engine::arrive(WireId wire, Packet packet) {
  const Port& port = ports_[reverse_of(wire)];
  if (port.owner == nullptr) {
    port.nic->receive(std::move(packet), now_);
    return serve_nic(reverse_of(wire));
  }
  if (interceptor_ && header<EthernetHeader>(packet.data()).type == intercepted_type_) [[unlikely]] {
    interceptor_(port.node, std::move(packet));
  } else {
    port.owner->receive(port.id, std::move(packet), now_);
  }
  serve_switch(port);
}

[[gnu::flatten, gnu::noinline]] void Engine::serve_nic(WireId wire) {
  NicPort& nic = *ports_[wire].nic;
  Time deadline = nic.next_deadline(links_.free_at(wire));
  for (bool has_sent = true; has_sent && deadline <= now_; deadline = nic.next_deadline(links_.free_at(wire))) {
    Packet packet = nic.transmit(now_, links_.free_at(wire));
    has_sent = static_cast<bool>(packet);
    if (has_sent) links_.send(wire, std::move(packet), now_);
  }
  schedule(wire, std::max(deadline, now_ + Duration{1}));
}

[[gnu::flatten, gnu::noinline]] void Engine::serve_switch_port(WireId wire) {
  const Port& port = ports_[wire];
  Time deadline = port.owner->next_deadline(port.id);
  if (deadline <= now_) {
    Burst leaving;
    port.owner->transmit(port.id, now_, leaving);
    leaving.drain([&](Packet packet) { links_.send(wire, std::move(packet), now_); });
    deadline = std::max(port.owner->next_deadline(port.id), now_ + Duration{1});
  }
  schedule(wire, deadline);
}

void Engine::serve_switch(const Port& any_port) {
  serve_woken_ports(any_port);
  if (any_port.owner->next_deadline() != never) [[unlikely]]
    serve_switch_timer(any_port);
}

void Engine::serve_woken_ports(const Port& any_port) {
  any_port.owner->drain_woken([&](PortId port) { serve_switch_port(any_port.wires[port]); });
}

/// Advances a switch that is due, unless an event at this instant will. Then it sets the next such event.
[[gnu::noinline]] void Engine::serve_switch_timer(const Port& any_port) {
  VirtualSwitch& owner = *any_port.owner;
  Time& advance_at = advance_at_[any_port.node];
  Time deadline = owner.next_deadline();
  for (; deadline <= now_ && deadline < advance_at; deadline = owner.next_deadline()) {
    owner.advance(now_);
    serve_woken_ports(any_port);
  }
  if (deadline >= advance_at) return;
  advance_at = deadline;
  events_.add(any_port.node, {deadline, Event::Kind::switch_timer, any_port.node});
}

void Engine::schedule(WireId wire, Time deadline) {
  Port& port = ports_[wire];
  if (deadline >= port.wake_at) return;
  port.wake_at = deadline;
  events_.add(port.node, {deadline, Event::Kind::wake, wire});
}

}  // namespace weft::lab
