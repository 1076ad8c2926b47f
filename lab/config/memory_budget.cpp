#include "lab/config/memory_budget.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "pipeline/features/edge_uet/uet_link.hpp"

namespace weft::lab {
namespace {

// These sizes are measured peaks, rounded up.
constexpr double bytes_per_run = 12'000'000;  // with the slack of queues that double as they grow
constexpr double bytes_per_switch = 60'000;
constexpr double bytes_per_port = 16'000;
constexpr double bytes_per_flow = 2'400;
constexpr double bytes_per_uet_flow = 7'400;
constexpr double bytes_per_edge = 40'000;
constexpr double bytes_per_edge_peer = 8'000;
constexpr double bytes_per_edge_flow = 10'000;  // a lane each way, at both edges
constexpr double bytes_per_edge_frame = 800;    // a frame's copy in the core, and its place in a window
constexpr double bytes_per_dcqcn_port = 20'000;
constexpr double bytes_per_dcqcn_flow = 2'000;
constexpr double bytes_per_mac = 400;
constexpr double bytes_per_frame = 520;
constexpr double bytes_per_transfer = 400;
constexpr double bytes_per_route = 600;
constexpr double bytes_per_static_route = 100;
constexpr double bytes_per_line = 300;
constexpr double bytes_per_value = 200;

std::string gigabytes(double bytes) { return fmt::format("{:.1f} GB", bytes / 1e9); }

double values_in(const Setting* setting) {
  if (setting == nullptr) return 0;
  double count = 1;
  for (const Setting& child : setting->children) count += values_in(&child);
  return count;
}

}  // namespace

void MemoryBudget::add(double bytes, const std::string& what, const std::string& fix, const Origin& origin) {
  needed_ += bytes;
  const auto available = static_cast<double>(available_.count);
  if (needed_ <= available) return;
  origin.fail(fmt::format("with {} the lab would not fit in memory: it needs about {}, and {} is free; {}", what,
                          gigabytes(needed_), gigabytes(available), fix));
}

void MemoryBudget::add_fabric(const Topology& topology, const Origin& origin) {
  add(bytes_per_run + bytes_per_switch * (topology.node_count() - topology.host_count()) +
          bytes_per_port * topology.wire_count(),
      std::to_string(topology.wire_count() / 2) + " links", "make the fabric smaller", origin);
}

void MemoryBudget::add_common_settings(const Setting& switches, const Topology& topology) {
  const double tables = values_in(switches.find("routes")) + values_in(switches.find("neighbors"));
  // One switch at a time is written out, with a copy of this on each port.
  const double of_ports = values_in(switches.find("dcqcn")) * Topology::max_ports;
  add(bytes_per_value * (tables * (topology.node_count() - topology.host_count()) + of_ports),
      "these settings in each switch", "put them under nodes, for the switches that need them", switches.origin);
}

void MemoryBudget::add_static_routes(const Lab& lab, const Origin& origin) {
  const auto leaves = static_cast<double>(lab.addressing.blocks().size());
  add(bytes_per_static_route * leaves * (lab.topology.node_count() - lab.topology.host_count()),
      "a route to every leaf in each switch", "use fewer switches", origin);
}

void MemoryBudget::add_lines(std::int64_t count, const Origin& origin) {
  add(bytes_per_line * static_cast<double>(count), std::to_string(count) + " lines", "use a shorter file", origin);
}

void MemoryBudget::add_tenants(const Lab& lab, const Origin& origin) {
  const auto vteps = static_cast<double>(lab.vteps.size());
  double bytes = lab.has_edge_transport() ? vteps * (bytes_per_edge + vteps * bytes_per_edge_peer) : 0;
  for (const Tenant& tenant : lab.tenants) {
    const auto hosts = static_cast<double>(tenant.hosts.size());
    bytes += bytes_per_mac * hosts * std::min(hosts, vteps);
  }
  add(bytes, "its tenants' tables", "use fewer hosts", origin);
}

/// Each end of a link may hear of every route.
void MemoryBudget::add_bgp(const Lab& lab, const Origin& origin) {
  constexpr double bytes_per_path = 100;
  constexpr double bytes_per_attributes = 500;
  const auto ends = static_cast<double>(lab.topology.wire_count() - 2 * lab.topology.host_count());
  const auto vteps = static_cast<double>(lab.vteps.size());
  double bytes = ends * bytes_per_attributes * (static_cast<double>(lab.addressing.blocks().size()) + 2 * vteps);
  for (const Tenant& tenant : lab.tenants) bytes += ends * bytes_per_path * static_cast<double>(tenant.hosts.size());
  add(bytes, "its BGP tables", "use routing: static", origin);
}

void MemoryBudget::add_flows(std::int64_t count, Transport transport, const Origin& origin) {
  add((transport == Transport::uet ? bytes_per_uet_flow : bytes_per_flow) * static_cast<double>(count),
      count == 1 ? "this many flows" : std::to_string(count) + " flows", "use fewer hosts or flows", origin);
}

void MemoryBudget::add_transfers(double count, const Origin& origin) {
  constexpr double max_transfers = 1e9;  // a memory key has 31 bits for one
  const char* const fix = "use fewer hosts, steps or queue pairs, or a larger slice";
  add(bytes_per_transfer * count, "all these messages", fix, origin);
  transfers_ += count;
  if (transfers_ > max_transfers) origin.fail(std::string{"a lab has at most a billion messages; "} + fix);
}

void MemoryBudget::add_vectors(const Collective& collective, bool repeats, const Origin& origin) {
  if (!whole_frames_ || collective.kind == Collective::Kind::all_to_all) return;
  const auto vectors = static_cast<double>((collective.ranks() + 1) * collective.groups.size() * (repeats ? 2 : 1));
  add(vectors * static_cast<double>(collective.size.count), "each host's vector",
      "lower size, or run without --verify and --capture", origin);
}

void MemoryBudget::add_aggregation(Bytes memory, const Origin& origin) {
  add(static_cast<double>(memory.count), "its aggregation trees", "lower aggregation.memory", origin);
}

void MemoryBudget::add_fixed_routes(const Lab& lab, const Origin& origin) {
  const auto fixed =
      std::ranges::count(lab.switches, Balance::ecmp, [](const auto& plan) { return plan.config.balance; });
  add(bytes_per_route * static_cast<double>(fixed) * lab.topology.host_count(), "a route to every host in each switch",
      "use balance: adaptive", origin);
}

void MemoryBudget::add_edge_tables(const Lab& lab, const Origin& origin) {
  double ports = 0;
  for (const SwitchPlan& plan : lab.switches) {
    for (const PortLayout& port : plan.layout.ports) ports += port.dcqcn ? 1 : 0;
  }
  const auto flows = static_cast<double>(lab.flows.size());
  double bytes = ports > 0 ? ports * bytes_per_dcqcn_port + flows * bytes_per_dcqcn_flow : 0;
  if (lab.has_edge_transport()) {
    const auto max_lanes = static_cast<double>(lab.vteps.size() * edge::LaneId::max_each_way(1));
    bytes += bytes_per_edge_flow * std::min(flows, max_lanes);
  }
  add(bytes, "its flows in the edge's tables", "use fewer hosts or flows", origin);
}

void MemoryBudget::add_frames(const Lab& lab, const Origin& origin) {
  add_edge_tables(lab, origin);
  double room = 0;
  for (const SwitchPlan& plan : lab.switches) room += static_cast<double>(plan.layout.qos.buffer.count);
  double offered = 0;
  double payload = std::numeric_limits<double>::max();
  for (const Flow& flow : lab.flows) {
    const Rate speed = lab.topology.speed_of(flow.from);
    const Time end = std::min(flow.stop, lab.end);
    const Bytes in_time = end == never ? *flow.size : speed * std::max(end - flow.start, Duration{});
    offered += static_cast<double>(std::min(in_time, flow.size.value_or(in_time)).count);
    payload = std::min(payload, static_cast<double>(std::min<std::int64_t>(lab.mtu_of(flow), flow.message.count)));
  }
  // Headroom is part of each buffer, and is twice what its link holds.
  const double frames = std::min(room / std::max(payload, static_cast<double>(cell_size.count)), offered / payload);
  const double each = bytes_per_frame + (lab.has_edge_transport() ? bytes_per_edge_frame : 0);
  add(frames * (each + (whole_frames_ ? payload : 0)), "its buffers full",
      whole_frames_ ? "lower qos.buffer, or run without --verify and --capture" : "lower qos.buffer or the flows' size",
      origin);
}

}  // namespace weft::lab
