#include "lab/workload/draft.hpp"

#include "lab/config/read_hosts.hpp"
#include "lab/model/nic_choice.hpp"

namespace weft::lab {

std::vector<NodeId> WorkloadDraft::hosts_of(const Setting* given) const {
  if (given == nullptr) return read_host_set(Setting::argument({}, "all"), lab.topology);
  for (const Tenant& tenant : lab.tenants) {
    if (given->kind == Setting::Kind::scalar && lower_case(given->text()) == lower_case(tenant.name))
      return tenant.hosts;
  }
  return read_host_set(*given, lab.topology);
}

std::vector<NodeId> WorkloadDraft::group_of(const Setting& entry) const {
  std::vector<NodeId> hosts = hosts_of(entry.find("hosts"));
  if (hosts.size() < 2) entry.fail("this pattern needs at least two hosts");
  return hosts;
}

NodeId WorkloadDraft::host_numbered(std::uint64_t number, const Origin& origin) const {
  return Setting::argument(origin.place, "h" + std::to_string(number)).parse([&](std::string_view name) {
    return lab.topology.node_named(name);
  });
}

Flow WorkloadDraft::between(NodeId from, NodeId to, Flow flow, std::uint32_t connection) const {
  flow.from = nic_for_connection(lab.topology, from, connection);
  flow.to = nic_for_connection(lab.topology, to, connection);
  return flow;
}

void WorkloadDraft::begin_job(std::string name, std::string pattern) {
  const auto next = static_cast<FlowId>(lab.flows.size());
  job_random = Random{mix(hash_text("job", lab.seed), lab.jobs.size())};
  lab.jobs.push_back({std::move(name), std::move(pattern), next, next});
}

void WorkloadDraft::expect_flows(std::int64_t count, const Origin& origin) {
  budget.add_flows(count, lab.transport, origin);
  if (count + std::ssize(lab.flows) > max_flows) origin.fail("a lab has at most 16000000 flows; use fewer");
}

FlowId WorkloadDraft::add(const Flow& flow, const Origin& origin) {
  if (!flow.tree) {
    check_reach(flow, origin);
    if (lab.transport == Transport::uet) {
      for (const NicId nic : {flow.from, flow.to}) count_uet_connection(nic, origin);
    }
  }
  lab.flows.push_back(flow);
  return lab.jobs.back().end_flow++;
}

void WorkloadDraft::warn(const Origin& origin, const std::string& text) {
  if (std::ranges::count(warned_, text) > 0) return;
  warned_.push_back(text);
  lab.warnings.push_back(origin.describe(text));
}

void WorkloadDraft::check_reach(const Flow& flow, const Origin& origin) {
  const Topology& topology = lab.topology;
  const NodeId from = flow.from.host;
  const NodeId to = flow.to.host;
  if (from == to) origin.fail(topology.node_name(from) + " would send to itself; take it out of from or to");
  // A flow between partitions is allowed to run, since that is the way to see a port refuse it.
  if (!lab.partition_of.empty() && !roce::partitions_match(lab.partition_of[from], lab.partition_of[to])) {
    warn(origin, "a flow's ends are in different partitions, or are both limited members, so a port will drop it");
  }
  if (lab.tenant_of[from] == lab.tenant_of[to]) return;
  const auto place = [&](NodeId host) {
    const std::optional<TenantId> tenant = lab.tenant_of[host];
    return topology.node_name(host) + (tenant ? " (tenant " + lab.tenants[*tenant].name + ")" : " (no tenant)");
  };
  origin.fail(place(from) + " cannot reach " + place(to) + "; name the hosts of one tenant, as in hosts: " +
              lab.tenants[lab.tenant_of[from].value_or(lab.tenant_of[to].value_or(0))].name);
}

void WorkloadDraft::count_uet_connection(NicId nic, const Origin& origin) {
  constexpr std::int64_t max_connections = 0xffff;
  if (++connections_[nic] <= max_connections) return;
  origin.fail(lab.topology.node_name(nic.host) +
              " would have more than the 65535 connections that UET can number; use fewer flows");
}

}  // namespace weft::lab
