#include "lab/config/read_tenants.hpp"

#include <algorithm>
#include <set>

#include "config/sections/overlay.hpp"
#include "config/switch_types.hpp"
#include "lab/config/entries.hpp"
#include "lab/config/read_hosts.hpp"

namespace weft::lab {
namespace {

constexpr std::uint32_t first_vni = 10'000;

struct TenantEntry {
  keys::Deferred hosts;
  keys::Given<Vni> vni;
  std::optional<std::uint16_t> pkey;
  keys::Deferred limited;
};

const Setting* overlay_transport_in(const Setting* settings) {
  const Setting* overlay = settings != nullptr ? settings->find("overlay") : nullptr;
  return overlay != nullptr ? overlay->find("transport") : nullptr;
}

bool asks_for_edge_transport(const Setting& document, const Lab& lab, const std::string& node) {
  const Setting* nodes = document.find("nodes");
  const Setting* transport = overlay_transport_in(nodes != nullptr ? nodes->find(node) : nullptr);
  if (transport == nullptr) transport = overlay_transport_in(document.find("switches"));
  const bool asks = transport != nullptr && overlay_transport_type().read(*transport);
  if (asks && lab.transport == Transport::infiniband) transport->fail("InfiniBand has no overlay; use transport: roce");
  return asks;
}

void add_tenant(Lab& lab, std::string name, const Setting& hosts, const keys::Given<Vni>& vni) {
  const auto id = static_cast<TenantId>(lab.tenants.size());
  const auto vlan = static_cast<VlanId>(id + 1);
  Tenant tenant{std::move(name), vlan, vni.value_or(Vni{first_vni + vlan}), read_host_set(hosts, lab.topology)};
  if (const auto other = std::ranges::find(lab.tenants, tenant.vni, &Tenant::vni); other != lab.tenants.end()) {
    (vni ? *vni.setting : hosts)
        .fail("tenant " + other->name + " has VNI " + std::to_string(tenant.vni.value) + " already; give each its own");
  }
  for (const NodeId host : tenant.hosts) {
    if (lab.tenant_of[host]) {
      hosts.fail(lab.topology.node_name(host) + " is in tenant " + lab.tenants[*lab.tenant_of[host]].name +
                 " already; a host has one tenant");
    }
    lab.tenant_of[host] = id;
  }
  lab.tenants.push_back(std::move(tenant));
}

void make_partitions(const Setting* tenants, Lab& lab) {
  lab.partition_of.assign(lab.topology.host_count(), roce::default_partition);
  std::set<unsigned> taken{roce::default_partition};
  for (unsigned id = 0; id < static_cast<unsigned>(lab.tenants.size()); ++id) {
    const Setting& entry = tenants->entries()[id];
    const auto given = tenant_keys().read_as<TenantEntry>(entry);
    const unsigned key = given.pkey.value_or(id + 1U) | roce::full_member;
    if (!taken.insert(key).second)
      entry.fail("another partition, or the default one, has this pkey; give each its own");
    for (const NodeId host : lab.tenants[id].hosts) lab.partition_of[host] = static_cast<std::uint16_t>(key);
    const Setting* limited = given.limited.setting;
    for (const NodeId host : limited != nullptr ? read_host_set(*limited, lab.topology) : std::vector<NodeId>{}) {
      if (lab.tenant_of[host] != id) limited->fail(lab.topology.node_name(host) + " is not among this tenant's hosts");
      lab.partition_of[host] = static_cast<std::uint16_t>(key & ~roce::full_member);
    }
  }
  std::ranges::fill(lab.tenant_of, std::nullopt);
}

}  // namespace

const keys::Table& tenant_keys() {
  using namespace keys;
  static const Table table{
      "A tenant",
      {
          key("hosts", &TenantEntry::hosts, host_set_shape(), "The tenant's hosts. A host has one tenant")
              .required_like("h0-h7"),
          key("vni", &TenantEntry::vni, vni_type(), "The VNI that carries the tenant's VLAN")
              .by_default(std::to_string(first_vni + 1) + " for the first tenant, and so on"),
          key("pkey", &TenantEntry::pkey, partition_key_type(), "Under InfiniBand, the key of the tenant's partition")
              .by_default("1 for the first tenant, and so on"),
          key("limited", &TenantEntry::limited, host_set_shape(),
              "Under InfiniBand, the hosts that are limited members, and so cannot reach each other"),
      }};
  return table;
}

void read_tenants(const Setting& document, Lab& lab) {
  const Topology& topology = lab.topology;
  lab.tenant_of.resize(topology.host_count());
  std::vector<bool> asks(topology.node_count());
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    asks[node] = asks_for_edge_transport(document, lab, topology.node_name(node));
  }
  const Setting* tenants = document.find("tenants");
  for (const Setting& entry : tenants != nullptr ? tenants->entries() : std::span<const Setting>{}) {
    const auto given = tenant_keys().read_as<TenantEntry>(entry);
    if (given.limited && lab.transport != Transport::infiniband) {
      given.limited->fail("only a partition has limited members; add transport: infiniband");
    }
    const std::string name = keys::plain_name().read(entry.key_as_value());
    if (topology.find_node(name) || is_host_name(lower_case(name)) || lower_case(name) == "all") {
      entry.fail(quote(name) + " already names hosts; give the tenant another name");
    }
    add_tenant(lab, name, *given.hosts, given.vni);
  }
  if (lab.transport == Transport::infiniband) return make_partitions(tenants, lab);
  if (lab.tenants.empty() && std::find(asks.begin(), asks.end(), true) != asks.end()) {
    add_tenant(lab, "all", Setting::argument(document.origin.place, "all"), {});
  }

  for (const NicId nic : topology.nics()) {
    if (lab.tenant_of[nic.host]) lab.vteps.emplace(topology.leaf_of(nic), asks[topology.leaf_of(nic)]);
  }
  if (lab.vteps.size() > max_vteps) document.fail("the tenants are on more than 4096 switches; use fewer");
  for (const auto& [leaf, speaks] : lab.vteps) lab.addressing.add_loopback(leaf);
}

}  // namespace weft::lab
