#include "lab/config/read_hosts.hpp"

#include <bit>
#include <map>

#include "control/config/read_congestion.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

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
    return hosts_where(topology, [&](NodeId host) { return host >= first && host <= last; });
  }
  if (!topology.find_node(name)) {
    if (std::vector<NodeId> seated = hosts_seated_in(name, topology); !seated.empty()) return seated;
  }
  const NodeId node = topology.node_named(text);
  if (topology.is_host(node)) return {node};
  std::vector<NodeId> attached = hosts_where(topology, [&](NodeId host) { return topology.leaf_of(host) == node; });
  if (attached.empty()) throw InputError{quote(text) + " is a switch with no hosts; name hosts, like h0 or h0-h14"};
  return attached;
}

void read_reliability(const Setting& setting, nic::Reliability& reliability) {
  if (const Setting* mtu = setting.find("rdma_mtu")) {
    const std::int64_t size = mtu->parse(parse_bytes).count;
    if (size < 256 || size > 4096 || !std::has_single_bit(static_cast<std::uint64_t>(size))) {
      mtu->fail(quote(mtu->scalar) + " is not an RDMA MTU; use 256, 512, 1024, 2048 or 4096");
    }
    reliability.mtu = static_cast<std::uint32_t>(size);
  }
  if (const Setting* timeout = setting.find("timeout"))
    reliability.timeout = timeout->parse_within(parse_duration, 1us, 10s);
  if (const Setting* retries = setting.find("retries"))
    reliability.retries = static_cast<std::uint8_t>(retries->integer(0, 7));
  if (const Setting* every = setting.find("ack_every"))
    reliability.ack_every = static_cast<std::uint16_t>(every->integer(1, 4096));
}

HostProfile read_host_profile(const Setting& setting, Rate speed) {
  constexpr std::int64_t default_dscp = 26;
  setting.allow_keys({"rdma_mtu", "congestion", "paths", "dscp", "ecn", "pfc", "timeout", "retries", "ack_every"});
  if (const Setting* paths = setting.find("paths"))
    paths->choice_among(std::array<std::string, 1>{"single"}, {"oblivious", "reps"});

  HostProfile profile;
  read_reliability(setting, profile.reliability);
  const Setting* congestion = setting.find("congestion");
  profile.congestion =
      read_congestion(congestion != nullptr ? *congestion : Setting::argument("hosts", "dcqcn"), speed);
  const Setting* dscp = setting.find("dscp");
  const Setting* ecn = setting.find("ecn");
  const bool ecn_capable = ecn != nullptr ? ecn->boolean() : profile.congestion->notification().has_value();
  const std::int64_t code = dscp != nullptr ? dscp->integer(0, dscp_count - 1) : default_dscp;
  profile.traffic_class =
      TrafficClass{static_cast<std::uint8_t>(code << 2)}.with(ecn_capable ? Ecn::ect0 : Ecn::not_ect);
  if (const Setting* pfc = setting.find("pfc")) profile.obeys_pause = pfc->boolean();
  return profile;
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

std::vector<std::shared_ptr<const HostProfile>> read_host_profiles(const Setting* common, const Setting* nodes,
                                                                   const Topology& topology) {
  using Overrides = std::vector<const Setting*>;
  std::vector<Overrides> overrides(topology.host_count());
  for (const Setting& entry : nodes != nullptr ? nodes->entries() : std::span<const Setting>{}) {
    if (const auto node = topology.find_node(entry.key); node && !topology.is_host(*node)) continue;
    for (const std::string_view part : split(entry.key, ',')) {
      const auto node = topology.find_node(part);
      if (node && !topology.is_host(*node))
        entry.fail("give each switch an entry of its own, or put what they share under switches");
    }
    for (const NodeId host : read_host_set(entry.key_as_value(), topology)) {
      if (!entry.entries().empty()) overrides[host].push_back(&entry);
    }
  }

  std::map<std::pair<Overrides, Rate>, std::shared_ptr<const HostProfile>> distinct;
  std::vector<std::shared_ptr<const HostProfile>> profiles;
  for (NodeId host = 0; host < topology.host_count(); ++host) {
    const Rate speed = topology.wires()[topology.uplink_of(host)].speed;
    std::shared_ptr<const HostProfile>& profile = distinct[{overrides[host], speed}];
    if (!profile) {
      Setting merged = common != nullptr ? *common : Setting{};
      merged.entries();
      for (const Setting* entry : overrides[host]) merged.merge(*entry);
      profile = std::make_shared<HostProfile>(read_host_profile(merged, speed));
    }
    profiles.push_back(profile);
  }
  return profiles;
}

}  // namespace weft::lab
