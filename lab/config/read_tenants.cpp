#include "lab/config/read_tenants.hpp"

#include <algorithm>

#include "lab/config/entries.hpp"
#include "lab/config/read_hosts.hpp"

namespace weft::lab {
namespace {

constexpr std::uint32_t first_vni = 10'000;

const Setting* overlay_transport_in(const Setting* settings) {
  const Setting* overlay = settings != nullptr ? settings->find("overlay") : nullptr;
  return overlay != nullptr ? overlay->find("transport") : nullptr;
}

bool asks_for_edge_transport(const Setting& document, const std::string& node) {
  const Setting* nodes = document.find("nodes");
  const Setting* transport = overlay_transport_in(nodes != nullptr ? nodes->find(node) : nullptr);
  if (transport == nullptr) transport = overlay_transport_in(document.find("switches"));
  return transport != nullptr && transport->choice({"vxlan", "uet"}) == 1;
}

void add_tenant(Lab& lab, std::string name, const Setting& hosts, const Setting* vni) {
  const auto id = static_cast<TenantId>(lab.tenants.size());
  const auto vlan = static_cast<VlanId>(id + 1);
  Tenant tenant{std::move(name), vlan, Vni{first_vni + vlan}, read_host_set(hosts, lab.topology)};
  if (vni != nullptr) tenant.vni = Vni{static_cast<std::uint32_t>(vni->integer(1, Vni::highest))};
  if (const auto other = std::ranges::find(lab.tenants, tenant.vni, &Tenant::vni); other != lab.tenants.end()) {
    (vni != nullptr ? *vni : hosts)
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

}  // namespace

void read_tenants(const Setting& document, Lab& lab) {
  const Topology& topology = lab.topology;
  lab.tenant_of.resize(topology.host_count());
  std::vector<bool> asks(topology.node_count());
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    asks[node] = asks_for_edge_transport(document, topology.node_name(node));
  }
  const Setting* tenants = document.find("tenants");
  if (tenants != nullptr && tenants->entries().size() > highest_vlan) tenants->fail("a lab has at most 4094 tenants");
  for (const Setting& entry : tenants != nullptr ? tenants->entries() : std::span<const Setting>{}) {
    entry.allow_keys({"hosts", "vni"});
    const std::string name = read_name(entry.key_as_value());
    if (topology.find_node(name) || is_host_name(lower_case(name)) || lower_case(name) == "all") {
      entry.fail(quote(name) + " already names hosts; give the tenant another name");
    }
    add_tenant(lab, name, required(entry, "hosts", "h0-h7"), entry.find("vni"));
  }
  if (lab.tenants.empty() && std::find(asks.begin(), asks.end(), true) != asks.end()) {
    add_tenant(lab, "all", Setting::argument(document.origin.place, "all"), nullptr);
  }

  for (NodeId host = 0; host < topology.host_count(); ++host) {
    if (lab.tenant_of[host]) lab.vteps.emplace(topology.leaf_of(host), asks[topology.leaf_of(host)]);
  }
  if (lab.vteps.size() > most_vteps) document.fail("the tenants are on more than 4096 switches; use fewer");
  for (const auto& [leaf, speaks] : lab.vteps) lab.addressing.add_loopback(leaf);
}

void check_same_tenant(const Lab& lab, NodeId from, NodeId to, const Setting& entry) {
  if (lab.tenant_of[from] == lab.tenant_of[to]) return;
  const auto place = [&](NodeId host) {
    const std::optional<TenantId> tenant = lab.tenant_of[host];
    return lab.topology.node_name(host) + (tenant ? " (tenant " + lab.tenants[*tenant].name + ")" : " (no tenant)");
  };
  entry.fail(place(from) + " cannot reach " + place(to) + "; name the hosts of one tenant, as in hosts: " +
             lab.tenants[lab.tenant_of[from].value_or(lab.tenant_of[to].value_or(0))].name);
}

}  // namespace weft::lab
