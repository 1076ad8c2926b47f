#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "control/config/plan.hpp"
#include "lab/addressing.hpp"
#include "lab/topology.hpp"
#include "transport/nic/interface.hpp"

// A lab file, checked, with every pattern turned into flows and every default worked out.
namespace weft::lab {

struct HostProfile {
  std::shared_ptr<CongestionScheme> congestion;
  nic::Reliability reliability;
  TrafficClass traffic_class;
  bool obeys_pause = true;
};

using FlowId = std::uint32_t;

/// Data that goes from one host to another, on a queue pair of its own.
struct Flow {
  NodeId from = 0;
  NodeId to = 0;
  std::optional<Bytes> size;  // none: unlimited
  Bytes message;              // the most in one work request
  Time start{};
  Time stop = never;
  std::optional<Rate> rate;
  roce::Operation operation = roce::Operation::write;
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
  enum class Match : std::uint8_t { any, data, last, ack, nak, read_request, cnp, pause };

  Match match = Match::data;
  std::vector<std::int64_t> places;  // among the frames that match, from 1
};
struct SlowReceiver {
  Rate rate;
};
struct PauseStorm {
  PrioritySet priorities;  // empty: that of the host's own traffic
};

struct Fault {
  using Effect = std::variant<LinkDown, LinkSpeed, LinkLoss, LinkDuplication, LinkDelay, LinkReordering, ChosenDrop,
                              SlowReceiver, PauseStorm>;

  Time at{};
  Time until = never;
  std::vector<WireId> wires;  // for a host's fault, the one that leaves it
  Effect effect;
};

struct Recording {
  Duration every{};
  std::vector<FlowId> flows;
  std::vector<WireId> queues;
};

struct Lab {
  std::uint64_t seed = 1;
  Topology topology;
  Addressing addressing;
  std::vector<std::shared_ptr<const HostProfile>> hosts;
  std::vector<SwitchPlan> switches;  // in the order of their nodes
  std::vector<bool> paced_at_edge;   // for each host
  std::vector<Flow> flows;
  std::vector<Fault> faults;
  Time end = never;
  std::optional<Recording> recording;
  std::vector<std::string> warnings;

  /// The QoS of the switch port that a wire leaves by.
  const PortProfile& port_of(WireId wire) const {
    const Wire& ends = topology.wires()[wire];
    return switches[ends.from - topology.host_count()].layout.qos.ports[ends.port];
  }

  /// A host puts a DSCP in the priority that its switch does, as if told by DCBX.
  Priority priority_at(NodeId host, unsigned dscp) const {
    return port_of(reverse_of(topology.uplink_of(host))).by_dscp[dscp];
  }
  Priority priority_of(NodeId host) const { return priority_at(host, hosts[host]->traffic_class.dscp()); }

  /// Whether the sender on a wire stops when it is told to.
  bool obeys_pause(WireId wire, Priority priority) const {
    const NodeId sender = topology.wires()[wire].from;
    return topology.is_host(sender) ? hosts[sender]->obeys_pause : port_of(wire).lossless.has(priority);
  }

  /// The two ends agree on the smaller MTU.
  std::uint32_t mtu_of(const Flow& flow) const {
    return std::min(hosts[flow.from]->reliability.mtu, hosts[flow.to]->reliability.mtu);
  }
};

}  // namespace weft::lab
