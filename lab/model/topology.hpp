#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/setting.hpp"
#include "packet/packet.hpp"

namespace weft::lab {

/// Hosts come first, so a host's id is also its position among the hosts.
using NodeId = std::uint32_t;

/// One direction of a link. The two directions of a link are neighbours, the first one even.
using WireId = std::uint32_t;
constexpr WireId reverse_of(WireId wire) { return wire ^ 1U; }

struct Node {
  /// A host's place in a rail-optimised fabric.
  struct Seat {
    std::uint32_t server = 0;
    std::uint32_t rail = 0;
  };

  std::string name;
  std::vector<WireId> wires{};  // that leave it, by port
  std::optional<Seat> seat{};
  std::string label{};  // any text, which results show in place of the name
};

struct Wire {
  NodeId from = 0;
  NodeId to = 0;
  PortId port = 0;  // of `from`
  Rate speed;
  Duration delay{};
};

/// Hosts, switches and the links between them. A host has one link, to a switch.
class Topology {
 public:
  static constexpr std::int64_t max_hosts = 65'536;
  static constexpr std::int64_t max_links = 400'000;
  static constexpr std::int64_t max_ports = 1024;
  static constexpr Duration longest_delay = std::chrono::milliseconds{100};

  /// All hosts must be added before any switch.
  NodeId add_host(std::string name, std::optional<Node::Seat> seat = {});
  NodeId add_switch(std::string name);
  WireId add_link(NodeId from, NodeId to, Rate speed, Duration delay);
  void set_link(WireId wire, Rate speed, Duration delay);

  // For a fabric that a user lists. These throw InputError.
  WireId add_checked_link(NodeId from, NodeId to, Rate speed, Duration delay, const Origin& origin);
  void check_connected(const std::function<Origin(std::size_t link)>& origin_of) const;
  void set_label(NodeId node, const std::string& label, const Origin& origin);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Wire>& wires() const { return wires_; }
  NodeId host_count() const { return host_count_; }
  NodeId node_count() const { return static_cast<NodeId>(nodes_.size()); }
  WireId wire_count() const { return static_cast<WireId>(wires_.size()); }

  bool is_host(NodeId node) const { return node < host_count_; }
  bool joins_switches(WireId wire) const { return !is_host(wires_[wire].from) && !is_host(wires_[wire].to); }
  WireId uplink_of(NodeId host) const { return nodes_[host].wires.front(); }
  Rate speed_of(NodeId host) const { return wires_[uplink_of(host)].speed; }
  NodeId leaf_of(NodeId host) const { return wires_[uplink_of(host)].to; }

  /// Such hosts talk inside it, not over the fabric.
  bool share_a_server(NodeId one, NodeId other) const {
    return nodes_[one].seat && nodes_[other].seat && nodes_[one].seat->server == nodes_[other].seat->server;
  }

  const std::string& node_name(NodeId node) const {
    return nodes_[node].label.empty() ? nodes_[node].name : nodes_[node].label;
  }
  /// Such as "leaf0-spine1", the sender first.
  std::string wire_name(WireId wire) const;

  /// Names are compared without regard to case.
  std::optional<NodeId> find_node(std::string_view name) const;
  std::optional<WireId> find_wire(NodeId from, NodeId to) const;
  // These throw InputError, with the nearest name.
  NodeId node_named(std::string_view name) const;
  WireId wire_named(std::string_view name) const;

  /// How many links each node is from the nearest of `starts`, over the wires that `usable` marks, or all if it is
  /// empty.
  std::vector<std::uint32_t> hops_from(std::vector<NodeId> starts, const std::vector<bool>& usable = {}) const;
  /// How many links each node is from the nearest host.
  std::vector<std::uint32_t> tiers() const;
  static constexpr std::uint32_t unreachable = 0xffff'ffff;

 private:
  std::vector<Node> nodes_;
  std::vector<Wire> wires_;
  std::map<std::string, NodeId> by_name_;
  NodeId host_count_ = 0;
};

/// Whether a name is h and a number, which is what makes a node a host.
bool is_host_name(std::string_view name);

}  // namespace weft::lab
