// How frames move. What a run does to the fabric from outside is in fabric_control.cpp.

#include "lab/sim/fabric.hpp"

#include "base/prefetch.hpp"
#include "lab/model/infiniband/subnet_manager.hpp"
#include "lab/sim/frame_class.hpp"
#include "lab/sim/host.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {

[[gnu::flatten]] void Fabric::run(Time limit, std::size_t most) {
  for (std::size_t handled = 0; !halted_;) {
    now_ = std::min(events_.first_time(), limit);
    while (watch_at_ <= now_ && now_ != never) watch_at_ = watcher_(std::max(watch_at_, settled_));
    if (now_ == limit || handled >= most) return;
    const Time end = std::min(now_ + window_, limit);
    handled += events_.run_window(
        end, [&](NodeId node, std::size_t due) { prepare(node, due); },
        [&](WireEvent event) { handle(std::move(event)); });
    if (!tapped_.empty()) show_taps();
    now_ = settled_ = end;
  }
}

/// A turn that will touch most of a switch's ports fetches them all at once, rather than one miss after another.
void Fabric::prepare(NodeId node, std::size_t events_due) const {
  if (busy_priorities_.empty()) return;
  if (node + 3 < hosts_.size()) {
    hosts_[node + 3]->prefetch();
    hosts_[node + 2]->prefetch_endpoint();
    hosts_[node + 1]->prefetch_connections();
    prefetch_all(lines_[lab_.topology.uplink_of(node + 1)]);
  }
  if (node < hosts_.size()) return;
  const std::vector<WireId>& wires = lab_.topology.nodes()[node].wires;
  if (events_due < wires.size()) return;
  for (const WireId wire : wires) prefetch_all(lines_[wire]);
  switch_at(node).prefetch(busy_priorities_);
}

void Fabric::handle(WireEvent event) {
  now_ = event.time;
  if (event.packet) return arrive(event.wire, std::move(event.packet));
  if (event.wire >= lines_.size()) [[unlikely]]
    return ring(static_cast<NodeId>(event.wire - lines_.size()));
  Line& line = lines_[event.wire];
  if (line.wake_at != now_) return;  // an earlier wake took its place
  line.wake_at = never;
  if (line.node == nullptr) return serve_host(event.wire);
  serve_port(event.wire);
  serve_woken(line);
}

/// An alarm's event has its node, after all the wires, in place of a wire.
void Fabric::set_alarm(NodeId node, Time time, std::function<void()> ring) {
  alarms_.emplace(std::pair{node, time}, std::move(ring));
  events_.add(node, time, static_cast<WireId>(lines_.size() + node));
}

[[gnu::noinline]] void Fabric::ring(NodeId node) {
  alarms_.extract(alarms_.lower_bound({node, now_})).mapped()();
  const WireId wire = lab_.topology.nodes()[node].wires.front();
  node < hosts_.size() ? serve_host(wire) : serve_woken(lines_[wire]);
}

[[gnu::noinline]] void Fabric::show_taps() {
  std::ranges::stable_sort(tapped_, {}, [](const Tapped& frame) { return std::pair{frame.time, frame.wire}; });
  for (const Tapped& frame : tapped_) {
    for (const Tap& tap : lines_[frame.wire].extras->taps) tap(frame.time, frame.bytes);
  }
  tapped_.clear();
}

void Fabric::arrive(WireId wire, Packet packet) {
  const Line& end = lines_[reverse_of(wire)];
  if (end.node == nullptr) {
    frames_.make_checkable(packet);
    hosts_[end.from]->receive(std::move(packet), now());
    serve_host(reverse_of(wire));
  } else if (manager_ && header<EthernetHeader>(packet.data()).type == SubnetManager::ether_type) {
    manager_->receive(end.from, std::move(packet));
    serve_woken(end);
  } else {
    end.node->receive(end.port, std::move(packet), now());
    serve_woken(end);
  }
}

[[gnu::flatten, gnu::noinline]] void Fabric::serve_host(WireId wire) {
  const Line& line = lines_[wire];
  Host& host = *hosts_[line.from];
  Time deadline = host.next_deadline(line.shaper.free_at());
  for (bool has_sent = true; has_sent && deadline <= now(); deadline = host.next_deadline(line.shaper.free_at())) {
    Packet packet = host.transmit(now(), line.shaper.free_at());
    has_sent = static_cast<bool>(packet);
    if (has_sent) launch(wire, std::move(packet));
  }
  schedule(wire, std::max(deadline, now() + Duration{1}));
}

[[gnu::flatten, gnu::noinline]] void Fabric::serve_port(WireId wire) {
  const Line& line = lines_[wire];
  Time deadline = line.node->next_deadline(line.port);
  if (deadline <= now()) {
    Burst leaving;
    line.node->transmit(line.port, now(), leaving);
    leaving.drain([&](Packet packet) { launch(wire, std::move(packet)); });
    deadline = std::max(line.node->next_deadline(line.port), now() + Duration{1});
  }
  schedule(wire, deadline);
}

void Fabric::serve_woken(const Line& line) {
  line.node->drain_woken([&](PortId port) { serve_port(line.wires[port]); });
}

void Fabric::wake(WireId wire) { schedule(wire, now()); }

void Fabric::schedule(WireId wire, Time deadline) {
  Line& line = lines_[wire];
  if (deadline >= line.wake_at) return;
  line.wake_at = deadline;
  events_.add(line.from, deadline, wire);
}

void Fabric::launch(WireId wire, Packet packet) {
  Line& line = lines_[wire];
  line.shaper.occupy(packet.size(), now());
  ++line.frames;
  line.bytes += wire_size(packet.size());
  const Time arrival = line.shaper.free_at() + line.delay;
  if (is_data(packet)) {
    ++packet_hops_;
  } else if (const PfcFrame* pause = pause_in(packet)) {
    on_pause_(reverse_of(wire), *pause);
  }
  if (line.extras) [[unlikely]] {
    launch_with_extras(wire, std::move(packet), arrival);
  } else {
    events_.add(line.to, arrival, wire, std::move(packet));
  }
}

[[gnu::noinline]] void Fabric::launch_with_extras(WireId wire, Packet packet, Time arrival) {
  Extras& extras = *lines_[wire].extras;
  if (!extras.up) {
    ++extras.drops["link_down"];
    return;
  }
  if (!extras.taps.empty()) {
    packet.copy_to(tapped_.emplace_back(Tapped{now_, wire, std::vector<std::uint8_t>(packet.size())}).bytes.data());
  }
  Harm harm;
  for (Impairment* impairment : extras.impairments) impairment->apply(packet, harm);
  if (on_harm_ && (is_impaired(wire) || is_impaired(reverse_of(wire)))) on_harm_(wire, packet, harm);
  if (harm.lost) {
    ++extras.drops["fault_loss"];
    return;
  }
  // A delay that ends must not let later frames overtake.
  extras.last_arrival = std::max(extras.last_arrival, arrival + harm.delayed);
  Packet twin = harm.duplicated ? frames_.twin_of(packet) : Packet{};
  events_.add(lines_[wire].to, extras.last_arrival + harm.held, wire, std::move(packet));
  if (twin) events_.add(lines_[wire].to, extras.last_arrival + harm.held, wire, std::move(twin));
}

}  // namespace weft::lab
