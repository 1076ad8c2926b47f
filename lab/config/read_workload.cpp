#include "lab/config/read_workload.hpp"

#include <algorithm>

#include "lab/config/entries.hpp"
#include "lab/config/read_hosts.hpp"
#include "lab/config/read_tenants.hpp"
#include "net/random.hpp"

namespace weft::lab {
namespace {

constexpr std::int64_t most_flows = 16'000'000;  // a queue pair's number has 24 bits
constexpr Bytes largest_flow = megabytes(1'000'000);
constexpr Bytes largest_message{std::int64_t{1} << 30};
/// Short enough that a flow stops soon after it is told to.
constexpr Bytes stoppable_message{65'536};

enum class Pattern : std::uint8_t { flow, incast, permutation, all_to_all };

Pattern read_pattern(const Setting& entry) {
  if (entry.find("file") != nullptr) entry.allow_keys({"pattern"}, {"file"});
  const std::array<std::string, 4> names{"flow", "incast", "permutation", "all-to-all"};
  const auto pattern =
      static_cast<Pattern>(required(entry, "pattern", "incast").choice_among(names, {"all-reduce", "poisson"}));
  std::vector<std::string> keys{"pattern", "size", "start", "stop", "rate", "flows", "op", "message"};
  if (pattern == Pattern::flow || pattern == Pattern::incast) {
    keys.insert(keys.end(), {"from", "to"});
  } else {
    keys.emplace_back("hosts");
  }
  entry.allow_keys_among(keys, {"senders", "load"});
  return pattern;
}

/// What all the flows of one entry have in common.
Flow read_common(const Setting& entry, const Lab& lab) {
  Flow flow;
  if (const Setting* start = entry.find("start")) flow.start = read_time(*start);
  if (const Setting* stop = entry.find("stop")) {
    flow.stop = read_time(*stop);
    if (flow.stop <= flow.start) stop->fail("the flow would stop before it starts; make stop later than start");
  }
  const Setting& size = required(entry, "size", "2MB");
  if (!says(size, "unlimited")) {
    flow.size = size.parse_within(parse_bytes, Bytes{}, largest_flow);
  } else if (flow.stop == never && lab.end == never) {
    size.fail("this flow would never end; give it a stop, or give the lab a duration");
  }
  flow.message = flow.stop == never ? largest_message : stoppable_message;
  if (const Setting* message = entry.find("message"))
    flow.message = message->parse_within(parse_bytes, {1}, largest_message);
  if (const Setting* rate = entry.find("rate")) flow.rate = rate->parse_within(parse_rate, mbps(1), gbps(10'000));
  if (const Setting* operation = entry.find("op")) {
    constexpr std::array operations{roce::Operation::write, roce::Operation::send, roce::Operation::read};
    flow.operation = operations.at(operation->choice({"write", "send", "read"}));
  }
  return flow;
}

/// Hosts of one server talk inside it, not over the fabric.
bool share_a_server(const Topology& topology, NodeId one, NodeId other) {
  const auto& seat = topology.nodes()[one].seat;
  const auto& other_seat = topology.nodes()[other].seat;
  return one == other || (seat && other_seat && seat->server == other_seat->server);
}

/// Sattolo's shuffle, which leaves nothing in its place.
std::vector<NodeId> deranged(std::vector<NodeId> hosts, Random& random) {
  for (std::size_t left = hosts.size(); left > 1; --left)
    std::swap(hosts[left - 1], hosts[pick(random.next(), left - 1)]);
  return hosts;
}

class WorkloadReader {
 public:
  WorkloadReader(const Lab& lab, MemoryBudget& budget)
      : lab_{lab}, budget_{budget}, random_{hash_text("workload", lab.seed)} {}

  void read(const Setting& entry) {
    const Pattern pattern = read_pattern(entry);
    entry_ = &entry;
    common_ = read_common(entry, lab_);
    const Setting* flows = entry.find("flows");
    copies_ = flows != nullptr ? flows->integer(1, most_flows) : 1;
    switch (pattern) {
      case Pattern::flow: return add_flows();
      case Pattern::incast: return add_incast();
      case Pattern::permutation: return add_permutation();
      case Pattern::all_to_all: return add_all_to_all();
    }
  }

  std::vector<Flow> take() { return std::move(flows_); }

 private:
  std::vector<NodeId> hosts_of(const Setting* setting) const {
    for (const Tenant& tenant : lab_.tenants) {
      if (setting != nullptr && setting->kind == Setting::Kind::scalar &&
          lower_case(setting->text()) == lower_case(tenant.name)) {
        return tenant.hosts;
      }
    }
    return read_host_set(setting != nullptr ? *setting : Setting::argument(entry_->origin.place, "all"), lab_.topology);
  }

  std::vector<NodeId> read_group() const {
    std::vector<NodeId> hosts = hosts_of(entry_->find("hosts"));
    if (hosts.size() < 2) entry_->fail("this pattern needs at least two hosts");
    return hosts;
  }

  void expect_pairs(std::size_t pairs) {
    const std::int64_t count = static_cast<std::int64_t>(pairs) * copies_;
    budget_.add_flows(count, lab_.transport, entry_->origin);
    if (count + std::ssize(flows_) > most_flows) entry_->fail("a lab has at most 16000000 flows; use fewer");
  }

  void check_uet_flows(NodeId from, NodeId to) {
    constexpr std::int64_t most_connections = 0xffff;
    connections_.resize(lab_.topology.host_count());
    for (const NodeId host : {from, to}) {
      connections_[host] += copies_;
      if (connections_[host] <= most_connections) continue;
      entry_->fail(lab_.topology.node_name(host) +
                   " would have more than the 65535 connections that UET can number; use fewer flows");
    }
    if (common_.operation != roce::Operation::read) return;
    if (common_.rate)
      entry_->find("rate")->fail("a UET target does not pace the data of a read; remove this, or write");
    if (lab_.hosts[from]->reliability.mtu != lab_.hosts[to]->reliability.mtu) {
      entry_->fail("the two ends of a UET read need the same rdma_mtu");
    }
  }

  void add(NodeId from, NodeId to) {
    if (from == to) entry_->fail(lab_.topology.node_name(from) + " would send to itself; take it out of from or to");
    check_same_tenant(lab_, from, to, *entry_);
    if (lab_.transport == Transport::uet) check_uet_flows(from, to);
    common_.from = from;
    common_.to = to;
    flows_.insert(flows_.end(), static_cast<std::size_t>(copies_), common_);
  }

  void add_flows() {
    const Setting& from = required(*entry_, "from", "h0");
    const Setting& to = required(*entry_, "to", "h1");
    std::vector<NodeId> senders = hosts_of(&from);
    std::vector<NodeId> receivers = hosts_of(&to);
    if (senders.size() == 1 && receivers.size() > 1 && says(to, "all")) std::erase(receivers, senders[0]);
    if (receivers.size() == 1 && senders.size() > 1 && says(from, "all")) std::erase(senders, receivers[0]);
    if (senders.size() != receivers.size() && senders.size() != 1 && receivers.size() != 1) {
      entry_->fail("from has " + std::to_string(senders.size()) + " hosts and to has " +
                   std::to_string(receivers.size()) +
                   "; they pair up in order, so give both the same number, or one a single host");
    }
    const std::size_t pairs = std::max(senders.size(), receivers.size());
    expect_pairs(pairs);
    for (std::size_t pair = 0; pair < pairs; ++pair)
      add(senders[pair % senders.size()], receivers[pair % receivers.size()]);
  }

  void add_incast() {
    const Setting& to = required(*entry_, "to", "h0");
    const std::vector<NodeId> receivers = hosts_of(&to);
    if (receivers.size() != 1) to.fail("an incast has one receiver; add an entry for each");
    const Setting* from = entry_->find("from");
    std::vector<NodeId> senders = hosts_of(from);
    if (from == nullptr || says(*from, "all")) std::erase(senders, receivers[0]);
    if (senders.empty()) entry_->fail("this pattern needs at least two hosts");
    expect_pairs(senders.size());
    for (const NodeId sender : senders) add(sender, receivers[0]);
  }

  void add_permutation() {
    const std::vector<NodeId> senders = read_group();
    expect_pairs(senders.size());
    const std::vector<NodeId> receivers = deranged(senders, random_);
    for (std::size_t pair = 0; pair < senders.size(); ++pair) add(senders[pair], receivers[pair]);
  }

  /// Each host starts with its next neighbour, so that they do not all begin with the same receiver.
  void add_all_to_all() {
    const std::vector<NodeId> hosts = read_group();
    expect_pairs(hosts.size() * (hosts.size() - 1));
    const std::size_t before = flows_.size();
    for (std::size_t sender = 0; sender < hosts.size(); ++sender) {
      for (std::size_t step = 1; step < hosts.size(); ++step) {
        const NodeId receiver = hosts[(sender + step) % hosts.size()];
        if (!share_a_server(lab_.topology, hosts[sender], receiver)) add(hosts[sender], receiver);
      }
    }
    if (flows_.size() == before) entry_->fail("these hosts are all in one server, so nothing would cross the fabric");
  }

  const Lab& lab_;
  MemoryBudget& budget_;
  Random random_;
  const Setting* entry_ = nullptr;
  Flow common_;
  std::int64_t copies_ = 1;
  std::vector<Flow> flows_;
  std::vector<std::int64_t> connections_;  // of each UET host
};

}  // namespace

std::vector<Flow> read_workload(const Setting& workload, const Lab& lab, MemoryBudget& budget) {
  WorkloadReader reader{lab, budget};
  for (const Setting& entry : one_or_many(workload)) reader.read(entry);
  return reader.take();
}

}  // namespace weft::lab
