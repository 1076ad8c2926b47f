#include "lab/live/plan_live.hpp"

#include <numeric>

#include "config/document.hpp"
#include "config/sections/congestion.hpp"
#include "config/sections/overlay.hpp"
#include "lab/config/memory_budget.hpp"
#include "lab/config/read_lab.hpp"
#include "lab/model/nic_choice.hpp"
#include "os/memory.hpp"

namespace weft::lab {
namespace {

/// What one core forwards through a few switches with room to spare, and how many hosts are taken to send at once.
constexpr Rate comfortable_load = gbps(8);
constexpr std::size_t busy_hosts = 8;

constexpr std::size_t default_jumbo_mtu = 9000;
/// The headers that VXLAN or the edge transport may add, over IPv6.
constexpr std::size_t tunnel_allowance = 160;

void erase_keys(Setting& map, std::initializer_list<std::string_view> keys) {
  std::erase_if(map.children,
                [&](const Setting& entry) { return std::ranges::count(keys, lower_case(entry.key)) > 0; });
}

bool overlay_sets(const Setting& document, const std::string& key) {
  const Setting* switches = document.find("switches");
  const Setting* overlay = switches != nullptr ? switches->find("overlay") : nullptr;
  return overlay != nullptr && overlay->find(key) != nullptr;
}

/// The scheme of a lab's UET hosts, as a value for overlay.congestion. Empty for NSCC, which is that key's default, and
/// whose keys for a host would not suit a leaf, and empty if the lab sets the key itself.
std::string scheme_for_edge(const Setting& document, const Lab& as_written) {
  if (overlay_sets(document, "congestion")) return "";
  CongestionScheme& scheme = *(*as_written.profiles.begin())->congestion;
  const bool is_nscc = scheme.name() == Overlay::default_scheme;
  for (const auto& profile : as_written.profiles) {
    CongestionScheme& other = *profile->congestion;
    if (const auto refusal = refusal_of(other, CongestionPlace::edge_transport)) document.fail(*refusal);
    if (other.name() == scheme.name() && (is_nscc || show_congestion(other) == show_congestion(scheme))) continue;
    const Setting* nodes = document.find("nodes");
    (nodes != nullptr ? *nodes : document)
        .fail(
            "the edge transport runs one congestion scheme for all hosts; give them all the same one, with the same "
            "keys, or use weft sim");
  }
  return is_nscc ? "" : json_text(show_congestion(scheme));
}

/// Real programs speak RoCE, so UET moves from the hosts to their leaves.
void move_uet_to_edge(Setting& document, const Lab& as_written) {
  const auto keep_roce_keys = [](Setting& host) {
    erase_keys(host, {"congestion", "paths", "recycle", "delivery", "timeout", "retries"});
  };
  for (Setting& entry : document.children) {
    if (lower_case(entry.key) == "hosts") keep_roce_keys(entry);
    if (lower_case(entry.key) == "nodes") std::ranges::for_each(entry.children, keep_roce_keys);
  }
  if (!overlay_sets(document, "paths")) {
    apply_override(document, "switches.overlay.paths=" +
                                 json_text(spraying_type().show(as_written.profiles[default_nic_of(0)]->spraying)));
  }
  for (const char* change : {"transport=roce", "hosts.congestion=none", "switches.overlay.transport=uet"}) {
    apply_override(document, change);
  }
}

void refuse_simulation_only(const Setting& document, const Lab& lab) {
  if (lab.subnet_manager || lab.has_credits()) {
    document.fail("real programs' NICs know no credits, so this lab runs only in weft sim; use transport: roce or uet");
  }
  // A UET lab's scheme runs on its leaves, and scheme_for_edge() judges it.
  if (lab.transport != Transport::uet) {
    for (const auto& profile : lab.profiles) {
      if (const auto refusal = refusal_of(*profile->congestion, CongestionPlace::live_host)) document.fail(*refusal);
    }
  }
  if (std::ranges::any_of(lab.topology.nodes(), [](const Node& node) { return !node.label.empty(); })) {
    document.find("nodes")->fail("a live host is known by its number; remove its name, or use weft sim");
  }
}

/// The least of 1, 2, 5, 10, 20 and so on that brings the busiest hosts' load within what one core forwards.
std::int64_t choose_dilation(const Topology& topology) {
  std::vector<std::int64_t> speeds;
  speeds.reserve(topology.host_count());
  for (NodeId host = 0; host < topology.host_count(); ++host) {
    speeds.push_back(topology.total_speed_of(host).bits_per_second);
  }
  std::ranges::sort(speeds, std::greater{});
  speeds.resize(std::min(speeds.size(), busy_hosts));
  const std::int64_t load = std::accumulate(speeds.begin(), speeds.end(), std::int64_t{0});
  for (std::int64_t decade = 1;; decade *= 10) {
    for (const std::int64_t step : {1, 2, 5}) {
      if (load <= step * decade * comfortable_load.bits_per_second) return step * decade;
    }
  }
}

std::size_t smallest_mtu(const Lab& lab) {
  std::size_t smallest = max_mtu;
  for (const SwitchPlan& plan : lab.switches) {
    for (const PortProfile& port : plan.layout.qos.ports) smallest = std::min<std::size_t>(smallest, port.mtu);
  }
  return smallest;
}

HostSetup setup_of(const Lab& lab, NicId nic, std::size_t fabric_mtu, std::int64_t dilation) {
  const WireId uplink = lab.topology.uplink_of(nic);
  const HostProfile& profile = *lab.profiles[nic];
  HostSetup setup{.address = lab.addressing.interface_of(uplink),
                  .gateway = lab.addressing.address_of(reverse_of(uplink)),
                  .port = {}};
  if (lab.tenant_of[nic.host]) {
    setup.address.length = lab.addressing.all_hosts().length;
    setup.gateway.reset();
  }
  setup.mtu = static_cast<std::uint32_t>(
      std::min(default_jumbo_mtu, fabric_mtu - (lab.tenant_of[nic.host] ? std::min(tunnel_allowance, fabric_mtu) : 0)));
  verbs::PortSettings& port = setup.port;
  port.mac = lab.mac_of(nic);
  port.speed = lab.topology.speed_of(nic);
  port.dilation = dilation;
  port.reliability = profile.reliability;
  port.reliability.mtu = std::min(profile.reliability.mtu, verbs::rdma_mtu_within(setup.mtu));
  if (port.reliability.mtu == 0)
    throw InputError{"the switches' MTU of " + std::to_string(fabric_mtu) + " is too small for RoCE; raise it"};
  port.traffic_class = profile.traffic_class;
  port.obeys_pause = profile.obeys_pause;
  for (unsigned dscp = 0; dscp < dscp_count; ++dscp) port.by_dscp[dscp] = lab.priority_at(nic, dscp);
  port.congestion = SchemeSettings{*profile.congestion};
  return setup;
}

/// Makes the switches operated ones. A host's port is routed, but it sends LLDP only in reply, so that programs see no
/// frames that they did not ask for.
void make_operated(Lab& lab) {
  for (NodeId node = lab.topology.host_count(); node < lab.topology.node_count(); ++node) {
    SwitchPlan& plan = lab.plan_of(node);
    for (const WireId wire : lab.topology.nodes()[node].wires) {
      std::optional<Lldp>& lldp = plan.config.ports[lab.topology.wires()[wire].port].lldp;
      if (!lldp && !lab.topology.joins_switches(wire)) lldp = Lldp::answers;
    }
    plan.deployment.operated = true;
    plan = plan_switch(std::move(plan.config), plan.deployment);
  }
}

std::string describe_dilation(const LivePlan& plan) {
  const Rate fastest = std::ranges::max(plan.lab.topology.wires(), {}, &Wire::speed).speed;
  return "time is dilated " + with_separators(plan.dilation) + " times: programs see a " + to_text(fastest) +
         " link as " + to_text(Rate{fastest.bits_per_second / plan.dilation}) + ", and 1us as " +
         to_text(plan.dilation * std::chrono::microseconds{1});
}

}  // namespace

LivePlan plan_live(Setting document, const std::filesystem::path& folder, std::optional<std::int64_t> dilation) {
  LivePlan plan;
  if (is_lab(document) && (document.find("workload") != nullptr || document.find("duration") != nullptr)) {
    plan.notes.emplace_back("the workload and its duration are for weft sim; run programs on the hosts with weft exec");
  }
  if (is_lab(document) && document.find("vary") != nullptr)
    plan.notes.emplace_back("vary is for weft sim, and is not used");
  erase_keys(document, {"workload", "duration", "record", "vary"});
  const Allowance allowance{
      .memory = available_memory(), .whole_frames = true, .needs_workload = false, .folder = folder};
  plan.lab = read_lab(document, allowance);
  refuse_simulation_only(document, plan.lab);
  if (plan.lab.topology.host_count() > LivePlan::max_hosts) {
    document.find("topology")->fail("a live lab has at most 4,096 hosts; use fewer, or weft sim");
  }
  if (plan.lab.transport == Transport::uet) {
    move_uet_to_edge(document, plan.lab);
    const Lab as_written = std::exchange(plan.lab, read_lab(document, allowance));
    const std::string scheme = plan.lab.has_edge_transport() ? scheme_for_edge(document, as_written) : "";
    if (!scheme.empty()) {
      apply_override(document, "switches.overlay.congestion=" + scheme);
      plan.lab = read_lab(document, allowance);
    }
    plan.notes.emplace_back(plan.lab.has_edge_transport()
                                ? "programs speak RoCE, which their leaves carry on the UET edge transport"
                                : "programs speak RoCE, and with one leaf there is no way for UET to carry it");
  }
  make_operated(plan.lab);
  plan.dilation = dilation.value_or(choose_dilation(plan.lab.topology));
  if (plan.dilation > 1) plan.notes.push_back(describe_dilation(plan));
  const std::size_t mtu = smallest_mtu(plan.lab);
  for (NodeId host = 0; host < plan.lab.topology.host_count(); ++host) {
    plan.hosts.push_back(setup_of(plan.lab, default_nic_of(host), mtu, plan.dilation));
  }
  plan.document = std::move(document);
  return plan;
}

}  // namespace weft::lab
