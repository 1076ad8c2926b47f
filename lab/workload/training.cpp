// A loop of computing and collectives. No host waits for another but through the messages.

#include <cmath>

#include "lab/config/entries.hpp"
#include "lab/model/nic_choice.hpp"
#include "lab/workload/algorithms.hpp"
#include "lab/workload/patterns.hpp"
#include "lab/workload/read_collective.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t max_steps = 100'000;

Duration read_duration(const Setting& map, const char* key) {
  const Setting* duration = map.find(key);
  return duration != nullptr ? duration->parse_within(parse_duration, 0ns, 10s) : 0ns;
}

Duration scaled(Duration duration, double factor) {
  return Duration{std::llround(static_cast<double>(duration.count()) * factor)};
}

Collective::Kind read_kind(const Setting& pattern) {
  return static_cast<Collective::Kind>(pattern.choice_among(Collective::kind_names));
}

std::vector<Collective> read_collectives(const Setting& entry, const WorkloadDraft& draft) {
  std::vector<std::string> keys{"name", "start", "steps", "compute", "jitter", "straggler", "checkpoint"};
  const std::vector<NodeId> hosts = draft.group_of(entry);
  const Setting& pattern = *entry.find("pattern");
  if (!says(pattern, "training")) return {read_collective(entry, read_kind(pattern), hosts, keys, draft)};
  keys.emplace_back("collectives");
  const Setting* listed = entry.find("collectives");
  if (listed == nullptr) return {read_collective(entry, Collective::Kind::all_reduce, hosts, keys, draft)};
  keys.insert(keys.end(), {"pattern", "hosts"});
  entry.allow_keys_among(keys);
  std::vector<Collective> collectives;
  HostTally tally;
  for (const Setting& item : one_or_many(*listed)) {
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
        job_id_{static_cast<JobId>(lab_.jobs.size() - 1)},
        start_{read_start_and_stop(entry).first} {
    job().collectives = read_collectives(entry, draft);
    const Duration compute = read_duration(entry, "compute");
    for (const Collective& collective : job().collectives) {
      for (const std::vector<NodeId>& group : collective.groups) {
        for (const NodeId host : group) hosts_[host].compute = compute;
      }
    }
    if (const Setting* jitter = entry.find("jitter")) jitter_ = jitter->parse(parse_probability).value;
    if (const Setting* stragglers = entry.find("straggler")) {
      HostTally tally;
      for (const Setting& straggler : one_or_many(*stragglers))
        tally.add(draft.hosts_of(straggler.find("host")).size(), straggler);
      for (const Setting& straggler : one_or_many(*stragglers)) read_straggler(straggler);
    }
  }

  void schedule() {
    const Setting* given = entry_.find("steps");
    const std::int64_t steps = given != nullptr ? given->integer(1, max_steps) : 1;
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
    if (const Setting* checkpoint = entry_.find("checkpoint")) add_checkpoints(*checkpoint);
  }

 private:
  struct HostState {
    Duration compute{};
    Duration computed{};  // the time computed in all steps
    GateId latest = no_id;
  };

  Job& job() { return lab_.jobs[job_id_]; }

  void read_straggler(const Setting& straggler) {
    straggler.allow_keys({"host", "factor", "delay"});
    const Setting& hosts = required(straggler, "host", "h3");
    const Setting* factor = straggler.find("factor");
    if (factor == nullptr && straggler.find("delay") == nullptr) straggler.fail("add factor: 1.5, or delay: 500us");
    if (factor != nullptr && entry_.find("compute") == nullptr)
      factor->fail("this multiplies compute; add that, like compute: 1ms");
    for (const NodeId host : draft_.hosts_of(&hosts)) {
      if (!hosts_.contains(host)) hosts.fail(lab_.topology.node_name(host) + " is not among the job's hosts");
      Duration& compute = hosts_[host].compute;
      compute = scaled(compute, factor != nullptr ? factor->parse(parse_ratio) : 1) + read_duration(straggler, "delay");
      if (compute > 1h) straggler.fail("a step may compute for an hour at most");
    }
  }

  void add_step() {
    Job::Step step;
    for (auto& [host, state] : hosts_) {
      const Duration compute = scaled(state.compute, 1 + (jitter_ > 0 ? jitter_ * draft_.job_random.uniform() : 0));
      state.computed += compute;
      state.latest = state.latest == no_id ? schedule_.add_gate(host, start_.time_since_epoch() + compute)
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
    lab_.trees.push_back({.members = std::move(members), .start = start_, .origin = entry_.origin});
  }

  FlowId add_flow(NodeId from, NodeId to, std::uint32_t queue_pair, std::optional<reduction::TreeId> tree) {
    draft_.expect_flows(1, entry_.origin);
    const Flow flow{.size = Bytes{}, .message = WorkloadDraft::largest_message, .start = start_, .tree = tree};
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
      job().earliest_end = std::max(job().earliest_end, start_ + hosts_[host].computed + size / speed);
    }
  }

  /// The checkpoints are a job of their own, since the next step does not wait for them.
  void add_checkpoints(const Setting& checkpoint) {
    checkpoint.allow_keys({"every", "size", "to"});
    const Setting* every = checkpoint.find("every");
    const auto interval = static_cast<std::size_t>(every != nullptr ? every->integer(1, std::ssize(job().steps)) : 1);
    const Bytes size =
        required(checkpoint, "size", "100MB").parse_within(parse_bytes, {1}, WorkloadDraft::largest_flow);
    const Setting& to = required(checkpoint, "to", "h60-h63");
    const std::vector<NodeId> stores = draft_.hosts_of(&to);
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
  Time start_;
  std::size_t first_transfer_ = schedule_.transfers.size();
  double jitter_ = 0;
  std::map<NodeId, HostState> hosts_;
  std::map<std::tuple<NodeId, NodeId, std::uint32_t>, FlowId> connections_;
  std::map<std::vector<NodeId>, reduction::TreeId> trees_;
};

}  // namespace

void read_training(const Setting& entry, WorkloadDraft& draft) { TrainingLoop{entry, draft}.schedule(); }

}  // namespace weft::lab
