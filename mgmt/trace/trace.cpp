#include "mgmt/trace/trace.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "control/protocols.hpp"
#include "packet/heap_pool.hpp"
#include "pipeline/features/edge_uet/uet_entry.hpp"
#include "pipeline/local.hpp"
#include "pipeline/oversize.hpp"
#include "pipeline/stages/bridge.hpp"
#include "pipeline/stages/route.hpp"
#include "pipeline/stages/tunnel.hpp"
#include "qos/partitions.hpp"
#include "transport/uet/headers.hpp"

namespace weft {
namespace {

class Tracer final : private EventSink, private UpdateSink {
 public:
  Tracer(const Controller& controller, const SwitchReport& report)
      : controller_{controller}, report_{report}, layout_{controller.plan().layout}, tables_{controller.tables()} {}

  Trace run(PortId ingress, ByteView bytes) {
    frame_.packet = pool_.allocate(bytes.size());
    std::ranges::copy(bytes, frame_.packet.data());
    frame_.arrival = {.port = ingress, .size = static_cast<std::uint16_t>(bytes.size())};
    frame_.source = Location::port(ingress);
    for (Verdict verdict = take_in(ingress); trace_.outcome.empty();) verdict = follow(verdict);
    return std::move(trace_);
  }

 private:
  bool post(Event /*event*/) override { return false; }
  void send(ShardId /*shard*/, Update /*update*/) override {}

  template <typename... Values>
  void say(const char* stage, fmt::format_string<Values...> text, Values&&... values) {
    trace_.decisions.push_back({stage, fmt::format(text, std::forward<Values>(values)...)});
  }

  Verdict end(const char* outcome, const std::string& text) {
    trace_.outcome = outcome;
    say(outcome, "{}", text);
    return Step::drop;
  }

  const std::string& name_of(PortId port) const { return layout_.ports[port].name; }
  std::string vtep_text(VtepId vtep) const { return to_text(*controller_.vteps().address_of(vtep)); }
  std::string vlan_text() const {
    return frame_.vlan > highest_vlan ? "VRF " + controller_.plan().config.vrfs[vrf_of_vlan(frame_.vlan)].name
                                      : "VLAN " + std::to_string(frame_.vlan);
  }

  Verdict follow(Verdict verdict) {
    switch (verdict.step) {
      case Step::bridge: return look_up_mac();
      case Step::route: return look_up_route();
      case Step::decapsulate: return leave_tunnel();
      case Step::tunnel: return enter_tunnel(verdict.target);
      case Step::port: return queue_for(verdict.target);
      case Step::flood: return flood();
      case Step::transport: return end("local", "it is UET for this switch, so the edge transport takes it");
      case Step::local: return deliver_locally();
      case Step::pause: return end("local", "it is a PFC frame, which the port obeys");
      case Step::hold: return end("held", "it waits for ARP or ND to find " + to_text(frame_.peer.address));
      case Step::drop: break;
    }
    trace_.reason = verdict.reason();
    const DropReason& reason = drop_reasons.at(verdict.target);
    return end("dropped", fmt::format("{}: {}", reason.name, reason.explanation));
  }

  Verdict take_in(PortId id) {
    const PortLayout& port = layout_.ports[id];
    const PortProfile& profile = layout_.qos.ports[id];
    say("ingress", "{} bytes come in by {}{}", frame_.packet.size(), port.name,
        controller_.link_up(id) ? "" : ", though its link is down now");
    if (!may_enter_by(frame_.packet, profile)) return Drop::partition_violation;
    const Verdict verdict = port.interface ? parse<true>(frame_, port, profile) : parse<false>(frame_, port, profile);
    if (is_for_lldp(frame_, verdict, port)) return end("local", "it is for the port's own LLDP");
    if (is_trunk_bpdu(frame_, verdict)) return copy_to(trunks_for_bpdu());
    if (verdict.step != Step::bridge && verdict.step != Step::route) return verdict;
    const Priority priority = frame_.arrival.priority;
    const IpView ip = frame_.ip();
    say("classify", "{}; {} gives priority {}, which is {}", port.interface ? "routed" : vlan_text(),
        profile.trust == Trust::dscp && ip ? "DSCP " + std::to_string(ip.traffic_class().dscp()) : "its PCP", priority,
        profile.flow_controlled().has(priority) ? "lossless" : "lossy");
    if (port.dcqcn && roce::bth_in(ip) != nullptr) say("dcqcn", "the port holds it to its flow's rate");
    const PriorityState& state = report_.ports[id].states[priority];
    if (state.pausing) say("buffer", "{} is pausing its sender: it holds {}", port.name, to_text(state.ingress));
    return state.stormed ? Drop::pfc_watchdog : verdict;
  }

  Verdict deliver_locally() {
    if (const MaybeDrop fault = local_service_for(frame_, layout_).fault) return *fault;
    const Punt punt{std::move(frame_.packet), Punt::Cause::addressed, frame_.arrival.port, frame_.vlan};
    const bool is_unnumbered = frame_.vlan == no_vlan && layout_.ports[punt.port].unnumbered;
    if (packet_for_bgp(punt, layout_) || (is_unnumbered && is_router_advertisement(punt.packet.head())))
      return end("local", "it is for the switch's BGP");
    // A responder whose answers go nowhere.
    NeighborCache neighbors{layout_, tables_};
    VtepRegistry vteps = controller_.vteps();
    const std::optional<Drop> reason = Responder{layout_, neighbors, vteps, pool_, *this}.on_punt(punt, {});
    return reason ? *reason : end("local", "it is for the switch itself");
  }

  /// `exit` is the port or tunnel, named `way`, that takes no more than `frame_.mtu`.
  Verdict exceed_mtu(Verdict exit, const std::string& way) {
    const std::string excess = fmt::format("it has {} bytes after its Ethernet header, and the MTU of {} is {}",
                                           frame_.packet.size() - ethernet_size, way, frame_.mtu);
    if (!is_to_be_fragmented(frame_, exit)) {
      say("mtu", "{}", excess);
      return Drop::mtu_exceeded;
    }
    const Ipv4Fragments fragments{frame_.ip(), frame_.mtu};
    say("mtu", "{}; it goes on in {} fragments, and this follows the first", excess, fragments.count());
    Packet first = pool_.allocate(ethernet_size + fragments.size_of(0));
    store(first.data(), frame_.ethernet());
    fragments.write(0, first.head().subspan(ethernet_size));
    frame_.packet = std::move(first);
    return exit;
  }

  Verdict copy_to(const std::vector<std::string>& exits) {
    if (exits.empty()) return Drop::nowhere_to_flood;
    return end("flooded", fmt::format("a copy goes to {}", fmt::join(exits, ", ")));
  }

  std::vector<std::string> trunks_for_bpdu() const {
    std::vector<std::string> exits;
    if (!is_native_bpdu(frame_, layout_)) return exits;
    for (std::size_t port = 0; port < layout_.ports.size(); ++port) {
      if (controller_.links_up()[port] && passes_trunk_bpdus(layout_.ports[frame_.arrival.port], layout_.ports[port]))
        exits.push_back(layout_.ports[port].name);
    }
    return exits;
  }

  /// Whether it is a host's request that EVPN keeps from the VTEPs.
  bool is_suppressed() const {
    if (!layout_.vlan(frame_.vlan).evpn || !layout_.suppresses_arp || frame_.source.kind != Location::Kind::port ||
        !frame_.ethernet().destination.is_group() || !is_address_resolution(frame_.packet.head()))
      return false;
    const std::optional<Resolution> request = parse_resolution(frame_.packet.head());
    return request && controller_.protocols()->evpn().suppresses(*request, frame_.vlan);
  }

  /// The shards' tables are theirs alone, so the bridge is given a copy of the one entry that it can need.
  Verdict look_up_mac() {
    const MacKey key{frame_.vlan, frame_.ethernet().destination};
    PuntPolicer policer{layout_};
    Bridge bridge{layout_, *this, policer};
    bridge.table() = FdbTable{1};
    // The bridge learns before it looks.
    const MacKey sender{frame_.vlan, frame_.ethernet().source};
    if (frame_.source.kind == Location::Kind::port ||
        (frame_.source.kind == Location::Kind::vtep && !layout_.vlan(frame_.vlan).evpn))
      learned_ = {sender, frame_.source};
    const auto record = controller_.macs().records().find(key);
    const bool is_known = record != controller_.macs().records().end();
    const bool is_news = learned_.first == key && !(is_known && (record->second.fixed || record->second.sticky));
    std::string place = "not in the table";
    if (is_known || is_news) {
      const Location at = is_news ? learned_.second : record->second.location;
      bridge.table().set(key, {at});
      place = at == Location::router() ? "the router's"
              : at.is_remote()         ? "behind VTEP " + vtep_text(at.index)
                                       : "behind " + name_of(at.index);
    }
    say("bridge", "{} in {} is {}", to_text(key.mac()), vlan_text(), place);
    return bridge.forward(frame_);
  }

  Verdict flood() {
    std::vector<std::string> exits = trunks_for_bpdu();
    std::size_t lost = 0;
    const auto add = [&](const std::string& name, Verdict exit, std::size_t longest) {
      frame_.mtu = static_cast<std::uint16_t>(longest - ethernet_size);
      if (frame_.packet.size() <= longest) return exits.push_back(name);
      if (is_to_be_fragmented(frame_, exit)) return exits.push_back(name + " (in fragments)");
      say("mtu", "the copy for {} is dropped, since the MTU there is {}", name, frame_.mtu);
      ++lost;
    };
    for (const PortId port : layout_.vlan(frame_.vlan).ports) {
      if (controller_.link_up(port) && Location::port(port) != frame_.source)
        add(name_of(port), {Step::port, port}, layout_.qos.ports[port].mtu + ethernet_size);
    }
    const bool suppressed = is_suppressed();
    if (suppressed) say("evpn", "the switch knows the answer, so no VTEP is asked");
    for (const VtepId vtep : tables_.tunnels->floods[layout_.vlan_slots[frame_.vlan]]) {
      if (frame_.source.is_remote() || suppressed) break;
      const std::vector<TunnelPath>& paths = tables_.tunnels->paths[vtep];
      if (paths.empty()) {
        say("encapsulate", "the copy for VTEP {} is dropped, since no routed port leads there", vtep_text(vtep));
      } else {
        add("VTEP " + vtep_text(vtep), {Step::tunnel, vtep}, path_of(paths).largest_inner);
      }
    }
    if (layout_.vlan(frame_.vlan).gateway && frame_.source != Location::router() &&
        frame_.ethernet().destination.is_group() && is_address_resolution(frame_.packet.head()))
      exits.emplace_back("the gateway");
    if (exits.empty() && suppressed) return end("local", "the switch answers it");
    return exits.empty() && lost > 0 ? Drop::mtu_exceeded : copy_to(exits);
  }

  const TunnelPath& path_of(const std::vector<TunnelPath>& paths) const {
    return choose_path(frame_, flow_hash(frame_.packet.head(), frame_.ip()), 0, paths, layout_, nullptr);
  }

  std::string choice_text(std::size_t choices) const {
    if (choices < 2) return "";
    return fmt::format(", one of {} {}", choices,
                       layout_.qos.balance == Balance::ecmp ? "by the flow's hash" : "that are chosen among by load");
  }

  Verdict look_up_route() {
    const IpView ip = frame_.ip();
    const VrfId vrf = layout_.vrf_at(frame_.arrival.port, frame_.vlan);
    const Forwarding* found = nullptr;
    IpPrefix prefix;
    const bool readable = ip && ip.well_formed();
    for (unsigned length = readable ? ip.destination().bit_count() + 1 : 0; found == nullptr && length-- > 0;) {
      prefix = IpPrefix{ip.destination(), length}.network();
      found = tables_.routes_of(vrf).exactly(prefix);
    }
    if (found != nullptr) {
      constexpr std::array kinds{"local", "connected", "static", "BGP", "EVPN"};
      std::string way;
      if (found->kind != Forwarding::Kind::local) {
        const Neighbor hop =
            found->next_hop_to(ip.destination(), choose_next_hop(frame_, ip, *found, layout_, nullptr));
        way = fmt::format("; the next hop is {} on {}{}", to_text(hop.address), layout_.interfaces[hop.interface].name,
                          choice_text(found->next_hops.size()));
      }
      say("route", "{} matches {}, a {} route{}{}", to_text(ip.destination()), to_text(prefix),
          kinds.at(static_cast<std::size_t>(found->kind)),
          vrf == default_vrf ? "" : " in VRF " + controller_.plan().config.vrfs[vrf].name, way);
    }
    Verdict verdict = route(frame_, layout_, tables_);
    if (verdict.step == Step::hold && resolves_by_evpn()) verdict = route(frame_, layout_, tables_);
    if (verdict.step == Step::drop && verdict.reason() == Drop::mtu_exceeded) {
      const std::size_t choice = choose_next_hop(frame_, ip, *found, layout_, nullptr);
      return exceed_mtu(verdict, layout_.interfaces[found->next_hops[choice].interface].name);
    }
    return verdict;
  }

  /// The neighbour table has only the hosts that the gateway has needed so far.
  bool resolves_by_evpn() {
    const VlanId vlan = layout_.interfaces[frame_.peer.interface].vlan;
    const Protocols* protocols = controller_.protocols();
    const auto mac = protocols != nullptr ? protocols->evpn().mac_of({frame_.peer.address, vlan}) : std::nullopt;
    if (!mac) return false;
    say("evpn", "{} is known to have {}", to_text(frame_.peer.address), to_text(*mac));
    const auto neighbors = std::make_shared<NeighborTable>(1);
    neighbors->set(frame_.peer, *mac);
    tables_.neighbors = neighbors;
    return true;
  }

  Verdict leave_tunnel() {
    const IpAddress sender = frame_.ip().source();
    std::uint64_t unexpected_marks = 0;
    const Verdict verdict = decapsulate(frame_, layout_, *tables_.tunnels, pool_, unexpected_marks);
    if (verdict.step == Step::bridge)
      say("decapsulate", "VNI {} from {} is {}", layout_.vlan(frame_.vlan).vni->value, to_text(sender), vlan_text());
    return verdict;
  }

  /// With what narrows it.
  std::string tunnel_text(VtepId vtep, const TunnelPath& path) const {
    const std::size_t own = layout_.qos.ports[path.port].mtu;
    const std::size_t reported = controller_.vteps().path_mtu(vtep).value_or(own);
    return fmt::format("the tunnel to {} by {}, {} {},", vtep_text(vtep), name_of(path.port),
                       reported < own ? "where a router further on takes only" : "which takes",
                       std::min(own, reported));
  }

  Verdict enter_tunnel(VtepId vtep) {
    const Tunnels& tunnels = *tables_.tunnels;
    if (vtep < tunnels.uet_peers.size() && tunnels.uet_peers[vtep]) return spray(vtep);
    say("encapsulate", "VNI {} to {}, as VXLAN{}", layout_.vlan(frame_.vlan).vni->value, vtep_text(vtep),
        choice_text(tunnels.paths[vtep].size()));
    if (tunnels.paths[vtep].size() > 1 && frame_.ethernet().source == made_up_sender)
      say("encapsulate", "the hash takes in the sender's MAC address, which is not known; give it (--src-mac)");
    const Verdict verdict = encapsulate(frame_, vtep, layout_, tunnels, nullptr);
    if (verdict.step != Step::drop || verdict.reason() != Drop::mtu_exceeded) return verdict;
    return exceed_mtu({Step::tunnel, vtep}, tunnel_text(vtep, path_of(tunnels.paths[vtep])));
  }

  /// What leaves depends on the state of a connection, so the trace goes no further.
  Verdict spray(VtepId vtep) {
    const std::vector<TunnelPath>& paths = tables_.tunnels->paths[vtep];
    say("encapsulate", "VNI {} to {}, by the edge transport", layout_.vlan(frame_.vlan).vni->value, vtep_text(vtep));
    const MaybeDrop fault = edge::check_entry(frame_, paths);
    if (fault == Drop::mtu_exceeded)
      return exceed_mtu({Step::tunnel, vtep},
                        tunnel_text(vtep, std::ranges::min(paths, {}, &TunnelPath::largest_inner)));
    if (fault) return *fault;
    std::vector<std::string> exits;
    for (const TunnelPath& path : paths) {
      const Priority priority = layout_.qos.ports[path.port].by_dscp[uet::dscp::trimmable];
      exits.push_back(fmt::format("priority {} of {}", priority, name_of(path.port)));
    }
    return end("sprayed", fmt::format("each packet takes one of: {}", fmt::join(exits, ", ")));
  }

  Verdict queue_for(PortId id) {
    const PortProfile& port = layout_.qos.ports[id];
    const Priority priority = frame_.arrival.priority;
    const PriorityState& state = report_.ports[id].states[priority];
    frame_.mtu = static_cast<std::uint16_t>(port.mtu);
    if (frame_.packet.size() > port.mtu + ethernet_size)
      return may_leave_by(frame_.packet, port) ? exceed_mtu({Step::port, id}, name_of(id)) : Drop::partition_violation;
    if (!controller_.link_up(id)) return Drop::link_down;
    if (state.stormed) return Drop::pfc_watchdog;
    if (!may_leave_by(frame_.packet, port)) return Drop::partition_violation;
    const std::optional<EcnCurve>& ecn = port.priorities[priority].ecn;
    say("queue", "priority {} of {} holds {} bytes{}; {}", priority, name_of(id), with_separators(state.queue.count),
        state.paused ? " and is paused" : "",
        ecn ? fmt::format("marking begins at {}, so its chance is {:.0f}%", to_text(ecn->min),
                          100 * ecn->at(state.queue).value)
            : "it does not mark");
    const bool tagged = frame_.vlan != layout_.ports[id].untagged;
    if (tagged) add_tag(frame_);
    trace_.exit = id;
    trace_.frame.resize(frame_.packet.size());
    frame_.packet.copy_to(trace_.frame.data());
    trace_.frame.resize(std::max(trace_.frame.size(), shortest_frame));
    return end("sent", fmt::format("{} bytes leave by {}{}", trace_.frame.size(), name_of(id),
                                   tagged ? ", tagged with " + vlan_text() : ""));
  }

  const Controller& controller_;
  const SwitchReport& report_;
  const Layout& layout_;
  SharedTables tables_;
  HeapPool pool_;
  Frame frame_;
  std::pair<MacKey, Location> learned_;
  Trace trace_;
};

}  // namespace

Trace trace_frame(const Controller& controller, const SwitchReport& report, PortId ingress, ByteView frame) {
  return Tracer{controller, report}.run(ingress, frame);
}

Json describe_trace(const Controller& controller, PortId ingress, const Trace& trace) {
  const Layout& layout = controller.plan().layout;
  Json decisions = Json::array();
  for (const auto& [stage, text] : trace.decisions) decisions.push_back({{"stage", stage}, {"text", text}});
  return {{"switch", controller.plan().config.name},
          {"in", layout.ports[ingress].name},
          {"decisions", decisions},
          {"outcome", trace.outcome},
          {"out", trace.exit ? Json(layout.ports[*trace.exit].name) : Json()},
          {"reason", trace.reason ? Json(drop_reasons.at(static_cast<std::size_t>(*trace.reason)).name) : Json()},
          {"frame", trace.exit ? Json(fmt::format("{:02x}", fmt::join(trace.frame, ""))) : Json()}};
}

}  // namespace weft
