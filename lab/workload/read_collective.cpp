#include "lab/workload/read_collective.hpp"

#include <set>

#include "lab/config/entries.hpp"
#include "lab/workload/workload_keys.hpp"

namespace weft::lab {
namespace {

using Kind = Collective::Kind;
using Algorithm = Collective::Algorithm;
using Groups = std::vector<std::vector<NodeId>>;

Groups split_evenly(const Setting& given, bool strided, const std::vector<NodeId>& hosts) {
  const auto count = static_cast<std::size_t>(given.integer(1, WorkloadDraft::max_flows));
  if (hosts.size() % count != 0 || hosts.size() == count) {
    given.fail(std::to_string(hosts.size()) + " hosts do not make " + std::to_string(count) +
               " groups of one size, with at least two in each");
  }
  Groups groups(count);
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    groups[strided ? index % count : index / (hosts.size() / count)].push_back(hosts[index]);
  }
  return groups;
}

Groups read_groups(const CollectiveEntry& entry, const std::vector<NodeId>& hosts, const WorkloadDraft& draft) {
  const Setting* given = entry.groups.setting;
  if (given != nullptr && given->kind == Setting::Kind::scalar)
    return split_evenly(*given, entry.strided.value_or(false), hosts);
  if (entry.strided) entry.strided.fail("this is for a number of groups; add one, like groups: 4");
  if (given == nullptr) return {hosts};
  Groups groups;
  std::set<NodeId> left{hosts.begin(), hosts.end()};
  for (const Setting& item : given->items()) {
    const std::vector<NodeId>& group = groups.emplace_back(draft.hosts_of(&item));
    if (group.size() < 2) item.fail("a group needs at least two hosts; write groups like [h0-h3, h4-h7]");
    if (group.size() != groups.front().size())
      item.fail("the groups differ in size; give this one an entry of its own");
    for (const NodeId host : group) {
      if (left.erase(host) == 0)
        item.fail(draft.lab.topology.node_name(host) + " is in another group, or is not among hosts");
    }
  }
  if (groups.empty()) given->fail("this names no group; write it like 4 or [h0-h3, h4-h7]");
  return groups;
}

Algorithm read_algorithm(const keys::Deferred& given, Kind kind) {
  if (kind == Kind::all_to_all) return Algorithm::direct;
  const std::size_t choices = kind == Kind::all_reduce ? 4 : kind == Kind::broadcast ? 2 : 1;
  if (!given) return Algorithm::ring;
  return static_cast<Algorithm>(given->choice_among(std::span{Collective::algorithm_names}.first(choices)));
}

std::size_t read_root(const Setting& root, const Groups& groups, const WorkloadDraft& draft) {
  if (parse_unsigned(trimmed(root.text()))) return static_cast<std::size_t>(root.integer(0, std::ssize(groups[0]) - 1));
  if (groups.size() > 1) root.fail("each group has a root of its own; give its rank, like root: 0");
  const auto found =
      std::ranges::find(groups[0], root.parse([&](const auto& name) { return draft.lab.topology.node_named(name); }));
  if (found == groups[0].end()) root.fail(quote(root.scalar) + " is not among the hosts; name one that is");
  return static_cast<std::size_t>(found - groups[0].begin());
}

/// The names of the keys that this kind of collective has.
std::vector<std::string> key_names_of(Kind kind) {
  switch (kind) {
    case Kind::all_to_all: return collective_keys().names_except({"algorithm", "slice", "op", "type", "root"});
    case Kind::all_gather: return collective_keys().names_except({"op", "type", "root"});
    case Kind::broadcast: return collective_keys().names_except({"op", "type"});
    case Kind::all_reduce:
    case Kind::reduce_scatter: break;
  }
  return collective_keys().names_except({"root"});
}

}  // namespace

Collective read_collective(const Setting& entry, Kind kind, const std::vector<NodeId>& hosts,
                           std::vector<std::string> more_keys, const WorkloadDraft& draft) {
  std::ranges::move(key_names_of(kind), std::back_inserter(more_keys));
  entry.allow_keys_among(more_keys);
  Collective collective{.kind = kind};
  CollectiveEntry given;
  collective_keys().read_known(entry, collective, collective.arithmetic, given);

  collective.algorithm = read_algorithm(given.algorithm, kind);
  collective.slice = given.slice;
  collective.groups = read_groups(given, entry.find("hosts") != nullptr ? draft.group_of(entry) : hosts, draft);
  if (kind == Kind::all_to_all) {
    collective.size = static_cast<std::int64_t>(collective.ranks()) * collective.size;
  } else if (collective.size.count % static_cast<std::int64_t>(reduction::element_size) != 0) {
    entry.find("size")->fail("a vector is made of 4-byte numbers; use a multiple of 4");
  }
  if (given.root) collective.root = read_root(*given.root, collective.groups, draft);
  // A host has one branch of an in-network tree. The key is accepted there and ignored, so that one file can be
  // varied over the algorithms.
  if (collective.algorithm != Algorithm::in_network) collective.queue_pairs = given.queue_pairs;
  return collective;
}

}  // namespace weft::lab
