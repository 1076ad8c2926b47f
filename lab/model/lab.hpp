#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "config/plan.hpp"
#include "lab/model/addressing.hpp"
#include "lab/model/job.hpp"
#include "lab/model/per_nic.hpp"
#include "transport/nic/interface.hpp"

// A lab file, checked, with every pattern turned into flows and every default worked out.
namespace weft::lab {

enum class Transport : std::uint8_t { roce, uet, infiniband };
inline const std::array<std::string, 3> transport_names{"roce", "uet", "infiniband"};

struct HostProfile {
  std::shared_ptr<CongestionScheme> congestion;
  nic::Reliability reliability;  // UET uses only the MTU, the retries and the timeout, as a minimum
  TrafficClass traffic_class;
  bool obeys_pause = true;
  uet::Spraying spraying = uet::Spraying::single;
  bool recycles_every_path = true;
  bool in_order = false;                   // UET's reliable ordered delivery (ROD)
  std::optional<std::uint16_t> partition;  // the partition key that the host sends, if not its port's
};

using TenantId = std::uint16_t;

/// Hosts that share one VLAN, which VXLAN or the edge transport stretches between their leaves. Under
/// InfiniBand they are a partition instead.
struct Tenant {
  std::string name;
  VlanId vlan = no_vlan;
  Vni vni;
  std::vector<NodeId> hosts;
};

/// Data that goes from one NIC to another, on a connection of its own.
struct Flow {
  NicId from{};
  NicId to{};
  std::optional<Bytes> size;  // empty for an unlimited flow
  Bytes message;              // the largest size of one work request
  Time start{};
  Time stop = never;
  std::optional<Rate> rate{};
  roce::Operation operation = roce::Operation::write;
  std::uint16_t port = 100;                 // the destination port; only HPCC's files give one
  std::uint32_t transfers = 0;              // if not 0, the flow sends only its transfers, as their gates open
  std::optional<reduction::TreeId> tree{};  // the tree that reduces the flow and returns it to its sender
};

// What a fault does.
struct LinkDown {};
struct LinkSpeed {
  Rate speed;
};
struct LinkLoss {
  Probability chance;
};
struct LinkDuplication {
  Probability chance;
};
struct LinkDelay {
  Duration added;
};
struct LinkReordering {
  Probability chance;
  Duration held;
};
struct ChosenDrop {
  enum class Match : std::uint8_t { any, data, last, ack, nak, read_request, cnp, pause, credit };

  Match match = Match::data;
  std::vector<std::int64_t> places;  // which of the matching frames to drop, counting from 1
};
struct SlowReceiver {
  Rate rate;
};
struct PauseStorm {
  PrioritySet priorities;  // empty for the priority of the host's own traffic
};

struct Fault {
  using Effect = std::variant<LinkDown, LinkSpeed, LinkLoss, LinkDuplication, LinkDelay, LinkReordering, ChosenDrop,
                              SlowReceiver, PauseStorm>;

  Time at{};
  Time until = never;
  std::vector<WireId> wires;  // for a host's fault, the uplinks of the NICs that have it
  Effect effect;

  bool is_active_at(Time time) const { return at <= time && time < until; }
};

inline bool has_dead_link(const std::vector<Fault>& faults) {
  return std::ranges::any_of(faults, [](const Fault& fault) { return std::holds_alternative<LinkDown>(fault.effect); });
}

struct Recording {
  Duration every{};
  std::vector<FlowId> flows;
  std::vector<WireId> queues;
};

struct SubnetManagerSettings {
  NodeId home = 0;   // the switch that the subnet manager runs on
  Duration delay{};  // the time from a trap to the first new table
};

struct Lab {
  std::string name;
  std::uint64_t seed = 1;
  Transport transport = Transport::roce;
  bool runs_bgp = false;
  Topology topology;
  Addressing addressing;
  PerNic<std::shared_ptr<const HostProfile>> profiles;  // per NIC, since a congestion control is tuned to a speed
  std::vector<SwitchPlan> switches;                     // the switches' plans, in the order of their nodes
  std::vector<Tenant> tenants;
  std::vector<std::optional<TenantId>> tenant_of;  // each host's tenant
  std::map<NodeId, bool> vteps;                    // the VTEPs, and whether each speaks the edge transport
  Duration base_rtt{};                             // set only when something speaks UET
  std::vector<std::uint16_t> partition_of;         // under InfiniBand, the key of each host's port
  std::optional<SubnetManagerSettings> subnet_manager;
  std::vector<Flow> flows;
  std::vector<Job> jobs;
  std::vector<Round> rounds;
  Schedule schedule;
  std::vector<ReductionTree> trees;
  std::vector<Fault> faults;
  Time end = never;
  std::optional<Recording> recording;
  std::vector<std::string> warnings;

  const Collective& collective_of(RoundId round) const {
    return jobs[rounds[round].job].collectives[rounds[round].collective];
  }
  Time first_start() const { return flows.empty() ? Time{} : std::ranges::min_element(flows, {}, &Flow::start)->start; }

  /// The scheme that a NIC's switch port runs for it, if any.
  const std::optional<SchemeSettings>& port_scheme_of(NicId nic) const {
    const Wire& downlink = topology.wires()[topology.downlink_of(nic)];
    return plan_of(downlink.from).layout.ports[downlink.port].dcqcn;
  }
  bool is_paced_at_edge(NicId nic) const { return port_scheme_of(nic).has_value(); }

  bool share_a_tenant(NodeId one, NodeId other) const {
    if (partition_of.empty()) return tenant_of[one] == tenant_of[other];
    return (partition_of[one] | roce::full_member) == (partition_of[other] | roce::full_member);
  }
  bool any_scheme_needs(Need need) const {
    return std::ranges::any_of(profiles, [&](const auto& profile) { return profile->congestion->needs().has(need); });
  }
  bool needs_telemetry() const { return any_scheme_needs(Need::telemetry); }
  bool has_credits() const {
    return std::ranges::any_of(switches, [](const SwitchPlan& plan) {
      return std::ranges::any_of(plan.layout.qos.ports, [](const PortProfile& port) { return !port.credited.empty(); });
    });
  }
  bool has_edge_transport() const {
    return std::ranges::count(vteps, true, [](const auto& vtep) { return vtep.second; }) > 1;
  }
  bool is_on_edge_transport(NicId nic) const {
    return tenant_of[nic.host] && vteps.at(topology.leaf_of(nic)) && has_edge_transport();
  }
  bool is_all_on_edge_transport() const {
    return std::ranges::count(tenant_of, std::optional<TenantId>{}) == 0 &&
           std::ranges::all_of(vteps, [](const auto& vtep) { return vtep.second; });
  }
  /// Whether one flow's frames may take many paths.
  bool sprays() const {
    return has_edge_transport() ||
           std::ranges::any_of(profiles,
                               [](const auto& profile) { return profile->spraying != uet::Spraying::single; }) ||
           std::ranges::any_of(switches, [](const SwitchPlan& plan) { return plan.config.balance != Balance::ecmp; });
  }

  SwitchPlan& plan_of(NodeId node) { return switches[node - topology.host_count()]; }
  const SwitchPlan& plan_of(NodeId node) const { return switches[node - topology.host_count()]; }
  std::string receiver_name(const Flow& flow) const {
    return flow.tree ? "its tree" : topology.node_name(flow.to.host);
  }

  IpAddress address_of(NicId nic) const { return addressing.address_of(topology.uplink_of(nic)); }
  MacAddress mac_of(NicId nic) const { return Addressing::mac_of(topology.uplink_of(nic)); }

  /// The QoS of the switch port that a wire leaves by.
  const PortProfile& port_of(WireId wire) const {
    const Wire& ends = topology.wires()[wire];
    return plan_of(ends.from).layout.qos.ports[ends.port];
  }
  const PortProfile& port_facing(NicId nic) const { return port_of(topology.downlink_of(nic)); }

  /// A host puts a DSCP in the priority that its switch does, as if told by DCBX.
  Priority priority_at(NicId nic, unsigned dscp) const { return port_facing(nic).by_dscp[dscp]; }
  Priority priority_of(NicId nic) const { return priority_at(nic, profiles[nic]->traffic_class.dscp()); }

  /// Whether the sender on a wire stops when it is told to.
  bool obeys_pause(WireId wire, Priority priority) const {
    if (topology.is_host(topology.wires()[wire].from)) return profiles[topology.nic_on(wire)]->obeys_pause;
    return port_of(wire).lossless.has(priority);
  }

  /// Under RoCE the two ends agree on the smaller MTU.
  std::uint32_t mtu_of(const Flow& flow) const {
    if (transport == Transport::uet) return profiles[flow.from]->reliability.mtu;
    return std::min(profiles[flow.from]->reliability.mtu, profiles[flow.to]->reliability.mtu);
  }
};

}  // namespace weft::lab
