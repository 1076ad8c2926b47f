#include "lab/config/read_hosts.hpp"

#include <map>
#include <numeric>

#include "lab/config/entries.hpp"
#include "lab/config/host_profile.hpp"

namespace weft::lab {
namespace {

template <typename Predicate>
std::vector<NodeId> hosts_where(const Topology& topology, Predicate wanted) {
  std::vector<NodeId> hosts;
  for (NodeId host = 0; host < topology.host_count(); ++host) {
    if (wanted(host)) hosts.push_back(host);
  }
  return hosts;
}

std::vector<NodeId> hosts_seated_in(const std::string& name, const Topology& topology) {
  return hosts_where(topology, [&](NodeId host) {
    const std::optional<Node::Seat>& seat = topology.nodes()[host].seat;
    return seat && (name == "rail" + std::to_string(seat->rail) || name == "server" + std::to_string(seat->server));
  });
}

std::vector<NodeId> hosts_named(std::string_view text, const Topology& topology) {
  const std::string name = lower_case(trimmed(text));
  const std::size_t hyphen = name.find('-');
  if (name == "all") return hosts_where(topology, [](NodeId /*host*/) { return true; });
  if (hyphen != std::string::npos && is_host_name(trimmed(name.substr(0, hyphen))) && !topology.find_node(name)) {
    const std::string end{trimmed(name.substr(hyphen + 1))};
    const NodeId first = topology.node_named(name.substr(0, hyphen));
    const NodeId last = topology.node_named(parse_unsigned(end) ? "h" + end : end);
    if (!topology.is_host(last)) throw InputError{quote(text) + " is a link; write a range of hosts like h0-h14"};
    if (last < first) throw InputError{quote(text) + " runs backwards; put the lower number first"};
    std::vector<NodeId> hosts(last - first + 1);
    std::iota(hosts.begin(), hosts.end(), first);
    return hosts;
  }
  if (!topology.find_node(name)) {
    if (std::vector<NodeId> seated = hosts_seated_in(name, topology); !seated.empty()) return seated;
  }
  const NodeId node = topology.node_named(text);
  if (topology.is_host(node)) return {node};
  std::vector<NodeId> attached = hosts_where(topology, [&](NodeId host) {
    return std::ranges::any_of(topology.nics_of(host), [&](NicId nic) { return topology.leaf_of(nic) == node; });
  });
  if (attached.empty()) throw InputError{quote(text) + " is a switch with no hosts; name hosts, like h0 or h0-h14"};
  return attached;
}

}  // namespace

std::vector<NodeId> read_host_set(const Setting& setting, const Topology& topology) {
  std::vector<NodeId> hosts;
  std::vector<bool> listed(topology.host_count());
  for (const Setting& item : setting.items()) {
    for (const std::string_view part : split(item.text(), ',')) {
      for (const NodeId host : item.parse([&](std::string_view /*whole*/) { return hosts_named(part, topology); })) {
        if (listed[host]) item.fail(topology.node_name(host) + " is listed twice; remove one");
        listed[host] = true;
        hosts.push_back(host);
      }
    }
  }
  if (hosts.empty()) setting.fail("this names no host; write it like h0 or h0-h14");
  return hosts;
}

PerNic<std::shared_ptr<const HostProfile>> read_host_profiles(const Setting* common, const Setting* nodes,
                                                              const Lab& lab) {
  const Topology& topology = lab.topology;
  if (const Setting* name = common != nullptr ? common->find("name") : nullptr) {
    name->fail("this would name every host; put it under nodes, like nodes: {h0: {name: storage}}");
  }
  using Overrides = std::vector<const Setting*>;
  std::vector<Overrides> overrides(topology.host_count());
  HostTally tally;
  for (const Setting& entry : nodes != nullptr ? nodes->entries() : std::span<const Setting>{}) {
    if (const auto node = topology.find_node(entry.key); node && !topology.is_host(*node)) continue;
    for (const std::string_view part : split(entry.key, ',')) {
      const auto node = topology.find_node(part);
      if (node && !topology.is_host(*node))
        entry.fail("give each switch an entry of its own, or put what they share under switches");
    }
    const std::vector<NodeId> hosts = read_host_set(entry.key_as_value(), topology);
    tally.add(hosts.size(), entry);
    for (const NodeId host : hosts) {
      if (!entry.entries().empty()) overrides[host].push_back(&entry);
    }
  }

  std::map<std::pair<Overrides, Rate>, std::shared_ptr<const HostProfile>> distinct;
  PerNic<std::shared_ptr<const HostProfile>> profiles{topology};
  for (const NicId nic : topology.nics()) {
    const NodeId host = nic.host;
    const Rate speed = topology.speed_of(nic);
    std::shared_ptr<const HostProfile>& profile = distinct[{overrides[host], speed}];
    if (!profile) {
      Setting merged = common != nullptr ? *common : Setting{};
      merged.entries();
      for (const Setting* entry : overrides[host]) merged.merge(*entry);
      profile = std::make_shared<HostProfile>(read_host_profile(merged, lab.transport, speed));
    }
    profiles[nic] = profile;
  }
  return profiles;
}

void name_hosts(const Setting& nodes, Topology& topology) {
  const Topology unnamed = topology;
  for (const Setting& entry : nodes.entries()) {
    const Setting* name = entry.find("name");
    if (name == nullptr) continue;
    for (const NodeId host : read_host_set(entry.key_as_value(), unnamed))
      topology.set_label(host, label_type().read(*name), name->origin);
  }
}

}  // namespace weft::lab
