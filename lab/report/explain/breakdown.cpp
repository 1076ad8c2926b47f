#include "lab/report/explain/breakdown.hpp"

#include <array>
#include <numeric>
#include <set>
#include "lab/model/link_sides.hpp"

namespace weft::lab {
namespace {

double delivered_share(Bytes delivered, Bytes size) {
  return size == Bytes{} ? 1 : std::min(1.0, static_cast<double>(delivered.count) / static_cast<double>(size.count));
}

/// A sender learns of no progress until a round trip after the packet that asks for an acknowledgement.
Duration ack_lag_of(const Evidence& evidence, FlowId id) {
  const Ideal::Alone& alone = evidence.ideal.flows[id];
  const std::int64_t unasked =
      std::min<std::int64_t>(evidence.lab.profiles[evidence.lab.flows[id].from]->reliability.ack_every, alone.frames);
  return alone.round_trip + part_of(beyond(alone.time, alone.round_trip), share_of(unasked, alone.frames));
}

/// How long the slowest host computes in a job's first steps.
Duration computing_in(const Lab& lab, const Job& job, std::size_t steps) {
  std::map<NodeId, Duration> by_host;
  Duration longest{};
  for (const Job::Step& step : std::span{job.steps}.first(std::min(steps, job.steps.size()))) {
    for (const GateId gate : step.computed)
      longest = std::max(longest, by_host[lab.schedule.gates[gate].host] += lab.schedule.gates[gate].delay);
  }
  // The first step's gates also wait for the job's start.
  return beyond(longest, lab.flows[job.first_flow].start.time_since_epoch());
}

/// The computing that had elapsed when the run ended. A job with no steps of its own waits for others instead.
Duration computing_so_far(const Evidence& evidence, const Breakdown& breakdown) {
  const Job& job = evidence.lab.jobs[*breakdown.job];
  if (job.steps.empty()) {
    const std::span flows = std::span{evidence.result.flows}.subspan(job.first_flow, job.end_flow - job.first_flow);
    return breakdown.is_done
               ? Duration{}
               : beyond(breakdown.taken, std::ranges::max_element(flows, {}, &FlowResult::elapsed)->elapsed);
  }
  const std::vector<Duration>& ended = evidence.result.jobs[*breakdown.job].steps;
  const Duration since = beyond(breakdown.taken, std::reduce(ended.begin(), ended.end()));
  return std::min(computing_in(evidence.lab, job, ended.size()) + since,
                  computing_in(evidence.lab, job, ended.size() + 1));
}

/// `latency` is the whole ideal time, until the loads are known.
Breakdown begin_breakdown(const Evidence& evidence, FlowId first, FlowId end, std::optional<JobId> job) {
  Breakdown breakdown{first, end, job, {evidence.result.flows[first].start, evidence.result.flows[first].end}};
  Bytes delivered;
  Bytes size;
  for (FlowId id = first; id < end; ++id) {
    const FlowResult& flow = evidence.result.flows[id];
    delivered += flow.delivered;
    size += flow.size;
    breakdown.life.until = std::max(breakdown.life.until, flow.end);
    if (job) breakdown.life.from = std::min(breakdown.life.from, evidence.lab.flows[id].start);
    breakdown.round_trip = std::max(breakdown.round_trip, evidence.ideal.flows[id].round_trip);
    for (const PathLedger::Hop& hop : evidence.paths.path_of(id)) breakdown.held = std::max(breakdown.held, hop.paused);
    breakdown.frames += static_cast<std::uint64_t>(static_cast<double>(evidence.ideal.flows[id].frames) *
                                                   delivered_share(flow.delivered, flow.size));
    breakdown.retransmits += flow.retransmits;
    breakdown.timeouts += flow.timeouts;
    breakdown.transfers = std::max(breakdown.transfers, evidence.lab.flows[id].transfers);
    breakdown.cnps += flow.cnps;
    breakdown.gave_up |= flow.gave_up();
    breakdown.is_done &= flow.state == FlowState::done;
    breakdown.ack_lag = std::max(breakdown.ack_lag, ack_lag_of(evidence, id));
  }
  breakdown.taken = job ? breakdown.life.length() : evidence.result.flows[first].elapsed;
  Duration sending = evidence.ideal.flows[first].time;
  if (job) {
    const Job& given = evidence.lab.jobs[*job];
    sending =
        beyond(evidence.ideal.jobs[*job] - breakdown.life.from, computing_in(evidence.lab, given, given.steps.size()));
    breakdown.computing = computing_so_far(evidence, breakdown);
  }
  const Duration unseen = breakdown.is_done || breakdown.gave_up ? Duration{} : breakdown.ack_lag;
  breakdown.latency =
      breakdown.computing + std::min(sending, part_of(sending, delivered_share(delivered, size)) + unseen);
  return breakdown;
}

Breakdowns begin_breakdowns(const Evidence& evidence) {
  Breakdowns found{{}, std::vector<std::uint32_t>(evidence.lab.flows.size(), no_id)};
  const auto add = [&](FlowId first, FlowId end, std::optional<JobId> job) {
    for (FlowId flow = first; flow < end; ++flow) {
      if (evidence.result.flows[flow].state != FlowState::waiting)
        found.of_flow[flow] = static_cast<std::uint32_t>(found.all.size());
    }
    found.all.push_back(begin_breakdown(evidence, first, end, job));
  };
  for (JobId id = 0; id < evidence.lab.jobs.size(); ++id) {
    const Job& job = evidence.lab.jobs[id];
    const std::span flows = std::span{evidence.lab.flows}.subspan(job.first_flow, job.end_flow - job.first_flow);
    if (!job.steps.empty() || std::ranges::any_of(flows, [](const Flow& flow) { return flow.transfers > 1; })) {
      add(job.first_flow, job.end_flow, id);
      continue;
    }
    for (FlowId flow = job.first_flow; flow < job.end_flow; ++flow) {
      if (evidence.result.flows[flow].state != FlowState::waiting) add(flow, flow + 1, {});
    }
  }
  return found;
}

/// Finds the bottleneck of each kind that needed the longest for its load, during each breakdown's life.
class LoadSurvey {
 public:
  enum Kind : std::uint8_t { sender, receiver, unavoidable, chosen, kind_count };

  struct Worst {
    std::array<Breakdown::Part, kind_count> by_kind{};
    Duration own_at_hosts{};  // the time that the breakdown's own bytes alone need on hosts' links

    Duration in_fabric() const { return std::max(by_kind[unavoidable].time, by_kind[chosen].time); }
  };

  /// With `as_if_healthy`, no link is down and flows take the paths that they would then have.
  LoadSurvey(const Evidence& evidence, const Bottlenecks& bottlenecks, const Breakdowns& breakdowns, bool as_if_healthy)
      : evidence_{evidence},
        topology_{evidence.lab.topology},
        bottlenecks_{bottlenecks},
        breakdowns_{breakdowns},
        users_(bottlenecks.count()),
        worst_(breakdowns.all.size()) {
    for (FlowId flow = 0; flow < evidence.lab.flows.size(); ++flow) {
      if (breakdowns.of_flow[flow] == no_id) continue;
      add_user(flow, as_if_healthy ? evidence.paths.healthy_path_of(flow) : evidence.paths.path_of(flow));
    }
    for (const Fault& fault : evidence.lab.faults) {
      if (as_if_healthy || !std::holds_alternative<LinkDown>(fault.effect)) continue;
      for (const WireId wire : fault.wires) outages_[wire].push_back({fault.at, fault.until});
    }
  }

  std::vector<Worst> run() {
    for (BottleneckId place = 0; place < users_.size(); ++place) {
      if (!users_[place].empty()) survey(place);
    }
    return std::move(worst_);
  }

 private:
  struct User {
    FlowId flow = 0;
    Kind kind = sender;
  };

  void add_user(FlowId id, const std::vector<PathLedger::Hop>& path) {
    const Flow& flow = evidence_.lab.flows[id];
    users_[topology_.uplink_of(flow.from)].push_back({id, sender});
    users_[topology_.downlink_of(flow.to)].push_back({id, receiver});
    for (const BottleneckId cut : bottlenecks_.cuts_between(flow.from, flow.to))
      users_[cut].push_back({id, unavoidable});
    for (const PathLedger::Hop& hop : path) {
      if (topology_.joins_switches(hop.wire)) users_[hop.wire].push_back({id, hop.after_choice ? chosen : unavoidable});
    }
  }

  /// The load that each of a bottleneck's flows puts on it.
  std::vector<LoadCurve::Load> loads_on(BottleneckId place) const {
    std::vector<LoadCurve::Load> loads;
    std::set<reduction::TreeId> trees;
    for (const auto& [id, kind] : users_[place]) {
      const FlowResult& flow = evidence_.result.flows[id];
      const Bytes whole = kind < unavoidable ? evidence_.ideal.flows[id].on_wire : evidence_.ideal.flows[id].in_fabric;
      // A tree's flows become one where they meet.
      const std::optional<reduction::TreeId> tree = evidence_.lab.flows[id].tree;
      const double share = tree && !trees.insert(*tree).second ? 0 : delivered_share(flow.delivered, flow.size);
      loads.push_back({{flow.start, flow.end}, {static_cast<std::int64_t>(static_cast<double>(whole.count) * share)}});
    }
    return loads;
  }

  /// The mean speed that outages took from some wires.
  Rate speed_lost(const std::vector<WireId>& dead, const Interval& life) const {
    Rate lost;
    for (const WireId wire : dead) {
      Duration down{};
      for (const Interval& outage : outages_.at(wire)) down += (outage & life).length();
      const auto speed = static_cast<double>(topology_.wires()[wire].speed.bits_per_second);
      lost.bits_per_second += static_cast<std::int64_t>(speed * std::min(1.0, time_share(down, life.length())));
    }
    return lost;
  }

  void survey(BottleneckId place) {
    std::vector<WireId> wires = bottlenecks_.wires_of(place);
    const Rate speed = bottlenecks_.speed_of(place);
    std::erase_if(wires, [&](WireId wire) { return !outages_.contains(wire); });
    const std::vector<User>& users = users_[place];
    const std::vector<LoadCurve::Load> loads = loads_on(place);
    const LoadCurve curve{loads};
    Bytes own;
    for (std::size_t index = 0; index < users.size(); ++index) {
      const auto [flow, kind] = users[index];
      const std::uint32_t id = breakdowns_.of_flow[flow];
      own += loads[index].size;
      if (index + 1 < users.size() && breakdowns_.of_flow[users[index + 1].flow] == id) continue;
      const Interval& life = breakdowns_.all[id].life;
      const Rate left{
          std::max(speed.bits_per_second - speed_lost(wires, life).bits_per_second, speed.bits_per_second / 1000)};
      Worst& worst = worst_[id];
      if (const Duration time = curve.within(life) / left; time > worst.by_kind.at(kind).time)
        worst.by_kind.at(kind) = {time, place};
      const Duration alone = std::exchange(own, {}) / speed;
      if (kind < unavoidable) worst.own_at_hosts = std::max(worst.own_at_hosts, alone);
    }
  }

  const Evidence& evidence_;
  const Topology& topology_;
  const Bottlenecks& bottlenecks_;
  const Breakdowns& breakdowns_;
  std::vector<std::vector<User>> users_;  // by bottleneck, in the order of their flows
  std::map<WireId, std::vector<Interval>> outages_;
  std::vector<Worst> worst_;  // by breakdown
};

/// A receiver that keeps early packets waits before it asks for a missing one, so a retransmission that no timeout
/// caused is evidence of such a wait.
Duration reordering_wait(const Evidence& evidence, const Breakdown& breakdown) {
  Duration longest{};
  for (FlowId id = breakdown.first_flow; id < breakdown.end_flow; ++id) {
    const FlowResult& flow = evidence.result.flows[id];
    const Flow& given = evidence.lab.flows[id];
    const Duration wait = evidence.lab.profiles[given.to]->reliability.reorder_wait;
    if (wait == Duration{} || flow.retransmits == 0 || given.tree) continue;
    const Duration timed_out =
        static_cast<std::int64_t>(flow.timeouts) * evidence.lab.profiles[given.from]->reliability.timeout;
    longest = std::max(longest, beyond(flow.elapsed, timed_out) / wait * wait);
  }
  return std::min(longest, breakdown.excess);
}

Duration recovery_time(const Evidence& evidence, const Breakdown& breakdown) {
  // UET's timer follows the round trip, and doubles with each try.
  const Duration timeout =
      std::max(evidence.lab.profiles[evidence.lab.flows[breakdown.first_flow].from]->reliability.timeout,
               evidence.lab.transport == Transport::uet ? 8 * evidence.lab.base_rtt : Duration{});
  const double waiting = static_cast<double>(breakdown.timeouts) * time_share(timeout, breakdown.taken);
  const double repeating = share_of(breakdown.retransmits, breakdown.retransmits + breakdown.frames);
  return std::min(breakdown.excess, part_of(breakdown.taken, std::min(1.0, waiting + repeating)));
}

/// A RoCE reader asks for only so many messages in each round trip.
Duration wait_for_reads(const Evidence& evidence, FlowId id) {
  const Flow& flow = evidence.lab.flows[id];
  if (flow.operation != roce::Operation::read || evidence.lab.transport == Transport::uet) return {};
  const std::int64_t at_once = flow.message.count * evidence.lab.profiles[flow.to]->reliability.reads_in_flight;
  return (evidence.result.flows[id].delivered.count - 1) / at_once * evidence.ideal.flows[id].round_trip;
}

/// The few longest wires between switches that carried frames, unless all are alike.
std::vector<WireId> longest_wires(const Evidence& evidence) {
  constexpr std::size_t few = 8;
  const Topology& topology = evidence.lab.topology;
  const auto delay = [&](WireId wire) { return topology.wires()[wire].delay; };
  std::vector<WireId> wires;
  for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
    if (topology.joins_switches(wire)) wires.push_back(wire);
  }
  if (wires.empty()) return wires;
  std::ranges::stable_sort(wires, std::greater{}, delay);
  const Duration shortest = delay(wires.back());
  std::erase_if(wires,
                [&](WireId wire) { return delay(wire) == shortest || evidence.result.wires[wire].use.frames == 0; });
  wires.resize(std::min(wires.size(), few));
  return wires;
}

/// The paths of acknowledgements and of sprayed packets are not recorded. They are taken to have crossed a long wire
/// that lies on their way if their flow was late by as much.
void charge_long_wire(const Evidence& evidence, WireId wire, Breakdowns& breakdowns) {
  const Topology& topology = evidence.lab.topology;
  const Wire& ends = topology.wires()[wire];
  const LinkSides sides{topology, wire};
  for (FlowId id = 0; id < evidence.lab.flows.size(); ++id) {
    const Flow& flow = evidence.lab.flows[id];
    const Duration added = ends.delay - evidence.ideal.flows[id].round_trip / 2;
    if (breakdowns.of_flow[id] == no_id || added <= Duration{}) continue;
    Breakdown& breakdown = breakdowns.all[breakdowns.of_flow[id]];
    const Duration late = beyond(breakdown.taken - breakdown.demand, breakdown.recovery);
    const bool may_have_crossed =
        sides.leads(flow.to, flow.from) || (evidence.sprays && sides.leads(flow.from, flow.to));
    if (!evidence.paths.crosses(id, wire) && !(may_have_crossed && late >= added)) continue;
    const std::int64_t crossings = 2 * std::max<std::int64_t>(breakdown.transfers, 1);
    const Duration time = std::min(beyond(breakdown.excess, breakdown.recovery), crossings * ends.delay);
    if (time > breakdown.distance.time) breakdown.distance = {time, wire};
  }
}

void share_out(const Evidence& evidence, const LoadSurvey::Worst& healthy, const LoadSurvey::Worst& actual,
               Breakdown& breakdown) {
  const std::optional<Rate> rate = evidence.lab.flows[breakdown.first_flow].rate;
  Duration paced = rate ? evidence.result.flows[breakdown.first_flow].delivered / *rate : Duration{};
  // The ideal has counted what one flow needs on the narrowest link of its best path, and what hosts' links need.
  Duration narrowest{};
  for (FlowId id = breakdown.first_flow; id < breakdown.end_flow; ++id) {
    const FlowResult& flow = evidence.result.flows[id];
    narrowest = std::max(narrowest, part_of(beyond(flow.ideal, evidence.ideal.flows[id].round_trip),
                                            delivered_share(flow.delivered, flow.size)));
    paced = std::max(paced, wait_for_reads(evidence, id));
  }
  breakdown.latency = beyond(breakdown.latency, std::max(narrowest, healthy.own_at_hosts));
  Duration so_far{};
  const auto added_by = [&](Duration load) {
    const Duration added = beyond(std::min(breakdown.latency + load, breakdown.taken), so_far);
    so_far += added;
    return added;
  };
  const auto& [sender, receiver, unavoidable, chosen] = healthy.by_kind;
  breakdown.demand = added_by(std::max({paced, healthy.own_at_hosts, sender.time}));
  breakdown.incast = {added_by(receiver.time), receiver.place};
  const Breakdown::Part limit = narrowest > unavoidable.time && chosen.time > unavoidable.time
                                    ? Breakdown::Part{narrowest, chosen.place}
                                    : unavoidable;
  breakdown.topology = {added_by(std::min(limit.time, actual.in_fabric())), limit.place};
  breakdown.collision = {added_by(std::min(chosen.time, actual.in_fabric())), actual.by_kind[LoadSurvey::chosen].place};
  breakdown.detour = added_by(actual.in_fabric());
  breakdown.excess = breakdown.taken - so_far;
  breakdown.reordering = reordering_wait(evidence, breakdown);
  breakdown.recovery = recovery_time(evidence, breakdown);
}

}  // namespace

Breakdowns break_down(const Evidence& evidence, const Bottlenecks& bottlenecks) {
  Breakdowns found = begin_breakdowns(evidence);
  const auto survey = [&](bool as_if_healthy) { return LoadSurvey{evidence, bottlenecks, found, as_if_healthy}.run(); };
  const std::vector<LoadSurvey::Worst> healthy = survey(true);
  const std::vector<LoadSurvey::Worst> actual =
      has_dead_link(evidence.lab.faults) ? survey(false) : std::vector<LoadSurvey::Worst>{};
  for (std::size_t id = 0; id < found.all.size(); ++id)
    share_out(evidence, healthy[id], actual.empty() ? healthy[id] : actual[id], found.all[id]);
  for (const WireId wire : longest_wires(evidence)) charge_long_wire(evidence, wire, found);
  return found;
}

std::string name_of(const Evidence& evidence, const Breakdown& breakdown) {
  return breakdown.job ? evidence.lab.jobs[*breakdown.job].name : evidence.name_of_flow(breakdown.first_flow);
}

}  // namespace weft::lab
