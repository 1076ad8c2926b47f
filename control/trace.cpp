#include "control/trace.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "packet/heap_pool.hpp"
#include "pipeline/bridge.hpp"
#include "pipeline/edge/uet_entry.hpp"
#include "pipeline/route.hpp"
#include "pipeline/tunnel.hpp"
#include "qos/partitions.hpp"
#include "transport/uet/headers.hpp"

namespace weft {
namespace {

class Tracer final : private EventSink {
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
      case Step::local: return end("local", "it is for the switch itself");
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
    if (is_for_lldp(frame_, verdict, port)) return Step::local;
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

  /// The shards' tables are theirs alone, so the bridge is given a copy of the one entry that it can need.
  Verdict look_up_mac() {
    const MacKey key{frame_.vlan, frame_.ethernet().destination};
    PuntPolicer policer{layout_};
    Bridge bridge{layout_, *this, policer};
    bridge.table() = MacTable{1};
    const auto record = controller_.macs().records().find(key);
    std::string place = "not in the table";
    if (record != controller_.macs().records().end()) {
      const Location at = record->second.location;
      bridge.table().set(key, {at});
      place = at == Location::router() ? "the router's"
              : at.is_remote()         ? "behind VTEP " + vtep_text(at.index)
                                       : "behind " + name_of(at.index);
    }
    say("bridge", "{} in {} is {}", to_text(key.mac()), vlan_text(), place);
    return bridge.forward(frame_);
  }

  Verdict flood() {
    std::vector<std::string> exits;
    for (const PortId port : layout_.vlan(frame_.vlan).ports) {
      if (controller_.link_up(port) && Location::port(port) != frame_.source) exits.push_back(name_of(port));
    }
    for (const VtepId vtep : tables_.tunnels->floods[layout_.vlan_slots[frame_.vlan]]) {
      if (!frame_.source.is_remote()) exits.push_back("VTEP " + vtep_text(vtep));
    }
    if (layout_.vlan(frame_.vlan).gateway && frame_.source != Location::router() &&
        frame_.ethernet().destination.is_group() && is_address_resolution(frame_.packet.head()))
      exits.emplace_back("the gateway");
    if (exits.empty()) return Drop::nowhere_to_flood;
    return end("flooded", fmt::format("a copy goes to {}", fmt::join(exits, ", ")));
  }

  std::string choice_text(std::size_t choices) const {
    if (choices < 2) return "";
    return fmt::format(", one of {} {}", choices,
                       layout_.qos.balance == Balance::ecmp ? "by the flow's hash" : "that are chosen among by load");
  }

  Verdict look_up_route() {
    const IpView ip = frame_.ip();
    const VrfId vrf = layout_.vrf_at(frame_.arrival.port, frame_.vlan);
    const Route* found = nullptr;
    const bool readable = ip && ip.well_formed();
    for (unsigned length = readable ? ip.destination().bit_count() + 1 : 0; found == nullptr && length-- > 0;)
      found = tables_.routes_of(vrf).exactly(IpPrefix{ip.destination(), length}.network());
    if (found != nullptr) {
      constexpr std::array kinds{"local", "connected", "static", "BGP", "EVPN"};
      std::string way;
      if (found->kind != Route::Kind::local) {
        const Neighbor hop =
            found->next_hop_to(ip.destination(), choose_next_hop(frame_, ip, *found, layout_, nullptr));
        way = fmt::format("; the next hop is {} on {}{}", to_text(hop.address), layout_.interfaces[hop.interface].name,
                          choice_text(found->next_hops.size()));
      }
      say("route", "{} matches {}, a {} route{}{}", to_text(ip.destination()), to_text(found->prefix),
          kinds.at(static_cast<std::size_t>(found->kind)),
          vrf == default_vrf ? "" : " in VRF " + controller_.plan().config.vrfs[vrf].name, way);
    }
    return route(frame_, layout_, tables_);
  }

  Verdict leave_tunnel() {
    const IpAddress sender = frame_.ip().source();
    std::uint64_t unexpected_marks = 0;
    const Verdict verdict = decapsulate(frame_, layout_, *tables_.tunnels, pool_, unexpected_marks);
    if (verdict.step == Step::bridge)
      say("decapsulate", "VNI {} from {} is {}", layout_.vlan(frame_.vlan).vni->value, to_text(sender), vlan_text());
    return verdict;
  }

  Verdict enter_tunnel(VtepId vtep) {
    const Tunnels& tunnels = *tables_.tunnels;
    if (vtep < tunnels.uet_peers.size() && tunnels.uet_peers[vtep]) return spray(vtep);
    say("encapsulate", "VNI {} to {}, as VXLAN{}", layout_.vlan(frame_.vlan).vni->value, vtep_text(vtep),
        choice_text(tunnels.paths[vtep].size()));
    return encapsulate(frame_, vtep, layout_, tunnels, nullptr);
  }

  /// What leaves depends on the state of a connection, so the trace goes no further.
  Verdict spray(VtepId vtep) {
    const std::vector<TunnelPath>& paths = tables_.tunnels->paths[vtep];
    say("encapsulate", "VNI {} to {}, by the edge transport", layout_.vlan(frame_.vlan).vni->value, vtep_text(vtep));
    if (const Fault fault = edge::check_entry(frame_, paths)) return *fault;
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
    if (frame_.packet.size() > port.mtu + ethernet_size) return Drop::mtu_exceeded;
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
  const SharedTables& tables_;
  HeapPool pool_;
  Frame frame_;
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
