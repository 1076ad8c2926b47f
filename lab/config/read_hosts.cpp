#include "lab/config/read_hosts.hpp"

#include <bit>
#include <cctype>
#include <map>
#include <numeric>

#include "config/sections/congestion.hpp"
#include "config/sections/overlay.hpp"
#include "config/switch_types.hpp"
#include "lab/config/entries.hpp"
#include "transport/uet/congestion_context.hpp"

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

/// `true`, or how long a gap may stay.
Duration read_reorder_wait(const Setting& setting) {
  const bool is_time = !setting.text().empty() && std::isdigit(static_cast<unsigned char>(setting.text().front())) != 0;
  if (is_time) return setting.parse_within(parse_duration, 1us, 10s);
  return setting.boolean() ? 1ms : 0ms;
}

void read_uet_host(const Setting& setting, HostProfile& profile) {
  for (const char* key : {"dscp", "ecn", "ack_every", "out_of_order"}) {
    if (const Setting* misplaced = setting.find(key))
      misplaced->fail("this is for RoCE hosts; remove it, or use transport: roce");
  }
  const Setting* paths = setting.find("paths");
  const Setting* delivery = setting.find("delivery");
  profile.in_order = delivery != nullptr && delivery->choice({"rud", "rod"}) == 1;
  profile.spraying = paths != nullptr   ? spraying_type().read(*paths)
                     : profile.in_order ? uet::Spraying::single
                                        : uet::Spraying::reps;
  if (profile.in_order && profile.spraying != uet::Spraying::single)
    paths->fail("rod keeps to one path; remove this, or use rud");
  if (const Setting* recycle = setting.find("recycle"))
    profile.recycles_every_path = recycle->choice({"echoed", "all"}) == 1;
  profile.traffic_class = TrafficClass::of(uet::dscp::trimmable, Ecn::ect0);
  if (setting.find("timeout") == nullptr) profile.reliability.timeout = {};
  if (setting.find("retries") == nullptr) profile.reliability.retries = uet::SenderSettings{}.retries;
}

void read_roce_host(const Setting& setting, HostProfile& profile) {
  // A window of one round trip stays full only if every packet is acknowledged.
  if (profile.congestion->needs().has(Need::acks) && setting.find("ack_every") == nullptr)
    profile.reliability.ack_every = 1;
  if (const Setting* paths = setting.find("paths");
      paths != nullptr && spraying_type().read(*paths) != uet::Spraying::single) {
    paths->fail("a RoCE host keeps to one path; add transport: uet, or let the switches spray with balance: adaptive");
  }
  for (const char* key : {"recycle", "delivery"}) {
    if (const Setting* misplaced = setting.find(key)) misplaced->fail("this is UET's; add transport: uet");
  }
  if (const Setting* reorder = setting.find("out_of_order"))
    profile.reliability.reorder_wait = read_reorder_wait(*reorder);
  const Setting* dscp = setting.find("dscp");
  const Setting* ecn = setting.find("ecn");
  const bool ecn_capable = ecn != nullptr ? ecn->boolean() : profile.congestion->needs().has_ecn();
  const std::int64_t code = dscp != nullptr ? dscp->integer(0, dscp_count - 1) : roce::usual_dscp;
  profile.traffic_class = TrafficClass::of(code, ecn_capable ? Ecn::ect0 : Ecn::not_ect);
}

/// Its NIC places packets as they come, so only a gap that is about to time out is taken for a loss.
void read_infiniband_host(const Setting& setting, HostProfile& profile) {
  profile.reliability.reorder_wait = profile.reliability.timeout / 2;
  profile.reliability.max_early = 1U << 22;
  const Duration usual_wait = profile.reliability.reorder_wait;
  read_roce_host(setting, profile);
  if (const Setting* reorder = setting.find("out_of_order"); reorder != nullptr && says(*reorder, "true")) {
    profile.reliability.reorder_wait = usual_wait;
  }
  if (const Setting* key = setting.find("pkey")) profile.partition = partition_key_type().read(*key);
}

HostProfile read_host_profile(const Setting& setting, Transport transport, Rate speed) {
  setting.allow_keys({"rdma_mtu", "congestion", "paths", "recycle", "delivery", "out_of_order", "dscp", "ecn", "pfc",
                      "timeout", "retries", "ack_every", "pkey", "name"});
  if (const Setting* key = setting.find("pkey"); key != nullptr && transport != Transport::infiniband) {
    key->fail("partitions are InfiniBand's; add transport: infiniband");
  }
  const auto index = static_cast<std::size_t>(transport);
  HostProfile profile;
  read_reliability(setting, profile.reliability);
  Setting congestion{
      Setting::Kind::map, {}, {}, {Setting::argument("hosts", std::array{"dcqcn", "nscc", "none"}.at(index))}, {}};
  congestion.children[0].key = "name";
  if (const Setting* given = setting.find("congestion")) {
    congestion.origin = given->origin;
    congestion.merge(*given);
  }
  const CongestionPlace place = transport == Transport::uet ? CongestionPlace::uet_host : CongestionPlace::roce_host;
  profile.congestion = read_congestion_for(place, congestion, speed);
  if (const Setting* pfc = setting.find("pfc")) profile.obeys_pause = pfc->boolean();
  std::array{read_roce_host, read_uet_host, read_infiniband_host}.at(index)(setting, profile);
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
      topology.set_label(host, read_label(*name), name->origin);
  }
}

}  // namespace weft::lab
