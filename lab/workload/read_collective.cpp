#include "lab/workload/read_collective.hpp"

#include <set>

#include "lab/config/entries.hpp"

namespace weft::lab {
namespace {

using Kind = Collective::Kind;
using Algorithm = Collective::Algorithm;
using Groups = std::vector<std::vector<NodeId>>;

/// The default slice is NCCL's step: an eighth of its buffer of 4 MiB.
constexpr Bytes default_slice{std::int64_t{512} * 1024};

Groups split_evenly(const Setting& entry, const Setting& given, const std::vector<NodeId>& hosts) {
  const auto count = static_cast<std::size_t>(given.integer(1, WorkloadDraft::max_flows));
  if (hosts.size() % count != 0 || hosts.size() == count) {
    given.fail(std::to_string(hosts.size()) + " hosts do not make " + std::to_string(count) +
               " groups of one size, with at least two in each");
  }
  const Setting* layout = entry.find("layout");
  const bool strided = layout != nullptr && layout->choice({"block", "strided"}) == 1;
  Groups groups(count);
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    groups[strided ? index % count : index / (hosts.size() / count)].push_back(hosts[index]);
  }
  return groups;
}

Groups read_groups(const Setting& entry, const std::vector<NodeId>& hosts, const WorkloadDraft& draft) {
  const Setting* given = entry.find("groups");
  if (given != nullptr && given->kind == Setting::Kind::scalar) return split_evenly(entry, *given, hosts);
  if (const Setting* layout = entry.find("layout"))
    layout->fail("this is for a number of groups; add one, like groups: 4");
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

Algorithm read_algorithm(const Setting& entry, Kind kind) {
  if (kind == Kind::all_to_all) return Algorithm::direct;
  const std::size_t choices = kind == Kind::all_reduce ? 4 : kind == Kind::broadcast ? 2 : 1;
  const Setting* given = entry.find("algorithm");
  if (given == nullptr) return Algorithm::ring;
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

}  // namespace

Collective read_collective(const Setting& entry, Kind kind, const std::vector<NodeId>& hosts,
                           std::vector<std::string> more_keys, const WorkloadDraft& draft) {
  std::vector<std::string>& keys = more_keys;
  keys.insert(keys.end(), {"pattern", "size", "hosts", "groups", "layout", "queue_pairs"});
  if (kind != Kind::all_to_all) keys.insert(keys.end(), {"algorithm", "slice"});
  if (kind == Kind::all_reduce || kind == Kind::reduce_scatter) keys.insert(keys.end(), {"op", "type"});
  if (kind == Kind::broadcast) keys.emplace_back("root");
  entry.allow_keys_among(keys);

  Collective collective{.kind = kind, .algorithm = read_algorithm(entry, kind), .slice = default_slice};
  collective.groups = read_groups(entry, entry.find("hosts") != nullptr ? draft.group_of(entry) : hosts, draft);
  const Setting& size = required(entry, "size", "64MB");
  collective.size = size.parse_within(parse_bytes, Bytes{1}, WorkloadDraft::largest_flow);
  if (kind == Kind::all_to_all) {
    collective.size = static_cast<std::int64_t>(collective.ranks()) * collective.size;
  } else if (collective.size.count % static_cast<std::int64_t>(reduction::element_size) != 0) {
    size.fail("a vector is made of 4-byte numbers; use a multiple of 4");
  }
  if (const Setting* op = entry.find("op")) {
    collective.arithmetic.op = static_cast<reduction::Operator>(op->choice({"sum", "min", "max"}));
  }
  if (const Setting* type = entry.find("type")) {
    collective.arithmetic.element = static_cast<reduction::Element>(type->choice({"float32", "int32"}));
  }
  if (const Setting* root = entry.find("root")) collective.root = read_root(*root, collective.groups, draft);
  if (const Setting* slice = entry.find("slice")) {
    collective.slice = slice->parse_within(parse_bytes, Bytes{256}, WorkloadDraft::largest_flow);
  }
  if (const Setting* pairs = entry.find("queue_pairs")) {
    const auto count = static_cast<std::uint32_t>(pairs->integer(1, 128));
    // A host has one branch of an in-network tree. The key is accepted there and ignored, so that one file can be
    // varied over the algorithms.
    if (collective.algorithm != Algorithm::in_network) collective.queue_pairs = count;
  }
  return collective;
}

}  // namespace weft::lab
