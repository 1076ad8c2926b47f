#include <algorithm>

#include "lab/config/entries.hpp"
#include "lab/workload/patterns.hpp"
#include "lab/workload/workload_keys.hpp"

namespace weft::lab {
namespace {

/// A flow with a stop time has messages this short, so that it ends soon after that time.
constexpr Bytes stoppable_message{65'536};

/// Adds one entry's flows, which differ only in their ends.
class Pairs {
 public:
  /// `names` are the keys that the entry's pattern allows.
  Pairs(const Setting& entry, std::span<const std::string> names, WorkloadDraft& draft) : entry_{entry}, draft_{draft} {
    entry.allow_keys_among(names);
    FlowsEntry given;
    flows_keys().read_known(entry, common_, given);
    check_start_and_stop(entry, common_.start, common_.stop);
    if (!says(*given.size, "unlimited")) {
      common_.size = flow_size_type().read(*given.size);
    } else if (common_.stop == never && draft.lab.end == never) {
      given.size->fail("this flow would never end; give it a stop, or give the lab a duration");
    }
    common_.message =
        given.message.value_or(common_.stop == never ? WorkloadDraft::largest_message : stoppable_message);
    copies_ = given.flows;
  }

  void expect(std::size_t pairs) { draft_.expect_flows(static_cast<std::int64_t>(pairs) * copies_, entry_.origin); }

  void add(NodeId from, NodeId to) {
    for (std::uint32_t copy = 0; copy < copies_; ++copy)
      draft_.add(draft_.between(from, to, common_, copy), entry_.origin);
    if (draft_.lab.transport != Transport::uet || common_.operation != roce::Operation::read) return;
    if (common_.rate) entry_.find("rate")->fail("a UET target does not pace the data of a read; remove this, or write");
    const Flow& flow = draft_.lab.flows.back();
    if (draft_.lab.profiles[flow.from]->reliability.mtu != draft_.lab.profiles[flow.to]->reliability.mtu) {
      entry_.fail("the two ends of a UET read need the same rdma_mtu");
    }
  }

  /// The bytes that go between each pair, unless a stop may cut them short.
  std::optional<Bytes> size() const {
    return common_.size && common_.stop == never ? std::optional{copies_ * *common_.size} : std::nullopt;
  }

 private:
  const Setting& entry_;
  WorkloadDraft& draft_;
  Flow common_;
  std::int64_t copies_ = 1;
};

/// Sattolo's shuffle, which leaves nothing in its place.
std::vector<NodeId> deranged(std::vector<NodeId> hosts, Random& random) {
  for (std::size_t left = hosts.size(); left > 1; --left)
    std::swap(hosts[left - 1], hosts[pick(random.next(), left - 1)]);
  return hosts;
}

}  // namespace

void read_flows(const Setting& entry, WorkloadDraft& draft) {
  Pairs pairs{entry, flows_keys().names_except({"hosts"}), draft};
  const Setting& from = required(entry, "from", "h0");
  const Setting& to = required(entry, "to", "h1");
  std::vector<NodeId> senders = draft.hosts_of(&from);
  std::vector<NodeId> receivers = draft.hosts_of(&to);
  if (senders.size() == 1 && receivers.size() > 1 && says(to, "all")) std::erase(receivers, senders[0]);
  if (receivers.size() == 1 && senders.size() > 1 && says(from, "all")) std::erase(senders, receivers[0]);
  if (senders.size() != receivers.size() && senders.size() != 1 && receivers.size() != 1) {
    entry.fail("from has " + std::to_string(senders.size()) + " hosts and to has " + std::to_string(receivers.size()) +
               "; they pair up in order, so give both the same number, or one a single host");
  }
  const std::size_t count = std::max(senders.size(), receivers.size());
  pairs.expect(count);
  for (std::size_t pair = 0; pair < count; ++pair)
    pairs.add(senders[pair % senders.size()], receivers[pair % receivers.size()]);
}

void read_incast(const Setting& entry, WorkloadDraft& draft) {
  if (has_any(entry, {"senders", "load", "every"})) return read_recurring_incast(entry, draft);
  // The keys that would make the incast recur are known here too, so that a misspelt one gets its suggestion.
  std::vector<std::string> names = flows_keys().names_except({"hosts"});
  names.insert(names.end(), {"senders", "load", "every"});
  Pairs pairs{entry, names, draft};
  const Setting& to = required(entry, "to", "h0");
  const std::vector<NodeId> receivers = draft.hosts_of(&to);
  if (receivers.size() != 1) to.fail("an incast has one receiver; add an entry for each");
  const Setting* from = entry.find("from");
  std::vector<NodeId> senders = draft.hosts_of(from);
  if (from == nullptr || says(*from, "all")) std::erase(senders, receivers[0]);
  if (senders.empty()) entry.fail("this pattern needs at least two hosts");
  pairs.expect(senders.size());
  for (const NodeId sender : senders) pairs.add(sender, receivers[0]);
}

void read_permutation(const Setting& entry, WorkloadDraft& draft) {
  Pairs pairs{entry, flows_keys().names_except({"from", "to"}), draft};
  const std::vector<NodeId> senders = draft.group_of(entry);
  pairs.expect(senders.size());
  const std::vector<NodeId> receivers = deranged(senders, draft.random);
  for (std::size_t pair = 0; pair < senders.size(); ++pair) pairs.add(senders[pair], receivers[pair]);
}

/// Each host starts with its next neighbour, so that they do not all begin with the same receiver.
void read_all_to_all(const Setting& entry, WorkloadDraft& draft) {
  if (has_any(entry, {"groups", "layout", "queue_pairs", "steps", "compute", "jitter", "straggler", "checkpoint"})) {
    return read_training(entry, draft);
  }
  std::vector<std::string> names = flows_keys().names_except({"from", "to"});
  names.insert(names.end(), {"groups", "queue_pairs", "steps"});
  Pairs pairs{entry, names, draft};
  const std::vector<NodeId> hosts = draft.group_of(entry);
  pairs.expect(hosts.size() * (hosts.size() - 1));
  for (std::size_t sender = 0; sender < hosts.size(); ++sender) {
    for (std::size_t step = 1; step < hosts.size(); ++step) {
      const NodeId receiver = hosts[(sender + step) % hosts.size()];
      if (!draft.lab.topology.share_a_server(hosts[sender], receiver)) pairs.add(hosts[sender], receiver);
    }
  }
  Job& job = draft.lab.jobs.back();
  if (job.end_flow == job.first_flow)
    entry.fail("these hosts are all in one server, so nothing would cross the fabric");
  if (const std::optional<Bytes> size = pairs.size()) {
    job.collectives.push_back(
        {Collective::Kind::all_to_all, Collective::Algorithm::direct, std::ssize(hosts) * *size, {hosts}});
  }
}

}  // namespace weft::lab
