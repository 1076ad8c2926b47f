#include "lab/model/topology.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace weft::lab {
namespace {

/// What comes between a node's name and a parallel link's ordinal, in a port's name.
constexpr char ordinal_mark = '_';

}  // namespace

bool is_host_name(std::string_view name) {
  return (name.starts_with('h') || name.starts_with('H')) && parse_unsigned(name.substr(1)).has_value();
}

NodeId Topology::add_host(std::string name, std::optional<Node::Seat> seat) {
  const NodeId id = add_switch(std::move(name));
  nodes_[id].seat = seat;
  ++host_count_;
  return id;
}

NodeId Topology::add_switch(std::string name) {
  by_name_.emplace(lower_case(name), node_count());
  nodes_.push_back({std::move(name)});
  return node_count() - 1;
}

LinkId Topology::add_link(NodeId from, NodeId to, Rate speed, Duration delay) {
  const std::uint16_t ordinal = count_links_between(from, to);
  for (const auto& [sender, receiver] : {std::pair{from, to}, std::pair{to, from}}) {
    const auto port = static_cast<PortId>(nodes_[sender].wires.size());
    nodes_[sender].wires.push_back(wire_count());
    wires_.push_back({sender, receiver, port, ordinal, speed, delay});
    if (is_host(sender)) ++nic_count_;
  }
  return link_of(wire_count() - 1);
}

std::uint16_t Topology::count_links_between(NodeId from, NodeId to) const {
  return static_cast<std::uint16_t>(
      std::ranges::count(nodes_[from].wires, to, [&](WireId wire) { return wires_[wire].to; }));
}

LinkId Topology::add_checked_link(NodeId from, NodeId to, Rate speed, Duration delay, const Origin& origin) {
  if (is_host(from)) std::swap(from, to);
  if (from == to) origin.fail("both ends are " + node_name(from) + "; name two nodes");
  if (is_host(from)) origin.fail("both ends are hosts; put a switch between them");
  if (count_links_between(from, to) > 0)
    origin.fail("these two are linked already; remove one link, and add up their speeds");
  if (is_host(to) && !nodes_[to].wires.empty()) {
    origin.fail(node_name(to) + " has a link already, and a host has one port; use another host");
  }
  for (const NodeId node : {from, to}) {
    if (std::ssize(nodes_[node].wires) == max_ports) origin.fail("a switch has at most 1024 ports");
  }
  return add_link(from, to, speed, delay);
}

void Topology::check_connected(const std::function<Origin(std::size_t link)>& origin_of) const {
  const std::vector<std::uint32_t> hops = hops_from({0});
  for (const LinkId link : links()) {
    const WireId wire = forward_wire_of(link);
    if (hops[wires_[wire].to] != unreachable) continue;
    origin_of(static_cast<std::size_t>(link))
        .fail("the fabric is not connected: no path leads from " + node_name(0) + " to " + node_name(wires_[wire].to) +
              "; add a link between the two parts");
  }
}

void Topology::set_label(NodeId node, const std::string& label, const Origin& origin) {
  if (by_name_.try_emplace(lower_case(label), node).first->second != node) {
    origin.fail(quote(label) + " names another host or a switch; give each host a name of its own");
  }
  nodes_[node].label = label;
}

void Topology::set_link(LinkId link, Rate speed, Duration delay) {
  for (const WireId wire : wires_of(link)) {
    wires_[wire].speed = speed;
    wires_[wire].delay = delay;
  }
}

std::vector<LinkId> Topology::links() const {
  std::vector<LinkId> links(link_count());
  for (std::uint32_t index = 0; index < links.size(); ++index) links[index] = LinkId{index};
  return links;
}

std::vector<NicId> Topology::nics() const {
  std::vector<NicId> nics;
  nics.reserve(nic_count_);
  for (NodeId host = 0; host < host_count_; ++host) std::ranges::copy(nics_of(host), std::back_inserter(nics));
  return nics;
}

std::vector<NicId> Topology::nics_of(NodeId host) const {
  std::vector<NicId> nics(nic_count(host));
  for (std::uint32_t index = 0; index < nics.size(); ++index) nics[index] = {host, index};
  return nics;
}

Rate Topology::total_speed_of(NodeId host) const {
  Rate sum;
  for (const WireId wire : nodes_[host].wires) sum.bits_per_second += wires_[wire].speed.bits_per_second;
  return sum;
}

std::string Topology::port_name(WireId wire) const {
  const Wire& ends = wires_[wire];
  return ends.ordinal == 0 ? node_name(ends.to) : node_name(ends.to) + ordinal_mark + std::to_string(ends.ordinal);
}

std::optional<NodeId> Topology::find_node(std::string_view name) const {
  const auto found = by_name_.find(lower_case(trimmed(name)));
  return found == by_name_.end() ? std::nullopt : std::optional{found->second};
}

std::optional<WireId> Topology::find_port(NodeId node, std::string_view name) const {
  const auto find_wire = [&](std::optional<NodeId> to, std::optional<std::uint64_t> ordinal) -> std::optional<WireId> {
    for (const WireId wire : nodes_[node].wires) {
      if (wires_[wire].to == to && wires_[wire].ordinal == ordinal) return wire;
    }
    return {};
  };
  if (const std::optional<NodeId> neighbor = find_node(name)) return find_wire(neighbor, 0);
  const std::size_t mark = name.rfind(ordinal_mark);
  if (mark == std::string_view::npos) return {};
  const std::optional<std::uint64_t> ordinal = parse_unsigned(name.substr(mark + 1));
  return ordinal > 0U ? find_wire(find_node(name.substr(0, mark)), ordinal) : std::nullopt;
}

NodeId Topology::node_named(std::string_view name) const {
  if (const auto node = find_node(name)) return *node;
  if (is_host_name(trimmed(name))) {
    throw InputError{"there is no host " + quote(name) + "; the lab has " + std::to_string(host_count_) + ", from " +
                     node_name(0) + " to " + node_name(host_count_ - 1)};
  }
  constexpr std::size_t max_listed = 12;
  const std::size_t switches = nodes_.size() - host_count_;
  const std::string missing = "there is no host or switch " + quote(name) + "; ";
  if (switches > max_listed) {
    throw InputError{missing + "the switches run from " + node_name(host_count_) + " to " + nodes_.back().name};
  }
  std::vector<std::string> names;
  for (NodeId node = host_count_; node < node_count(); ++node) names.push_back(node_name(node));
  names.push_back(node_name(0));
  throw InputError{missing + suggest(name, names)};
}

WireId Topology::wire_named(std::string_view name) const {
  const std::size_t first_hyphen = name.find('-');
  if (first_hyphen == std::string_view::npos) {
    throw InputError{quote(name) + " is not a link; name its two ends, like " + wire_name(wire_count() - 2)};
  }
  // A switch's own name may hold hyphens.
  for (std::size_t at = first_hyphen; at != std::string_view::npos; at = name.find('-', at + 1)) {
    const auto from = find_node(name.substr(0, at));
    if (!from) continue;
    if (const auto wire = find_port(*from, name.substr(at + 1))) return *wire;
    const auto to = find_node(name.substr(at + 1));
    if (!to) continue;
    const NodeId narrower = nodes_[*from].wires.size() <= nodes_[*to].wires.size() ? *from : *to;
    throw InputError{"there is no link " + quote(name) + "; " + node_name(narrower) + " has links such as " +
                     wire_name(nodes_[narrower].wires.back())};
  }
  try {
    node_named(name.substr(0, first_hyphen));
    node_named(name.substr(first_hyphen + 1));
  } catch (const InputError& error) {
    throw InputError{"there is no link " + quote(name) + ": " + error.what()};
  }
  throw InputError{"there is no link " + quote(name)};
}

bool Topology::connects(NicId from, NicId to, const std::vector<bool>& up) const {
  if (from == to) return true;
  return up[uplink_of(from)] && up[downlink_of(to)] && hops_from({leaf_of(from)}, up)[leaf_of(to)] != unreachable;
}

std::vector<std::uint32_t> Topology::tiers() const {
  std::vector<NodeId> hosts(host_count_);
  std::iota(hosts.begin(), hosts.end(), 0);
  return hops_from(hosts);
}

std::vector<std::uint32_t> Topology::hops_from(std::vector<NodeId> starts, const std::vector<bool>& usable) const {
  std::vector<std::uint32_t> hops(nodes_.size(), unreachable);
  for (const NodeId start : starts) hops[start] = 0;
  std::vector<NodeId> reached = std::move(starts);
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const NodeId node = reached[next];
    for (const WireId wire : nodes_[node].wires) {
      const NodeId neighbor = wires_[wire].to;
      if (hops[neighbor] != unreachable || (!usable.empty() && !usable[wire])) continue;
      hops[neighbor] = hops[node] + 1;
      if (!is_host(neighbor)) reached.push_back(neighbor);
    }
  }
  return hops;
}

}  // namespace weft::lab
