#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/setting.hpp"
#include "lab/model/ids.hpp"
#include "packet/packet.hpp"

namespace weft::lab {

struct Node {
  /// A host's place in a rail-optimised fabric.
  struct Seat {
    std::uint32_t server = 0;
    std::uint32_t rail = 0;
  };

  std::string name;
  std::vector<WireId> wires{};  // the wires that leave the node: a switch's by port, and a host's by NIC
  std::optional<Seat> seat{};
  std::string label{};  // any text, which results show in place of the name
};

struct Wire {
  NodeId from = 0;
  NodeId to = 0;
  PortId port = 0;            // the sender's port, or its NIC's index
  std::uint16_t ordinal = 0;  // the link's place among the parallel links between the two nodes, from 0
  Rate speed;
  Duration delay{};
};

/// Hosts, switches and the links between them. A host has a NIC for each of its links, and forwards nothing.
class Topology {
 public:
  static constexpr std::int64_t max_hosts = 65'536;
  static constexpr std::int64_t max_links = 400'000;
  static constexpr std::int64_t max_ports = 1024;
  static constexpr Duration longest_delay = std::chrono::milliseconds{100};
  static constexpr std::uint32_t unreachable = 0xffff'ffff;

  /// All hosts must be added before any switch.
  NodeId add_host(std::string name, std::optional<Node::Seat> seat = {});
  NodeId add_switch(std::string name);
  /// Gives each end a new port, or a new NIC if it is a host. At least one end must be a switch.
  LinkId add_link(NodeId from, NodeId to, Rate speed, Duration delay);
  void set_link(LinkId link, Rate speed, Duration delay);

  // These three check a fabric that a user has listed, and throw InputError.
  /// A file cannot ask for parallel links or a second NIC, so this refuses them.
  LinkId add_checked_link(NodeId from, NodeId to, Rate speed, Duration delay, const Origin& origin);
  void check_connected(const std::function<Origin(std::size_t link)>& origin_of) const;
  void set_label(NodeId node, const std::string& label, const Origin& origin);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Wire>& wires() const { return wires_; }
  std::vector<LinkId> links() const;
  NodeId host_count() const { return host_count_; }
  NodeId node_count() const { return static_cast<NodeId>(nodes_.size()); }
  WireId wire_count() const { return static_cast<WireId>(wires_.size()); }
  std::uint32_t link_count() const { return wire_count() / 2; }
  std::uint32_t nic_count() const { return nic_count_; }
  std::uint32_t nic_count(NodeId host) const { return static_cast<std::uint32_t>(nodes_[host].wires.size()); }

  bool is_host(NodeId node) const { return node < host_count_; }
  bool joins_switches(WireId wire) const { return !is_host(wires_[wire].from) && !is_host(wires_[wire].to); }
  /// Hosts in one server talk inside it, not over the fabric.
  bool share_a_server(NodeId one, NodeId other) const {
    return nodes_[one].seat && nodes_[other].seat && nodes_[one].seat->server == nodes_[other].seat->server;
  }

  /// Every NIC of the lab, host by host.
  std::vector<NicId> nics() const;
  std::vector<NicId> nics_of(NodeId host) const;
  /// The NIC at one end of a wire that does not join two switches.
  NicId nic_on(WireId wire) const {
    const Wire& up = wires_[is_host(wires_[wire].from) ? wire : reverse_of(wire)];
    return {up.from, up.port};
  }
  WireId uplink_of(NicId nic) const { return nodes_[nic.host].wires[nic.index]; }
  WireId downlink_of(NicId nic) const { return reverse_of(uplink_of(nic)); }
  Rate speed_of(NicId nic) const { return wires_[uplink_of(nic)].speed; }
  NodeId leaf_of(NicId nic) const { return wires_[uplink_of(nic)].to; }
  /// The sum of the speeds of a host's NICs.
  Rate total_speed_of(NodeId host) const;

  const std::string& node_name(NodeId node) const {
    return nodes_[node].label.empty() ? nodes_[node].name : nodes_[node].label;
  }
  /// The name of the port that a wire leaves by, which is that of the node that it leads to. Parallel links after the
  /// first add their ordinal: "spine0", "spine0_1".
  std::string port_name(WireId wire) const;
  /// The sender's name and its port's, such as "leaf0-spine1". No two wires share one.
  std::string wire_name(WireId wire) const { return node_name(wires_[wire].from) + "-" + port_name(wire); }

  // These turn what a user wrote into ids, without regard to case.
  std::optional<NodeId> find_node(std::string_view name) const;
  /// The wire that leaves the node by the port of that name.
  std::optional<WireId> find_port(NodeId node, std::string_view name) const;
  /// Throws InputError, which suggests the nearest name, if there is no such node.
  NodeId node_named(std::string_view name) const;
  /// Throws InputError, which suggests a name, if there is no such wire.
  WireId wire_named(std::string_view name) const;

  /// How many links each node is from the nearest of `starts`. Paths take only the wires that `usable` marks, or any if
  /// it is empty, and never pass through a host.
  std::vector<std::uint32_t> hops_from(std::vector<NodeId> starts, const std::vector<bool>& usable = {}) const;
  /// Whether a wire leads to a switch that is nearer to where `hops` are counted from.
  bool leads_nearer(WireId wire, const std::vector<std::uint32_t>& hops) const {
    return !is_host(wires_[wire].to) && hops[wires_[wire].to] < hops[wires_[wire].from];
  }
  /// Whether any path over the wires that are `up` joins two NICs.
  bool connects(NicId from, NicId to, const std::vector<bool>& up) const;
  /// How many links each node is from the nearest host.
  std::vector<std::uint32_t> tiers() const;

 private:
  std::uint16_t count_links_between(NodeId from, NodeId to) const;

  std::vector<Node> nodes_;
  std::vector<Wire> wires_;
  std::map<std::string, NodeId> by_name_;
  NodeId host_count_ = 0;
  std::uint32_t nic_count_ = 0;
};

/// Whether a name is h and a number, which is what makes a node a host.
bool is_host_name(std::string_view name);

}  // namespace weft::lab
