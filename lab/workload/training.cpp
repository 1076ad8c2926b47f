// A loop of computing and collectives. No host waits for another but through the messages.

#include <cmath>

#include "lab/config/entries.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/workload/algorithms.hpp"
#include "lab/workload/patterns.hpp"
#include "lab/workload/read_collective.hpp"
#include "lab/workload/workload_keys.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

Duration scaled(Duration duration, double factor) {
  return Duration{std::llround(static_cast<double>(duration.count()) * factor)};
}

Collective::Kind read_kind(const Setting& pattern) {
  return static_cast<Collective::Kind>(pattern.choice_among(Collective::kind_names));
}

std::vector<Collective> read_collectives(const Setting& entry, const keys::Deferred& listed,
                                         const WorkloadDraft& draft) {
  const bool is_training = says(*entry.find("pattern"), "training");
  std::vector<std::string> names =
      is_training ? loop_keys().names_except({}) : loop_keys().names_except({"collectives"});
  const std::vector<NodeId> hosts = draft.group_of(entry);
  if (!is_training) return {read_collective(entry, read_kind(*entry.find("pattern")), hosts, names, draft)};
  if (!listed) return {read_collective(entry, Collective::Kind::all_reduce, hosts, names, draft)};
  names.insert(names.end(), {"pattern", "hosts"});
  entry.allow_keys_among(names);
  std::vector<Collective> collectives;
  HostTally tally;
  for (const Setting& item : keys::one_or_many(*listed)) {
    collectives.push_back(read_collective(item, read_kind(required(item, "pattern", "all-reduce")), hosts, {}, draft));
    tally.add(collectives.back().ranks() * collectives.back().groups.size(), item);
  }
  if (collectives.empty()) listed->fail("this names no collective; add one, like {pattern: all-reduce, size: 64MB}");
  return collectives;
}

class TrainingLoop {
 public:
  TrainingLoop(const Setting& entry, WorkloadDraft& draft)
      : entry_{entry},
        draft_{draft},
        lab_{draft.lab},
        schedule_{draft.lab.schedule},
        job_id_{static_cast<JobId>(lab_.jobs.size() - 1)} {
    loop_keys().read_known(entry, loop_);
    job().collectives = read_collectives(entry, loop_.collectives, draft);
    const Duration compute = loop_.compute.value_or(0ns);
    for (const Collective& collective : job().collectives) {
      for (const std::vector<NodeId>& group : collective.groups) {
        for (const NodeId host : group) hosts_[host].compute = compute;
      }
    }
    if (const keys::Deferred& stragglers = loop_.stragglers) {
      HostTally tally;
      for (const Setting& straggler : keys::one_or_many(*stragglers))
        tally.add(draft.hosts_of(straggler.find("host")).size(), straggler);
      for (const Setting& straggler : keys::one_or_many(*stragglers)) read_straggler(straggler);
    }
  }

  void schedule() {
    const std::int64_t steps = loop_.steps;
    for (const Collective& collective : job().collectives) {
      const auto rounds = static_cast<double>(steps * std::ssize(collective.groups));
      draft_.budget.add_transfers(rounds * max_transfers_in(collective), entry_.origin);
      draft_.budget.add_vectors(collective, steps > 1, entry_.origin);
    }
    for (std::int64_t step = 0; step < steps; ++step) add_step();
    if (job().first_flow == job().end_flow) {
      entry_.fail("these hosts are all in one server, so nothing would cross the fabric");
    }
    bound_end();
    if (loop_.checkpoint) add_checkpoints(*loop_.checkpoint);
  }

 private:
  struct HostState {
    Duration compute{};
    Duration computed{};  // the time computed in all steps
    GateId latest = no_id;
  };

  Job& job() { return lab_.jobs[job_id_]; }

  void read_straggler(const Setting& straggler) {
    const auto [hosts, factor, delay] = straggler_keys().read_as<StragglerEntry>(straggler);
    if (!factor && !delay) straggler.fail("add factor: 1.5, or delay: 500us");
    if (factor && !loop_.compute) factor.fail("this multiplies compute; add that, like compute: 1ms");
    for (const NodeId host : draft_.hosts_of(hosts.setting)) {
      if (!hosts_.contains(host)) hosts->fail(lab_.topology.node_name(host) + " is not among the job's hosts");
      Duration& compute = hosts_[host].compute;
      compute = scaled(compute, factor.value_or(1)) + delay.value_or(0ns);
      if (compute > 1h) straggler.fail("a step may compute for an hour at most");
    }
  }

  void add_step() {
    const double jitter = loop_.jitter.value;
    Job::Step step;
    for (auto& [host, state] : hosts_) {
      const Duration compute = scaled(state.compute, 1 + (jitter > 0 ? jitter * draft_.job_random.uniform() : 0));
      state.computed += compute;
      state.latest = state.latest == no_id ? schedule_.add_gate(host, loop_.start.time_since_epoch() + compute)
                                           : schedule_.add_gate_after(state.latest, compute);
      step.computed.push_back(state.latest);
    }
    for (std::uint32_t collective = 0; collective < job().collectives.size(); ++collective) {
      for (std::uint32_t group = 0; group < job().collectives[collective].groups.size(); ++group)
        add_round(collective, group);
    }
    for (const auto& [host, state] : hosts_) step.ended.push_back(state.latest);
    job().steps.push_back(std::move(step));
  }

  void add_round(std::uint32_t index, std::uint32_t group) {
    const Collective& collective = job().collectives[index];
    const std::vector<NodeId>& hosts = collective.groups[group];
    std::optional<reduction::TreeId> tree;
    if (collective.algorithm == Collective::Algorithm::in_network) {
      const auto [known, is_new] = trees_.try_emplace(hosts, static_cast<reduction::TreeId>(lab_.trees.size()));
      if (is_new) add_tree(hosts);
      tree = known->second;
    }
    const auto connection = [&](NodeId from, NodeId to, std::uint32_t queue_pair) {
      const auto [known, is_new] = connections_.try_emplace({from, to, tree.value_or(queue_pair)});
      if (is_new) known->second = add_flow(from, to, queue_pair, tree);
      return known->second;
    };
    std::vector<GateId> entries;
    entries.reserve(hosts.size());
    for (const NodeId host : hosts) entries.push_back(hosts_[host].latest);
    Round& round = lab_.rounds.emplace_back(Round{job_id_, index, group});
    schedule_round(collective, static_cast<RoundId>(lab_.rounds.size() - 1), round, entries, lab_.topology, connection,
                   schedule_);
    for (std::size_t rank = 0; rank < hosts.size(); ++rank) hosts_[hosts[rank]].latest = round.exits[rank];
  }

  void add_tree(const std::vector<NodeId>& hosts) {
    std::vector<NicId> members(hosts.size());
    std::ranges::transform(hosts, members.begin(),
                           [&](NodeId host) { return nic_for_connection(lab_.topology, host); });
    lab_.trees.push_back({.members = std::move(members), .start = loop_.start, .origin = entry_.origin});
  }

  FlowId add_flow(NodeId from, NodeId to, std::uint32_t queue_pair, std::optional<reduction::TreeId> tree) {
    draft_.expect_flows(1, entry_.origin);
    const Flow flow{.size = Bytes{}, .message = WorkloadDraft::largest_message, .start = loop_.start, .tree = tree};
    return draft_.add(draft_.between(from, to, flow, queue_pair), entry_.origin);
  }

  /// A host neither sends while it computes, nor faster than its links.
  void bound_end() {
    std::map<NodeId, Bytes> sent;
    for (const Transfer& transfer : std::span{schedule_.transfers}.subspan(first_transfer_)) {
      sent[lab_.flows[transfer.flow].from.host] += transfer.size;
    }
    for (const auto& [host, size] : sent) {
      const Rate speed = lab_.topology.total_speed_of(host);
      job().earliest_end = std::max(job().earliest_end, loop_.start + hosts_[host].computed + size / speed);
    }
  }

  /// The checkpoints are a job of their own, since the next step does not wait for them.
  void add_checkpoints(const Setting& checkpoint) {
    const auto [every, size, to] = checkpoint_keys().read_as<CheckpointEntry>(checkpoint);
    const auto interval = static_cast<std::size_t>(every ? every->integer(1, std::ssize(job().steps)) : 1);
    const std::vector<NodeId> stores = draft_.hosts_of(to.setting);
    draft_.begin_job(job().name + " checkpoint", "checkpoint");
    for (std::size_t step = interval - 1; step < job().steps.size(); step += interval) {
      std::size_t turn = 0;
      for (const GateId ended : job().steps[step].ended) {
        const NodeId host = schedule_.gates[ended].host;
        const std::size_t place = turn++;
        const NodeId store = stores[(place + (stores[place % stores.size()] == host ? 1 : 0)) % stores.size()];
        if (store != host) schedule_.add_transfer(ended, {add_flow(host, store, 0, {}), size});
      }
    }
  }

  const Setting& entry_;
  WorkloadDraft& draft_;
  Lab& lab_;
  Schedule& schedule_;
  JobId job_id_;
  LoopEntry loop_;
  std::size_t first_transfer_ = schedule_.transfers.size();
  std::map<NodeId, HostState> hosts_;
  std::map<std::tuple<NodeId, NodeId, std::uint32_t>, FlowId> connections_;
  std::map<std::vector<NodeId>, reduction::TreeId> trees_;
};

}  // namespace

void read_training(const Setting& entry, WorkloadDraft& draft) { TrainingLoop{entry, draft}.schedule(); }

}  // namespace weft::lab
