#include "mgmt/trace/tracer.hpp"

#include "control/protocols.hpp"
#include "net/fragments.hpp"
#include "pipeline/features/edge_uet/uet_entry.hpp"
#include "pipeline/stages/route.hpp"
#include "pipeline/stages/tunnel.hpp"
#include "transport/uet/headers.hpp"

namespace weft {
namespace {

std::string vtep_text(const Controller& controller, VtepId vtep) {
  return to_text(*controller.vteps().address_of(vtep));
}

std::string vlan_text(const Controller& controller, VlanId vlan) {
  return vlan > max_vlan_id ? "VRF " + controller.plan().config.vrfs[vrf_of_vlan(vlan)].name
                            : "VLAN " + std::to_string(vlan);
}

std::string choice_text(const Layout& layout, std::size_t choices) {
  if (choices < 2) return "";
  return fmt::format(", one of {} {}", choices,
                     layout.qos.balance == Balance::ecmp ? "by the flow's hash" : "that are chosen among by load");
}

/// Names a tunnel, with what narrows it.
std::string tunnel_text(const Controller& controller, VtepId vtep, const TunnelPath& path) {
  const Layout& layout = controller.plan().layout;
  const std::size_t own = layout.qos.ports[path.port].mtu;
  const std::size_t reported = controller.vteps().path_mtu(vtep).value_or(own);
  return fmt::format("the tunnel to {} by {}, {} {},", vtep_text(controller, vtep), layout.ports[path.port].name,
                     reported < own ? "where a router further on takes only" : "which takes", std::min(own, reported));
}

std::string queue_text(const Layout& layout, PortId port, Priority priority, const PriorityState& state) {
  const std::optional<EcnCurve>& ecn = layout.qos.ports[port].priorities[priority].ecn;
  const std::string marking = ecn ? fmt::format("marking begins at {}, so its chance is {:.0f}%", to_text(ecn->min),
                                                100 * ecn->at(state.queue).value)
                                  : "it does not mark";
  return fmt::format("priority {} of {} holds {} bytes{}; {}", priority, layout.ports[port].name,
                     with_separators(state.queue.count), state.paused ? " and is paused" : "", marking);
}

}  // namespace

Tracer::Tracer(const Controller& controller, const SwitchReport& report)
    : DryRun{controller.plan().layout},
      controller_{controller},
      report_{report},
      tables_{controller.tables()},
      forwarder_{layout(), pool_, static_cast<DryRun&>(*this)} {}

Trace Tracer::run(PortId ingress, ByteView bytes) && {
  log_.say("ingress", "{} bytes come in by {}{}", bytes.size(), layout().ports[ingress].name,
           is_up(ingress) ? "" : ", though its link is down now");
  Burst burst;
  burst.push(pool_.copy_of(bytes));
  forwarder_.receive(ingress, burst, report_.time);
  if (relay_) forwarder_.inject(*relay_, report_.time);
  return std::move(log_).finish(is_suppressed_ ? "the switch answers it" : "the switch itself takes it");
}

PrioritySet Tracer::stormed(PortId port) const {
  PrioritySet stormed;
  for (const Priority priority : PrioritySet::all())
    stormed.set(priority, report_.ports[port].states[priority].stormed);
  return stormed;
}

PortFeatures* Tracer::features(PortId port) {
  const auto [entry, is_new] = features_.try_emplace(port);
  if (is_new) entry->second = PortFeatures::make(layout(), port, nullptr);
  return entry->second.get();
}

void Tracer::learn(const Frame& frame) {
  if (frame.source.kind == Location::Kind::port ||
      (frame.source.kind == Location::Kind::vtep && !layout().vlan(frame.vlan).evpn))
    learned_ = {{frame.vlan, frame.ethernet().source}, frame.source};
}

const MacEntry* Tracer::find_destination(const Frame& frame) {
  const MacKey key{frame.vlan, frame.ethernet().destination};
  const auto record = controller_.fdb().records().find(key);
  const bool is_known = record != controller_.fdb().records().end();
  const bool is_news = learned_.first == key && !(is_known && (record->second.is_static || record->second.sticky));
  std::string place = "not in the table";
  if (is_known || is_news) {
    const Location at = destination_.location = is_news ? learned_.second : record->second.location;
    place = at == Location::router() ? "the router's"
            : at.is_remote()         ? "behind VTEP " + vtep_text(controller_, at.index)
                                     : "behind " + layout().ports[at.index].name;
  }
  log_.say("bridge", "{} in {} is {}", to_text(key.mac()), vlan_text(controller_, frame.vlan), place);
  return is_known || is_news ? &destination_ : nullptr;
}

void Tracer::send(Frame& frame, PortId port, Time now) {
  const std::string& name = layout().ports[port].name;
  const Priority priority = frame.arrival.priority;
  const PriorityState& state = report_.ports[port].states[priority];
  if (!is_up(port)) return drop(frame, port, Drop::link_down);
  if (state.stormed) return drop(frame, port, Drop::pfc_watchdog);
  if (frame.packet.size() < min_frame_size) frame.packet.pad_to(min_frame_size);
  if (PortFeatures* at_exit = features(port)) {
    const EgressState egress{priority, state.queue, layout().qos.ports[port].nominal_speed,
                             report_.ports[port].counters};
    if (const MaybeDrop reason = at_exit->on_egress(frame.packet, egress, now)) return drop(frame, port, *reason);
    if (!frame.packet) return log_.end("local", name + " takes it for itself, and does not send it");
  }
  log_.say("queue", "{}", queue_text(layout(), port, priority, state));
  const bool tagged = frame.vlan != layout().ports[port].untagged;
  log_.end_sent(port, frame.packet,
                fmt::format("{} bytes leave by {}{}", frame.packet.size(), name,
                            tagged ? ", tagged with " + vlan_text(controller_, frame.vlan) : ""));
}

void Tracer::drop(Frame& frame, PortId /*port*/, Drop reason) { log_.end_dropped(reason, frame.mtu); }

void Tracer::take_control_frame(Frame& frame, Time /*now*/) {
  const bool is_credit = credit_frame_in(frame.packet.head()) != nullptr;
  log_.end("local", fmt::format("it is a {} frame, which the port obeys", is_credit ? "credit" : "PFC"));
}

bool Tracer::uses_transport(VtepId vtep) {
  return vtep < tables_.tunnels->uet_peers.size() && tables_.tunnels->uet_peers[vtep];
}

/// What leaves depends on the state of a connection, so the trace goes no further.
MaybeDrop Tracer::enter_transport(Frame& frame, VtepId vtep, Time /*now*/) {
  const std::vector<TunnelPath>& paths = tables_.tunnels->paths[vtep];
  log_.say("encapsulate", "VNI {} to {}, by the edge transport", layout().vlan(frame.vlan).vni->value,
           vtep_text(controller_, vtep));
  if (const MaybeDrop reason = edge::check_entry(frame, paths)) return reason;
  std::vector<std::string> exits;
  for (const TunnelPath& path : paths) {
    const Priority priority = layout().qos.ports[path.port].by_dscp[uet::dscp::trimmable];
    exits.push_back(fmt::format("priority {} of {}", priority, layout().ports[path.port].name));
  }
  log_.end("sprayed", fmt::format("each packet takes one of: {}", fmt::join(exits, ", ")));
  return {};
}

void Tracer::leave_for_transport(Frame& /*frame*/, Time /*now*/) {
  log_.end("local", "it is UET for this switch, so the edge transport takes it");
}

void Tracer::hand_over(Frame& frame, Punt::Cause cause, PuntClass /*limit*/, Time /*now*/) {
  if (cause == Punt::Cause::lldp) return log_.end("local", "it is for the port's own LLDP");
  const Punt punt{frame.packet.copy(pool_), cause, frame.arrival.port, frame.vlan};
  const bool is_unnumbered = frame.vlan == no_vlan && layout().ports[punt.port].unnumbered;
  if (packet_for_bgp(punt, layout()) || (is_unnumbered && is_router_advertisement(punt.packet.head())))
    return log_.end("local", "it is for the switch's BGP");
  NeighborCache neighbors{layout(), tables_};
  VtepRegistry vteps = controller_.vteps();
  const std::optional<Drop> reason = Responder{layout(), neighbors, vteps, pool_, *this}.on_punt(punt, {});
  if (reason) return drop(frame, punt.port, *reason);
  log_.end("local", "it is for the switch itself");
}

bool Tracer::snoop(const Frame& frame, Punt::Cause cause, Time /*now*/) {
  if (cause != Punt::Cause::suppressed) return true;
  const std::optional<Resolution> request = parse_resolution(frame.packet.head());
  is_suppressed_ = request && controller_.protocols()->evpn().arp_proxy().suppresses(*request, frame.vlan);
  if (is_suppressed_) {
    log_.say("evpn", "the switch knows the answer, so no VTEP is asked");
  } else {
    relay_ = {
        .packet = frame.packet.copy(pool_), .port = frame.arrival.port, .vlan = frame.vlan, .only_to_vteps = true};
  }
  return true;
}

/// The neighbour table has only the hosts that the gateway has needed so far. The control side adds a remote
/// host that EVPN knows of at once, and the frame then goes on. It asks a local host, even one that it has snooped.
void Tracer::hold(Frame& frame, Verdict stage, Time now) {
  const Protocols* protocols = controller_.protocols();
  const auto mac = protocols != nullptr ? protocols->evpn().arp_proxy().remote_mac_of(frame.peer) : std::nullopt;
  if (!mac || stage.step != Step::route)
    return log_.end("held", "it waits for ARP or ND to find " + to_text(frame.peer.address));
  log_.say("evpn", "{} is known to have {}", to_text(frame.peer.address), to_text(*mac));
  const auto neighbors = std::make_shared<NeighborTable>(1, 1);
  neighbors->set(frame.peer.address, *mac, frame.peer.interface);
  tables_.neighbors = neighbors;
  is_retrying_ = true;
  forwarder_.forward(frame, stage, now);
}

void Tracer::observe(Waypoint waypoint, const Frame& frame, Verdict verdict) {
  switch (waypoint) {
    case Waypoint::parsed: return tell_classification(frame);
    case Waypoint::filtered:
      return features(frame.arrival.port)->explain([&](std::string_view feature, const std::string& text) {
        log_.say(feature, "{}", text);
      });
    case Waypoint::admitted:
      if (const PriorityState& state = report_.ports[frame.arrival.port].states[frame.arrival.priority];
          state.pausing) {
        log_.say("buffer", "{} is pausing its sender: it holds {}", layout().ports[frame.arrival.port].name,
                 to_text(state.ingress));
      }
      return;
    case Waypoint::stage: return tell_stage(frame, verdict);
    case Waypoint::decapsulated:
      return log_.say("decapsulate", "VNI {} from {} is {}", layout().vlan(frame.vlan).vni->value,
                      to_text(tunnel_source_), vlan_text(controller_, frame.vlan));
    case Waypoint::copied:
      if (verdict.step == Step::port) return log_.begin_copy(layout().ports[verdict.target].name);
      if (verdict.step == Step::tunnel) return log_.begin_copy("VTEP " + vtep_text(controller_, verdict.target));
      return log_.begin_copy(std::string{TraceLog::gateway});
    case Waypoint::too_big: return log_.say("mtu", "{}", excess_text(frame, verdict));
    case Waypoint::fragmented:
      log_.note_fragments();
      return log_.say("mtu", "{}; it goes on in {} fragments, and this follows the first", excess_text(frame, verdict),
                      Ipv4Fragments{frame.ip(), frame.mtu}.count());
  }
}

void Tracer::tell_classification(const Frame& frame) {
  const PortProfile& port = layout().qos.ports[frame.arrival.port];
  const Priority priority = frame.arrival.priority;
  const IpView ip = frame.ip();
  log_.say("classify", "{}; {} gives priority {}, which is {}",
           frame.vlan == no_vlan ? "routed" : vlan_text(controller_, frame.vlan),
           port.trust == Trust::dscp && ip ? "DSCP " + std::to_string(ip.traffic_class().dscp()) : "its PCP", priority,
           port.flow_controlled().has(priority) ? "lossless" : "lossy");
}

void Tracer::tell_stage(const Frame& frame, Verdict stage) {
  if (std::exchange(is_retrying_, false)) return;
  if (stage.step == Step::route) tell_route(frame);
  if (stage.step == Step::decapsulate) tunnel_source_ = frame.ip().source();
  if (stage.step != Step::tunnel) return;
  const std::size_t paths = tables_.tunnels->paths[stage.target].size();
  log_.say("encapsulate", "VNI {} to {}, as VXLAN{}", layout().vlan(frame.vlan).vni->value,
           vtep_text(controller_, stage.target), choice_text(layout(), paths));
  if (paths > 1 && frame.ethernet().source == made_up_sender)
    log_.say("encapsulate", "the hash takes in the sender's MAC address, which is not known; give it (--src-mac)");
}

/// The FIB's look-up does not say which prefix matched, so this finds it by trying each length.
void Tracer::tell_route(const Frame& frame) {
  const IpView ip = frame.ip();
  if (!ip || !ip.well_formed()) return;
  const VrfId vrf = layout().vrf_at(frame.arrival.port, frame.vlan);
  const Forwarding* found = nullptr;
  IpPrefix prefix;
  for (unsigned length = ip.destination().bit_count() + 1; found == nullptr && length-- > 0;) {
    prefix = IpPrefix{ip.destination(), length}.network();
    found = tables_.routes_of(vrf).exactly(prefix);
  }
  if (found == nullptr) return;
  constexpr std::array kinds{"local", "connected", "static", "BGP", "EVPN"};
  std::string way;
  if (found->kind != Forwarding::Kind::local) {
    const Neighbor hop = found->next_hop_to(ip.destination(), choose_next_hop(frame, ip, *found, layout(), nullptr));
    routed_by_ = layout().interfaces[hop.interface].name;
    way = fmt::format("; the next hop is {} on {}{}", to_text(hop.address), routed_by_,
                      choice_text(layout(), found->next_hops.size()));
  }
  log_.say("route", "{} matches {}, a {} route{}{}", to_text(ip.destination()), to_text(prefix),
           kinds.at(static_cast<std::size_t>(found->kind)),
           vrf == default_vrf ? "" : " in VRF " + controller_.plan().config.vrfs[vrf].name, way);
}

/// `exit` is the port, tunnel or route that takes no more than `frame.mtu`.
std::string Tracer::excess_text(const Frame& frame, Verdict exit) {
  std::string way = exit.step == Step::port ? layout().ports[exit.target].name : routed_by_;
  if (exit.step == Step::tunnel) {
    const std::vector<TunnelPath>& paths = tables_.tunnels->paths[exit.target];
    const std::uint64_t hash = flow_hash(frame.packet.head(), frame.ip());
    way = tunnel_text(controller_, exit.target,
                      uses_transport(exit.target) ? *std::ranges::min_element(paths, {}, &TunnelPath::largest_inner)
                                                  : choose_path(frame, hash, 0, paths, layout(), nullptr));
  }
  return fmt::format("it has {} bytes after its Ethernet header, and the MTU of {} is {}",
                     frame.packet.size() - ethernet_size, way, frame.mtu);
}

}  // namespace weft
