#include "lab/report/explain/fault_estimates.hpp"

#include <algorithm>

#include "qos/headroom.hpp"

namespace weft::lab {

/// Works out the CostBound of one fault site for one flow or job.
class FaultEstimator::Assessment {
 public:
  Assessment(const FaultEstimator& estimator, const Breakdown& breakdown, const Exposure& exposure)
      : evidence_{estimator.evidence_},
        site_{estimator.site_},
        everyone_{estimator.everyone_},
        copies_{estimator.copies_},
        overflows_beside_{estimator.overflows_beside_},
        topology_{evidence_.lab.topology},
        breakdown_{breakdown},
        flow_{evidence_.lab.flows[breakdown.first_flow]},
        own_{exposure} {}

  /// How long the faults were active within an interval.
  Duration time_active_in(const Interval& interval) const {
    Duration sum{};
    for (const Fault* fault : site_.faults) sum += (Interval{fault->at, fault->until} & interval).length();
    return std::min(sum, interval.length());
  }

  CostBound operator()(const LinkDown& /*effect*/) const {
    const NamedDrops& drops = evidence_.result.drops;
    const bool is_cut_off =
        !topology_.joins_switches(site_.wire) ||
        std::ranges::any_of(std::array{"no_route", "vxlan_no_route", "ttl_expired", "nowhere_to_flood"},
                            [&](const char* reason) { return drops.contains(reason); });
    const bool lost_frames = is_cut_off || drops.contains("link_down");
    // A flow that moves overtakes its own packets.
    const bool moved = std::ranges::any_of(site_.faults, [&](const Fault* fault) {
      return fault->at > breakdown_.life.from || fault->until < breakdown_.life.until;
    });
    CostBound bound{.detour = breakdown_.detour, .knock_on = share_of_congestion(breakdown_.detour)};
    if (lost_frames || (moved && evidence_.overflows + evidence_.result.trims == 0)) bound.direct = breakdown_.recovery;
    if (lost_frames && was_resent()) bound.direct += repair_time();
    if (is_cut_off) bound.direct += time_active_in(breakdown_.life);
    if (own_.went_further || (lost_frames && was_stalled()) || breakdown_.gave_up) bound.knock_on = 1;
    return bound;
  }

  CostBound operator()(const LinkSpeed& effect) const {
    const CostBound one = slowness(site_.wire, effect.speed);
    const CostBound other = slowness(reverse_of(site_.wire), effect.speed);
    const Duration direct = breakdown_.job ? one.direct + other.direct : std::max(one.direct, other.direct);
    return {.direct = direct + disorder(), .knock_on = std::max(one.knock_on, other.knock_on)};
  }

  CostBound operator()(const SlowReceiver& effect) const {
    const CostBound bound = slowness(site_.wire, effect.rate);
    const WireResult& port = evidence_.result.wires[site_.wire];
    // A sender with a window is slowed by late acknowledgements alone.
    const bool waits_for_answers = evidence_.lab.transport == Transport::uet ||
                                   flow_.operation == roce::Operation::read ||
                                   evidence_.lab.profiles[flow_.from]->congestion->needs().has(Need::telemetry);
    const bool pushed_back = port.held() > Duration{} || waits_for_answers ||
                             evidence_.result.wires[reverse_of(site_.wire)].drops.contains("host_buffer_full");
    if (pushed_back) return bound;
    // The receiver's buffer never filled, so no frame waited behind more than that buffer holds.
    return {.direct =
                std::min(bound.direct, trips() * (3 * link_headroom(evidence_.lab.port_of(site_.wire)) / effect.rate))};
  }

  CostBound operator()(const LinkLoss& /*effect*/) const {
    // A sender slows down at each loss, and from this rate on it never gets back up to speed.
    constexpr double heavy_loss = 0.02;
    const FaultLedger::Crossings met = own_.both_ways();
    if (met.all.lost == 0) return {};
    const std::uint64_t lost = site_.crossed.lost;
    const double own_rate = share_of(met.all.lost, met.all.frames);
    const std::uint64_t others = evidence_.overflows + (breakdown_.timeouts > 0 ? 0 : evidence_.result.trims);
    const bool is_heavy = own_rate >= heavy_loss && met.all.lost > 3;
    const double ours = std::max(share_of(lost, lost + others), is_heavy ? std::min(1.0, 4 * own_rate) : 0);
    // A later acknowledgement stands in for a lost one.
    const bool may_matter = met.data.lost > 0 || (breakdown_.timeouts > 0 && evidence_.overflows == 0);
    if (!breakdown_.gave_up && !(is_heavy && (was_resent() || has_window())) && !(may_matter && was_resent()))
      return {};
    // Only a timer finds that a message's last frame is missing, whatever else was lost.
    const double tails =
        breakdown_.timeouts > 0 ? std::min(1.0, share_of(met.data.lost_tails, breakdown_.timeouts)) : 0;
    const Duration direct = trips(met.data.lost) * repair_time() + part_of(breakdown_.recovery, std::max(ours, tails));
    if (was_stalled() || met.data.lost_tails > 0 || is_heavy) return {.direct = direct, .knock_on = ours};
    const double severity = std::min(1.0, share_of(met.all.lost, breakdown_.frames) / heavy_loss);
    if (severity >= 0.5) return {.direct = direct, .knock_on = ours * severity};
    // While the edge transport repairs a loss, it marks the backlog, and DCQCN cuts the rate.
    const bool was_cut = speaks_uet() && breakdown_.cnps > 0;
    return {.direct = direct, .knock_on = was_cut ? share_of_congestion(direct, true) : 0};
  }

  CostBound operator()(const ChosenDrop& effect) const {
    using enum ChosenDrop::Match;
    const bool is_flow_control = effect.match == pause || effect.match == credit;
    if (!is_flow_control) return (*this)(LinkLoss{});
    const auto lost = static_cast<std::int64_t>(own_.both_ways().all.lost);
    if (lost == 0) return {};
    // A lost XOFF overruns a buffer. After a lost XON the pause has to run out, and a lost credit waits for the next.
    const Duration wait = effect.match == pause
                              ? lost * pause_time(PfcFrame::xoff_quanta, topology_.wires()[site_.wire].speed)
                              : beyond(breakdown_.held, breakdown_.sharing());
    return {.direct = wait + (overflows_beside_ > 0 ? breakdown_.recovery : Duration{})};
  }

  /// A copy takes no time on the link that makes it, and costs something only where it then fills a link.
  CostBound operator()(const LinkDuplication& /*effect*/) const {
    Duration direct{};
    bool congested = false;
    const auto consider = [&](WireId wire) {
      const auto copies = copies_.find(wire);
      if (copies == copies_.end()) return;
      const WireUse& use = evidence_.result.wires[wire].use;
      const Duration extra = std::min(copies->second, use.bytes / 2) / topology_.wires()[wire].speed;
      congested |= was_congested(wire);
      direct = std::max(direct, was_congested(wire) ? extra : std::min(extra, beyond_all_else(use.busy)));
    };
    for (FlowId flow = breakdown_.first_flow; flow < breakdown_.end_flow; ++flow) {
      for (const PathLedger::Hop& hop : evidence_.paths.path_of(flow)) consider(hop.wire);
    }
    // No path shows where sprayed frames go on to, nor the acknowledgements that a window waits for.
    for (const WireId wire : {site_.wire, reverse_of(site_.wire)}) {
      const FaultLedger::Crossings& own = own_.on(wire);
      if (has_window() ? own.all.duplicated == 0 : own.data.duplicated == 0 || !evidence_.sprays) continue;
      for (const WireId next : topology_.nodes()[topology_.wires()[wire].to].wires) {
        if (topology_.joins_switches(next)) consider(next);
      }
    }
    // In a full buffer, each copy takes the place of a frame.
    const std::uint64_t copies = everyone_.both_ways().data.duplicated;
    const bool was_crowded_out = was_stalled() && (congested || own_.both_ways().all.duplicated > 0);
    const double displaced = was_crowded_out ? std::min(1.0, share_of(copies, evidence_.overflows)) : 0;
    return {.direct = direct, .knock_on = std::max(share_of_congestion(direct, congested), displaced)};
  }

  CostBound operator()(const LinkDelay& effect) const {
    const auto is_crossed = [](const FaultLedger::Crossings& way) { return way.all.frames > 0; };
    const Duration added = std::ranges::count_if(own_.crossings, is_crossed) * effect.added;
    const double stretch = std::min(1.0, time_share(added, round_trip_allowed_for()));
    CostBound bound{.direct = trips() * added + disorder()};
    if (has_window()) bound.direct += part_of(breakdown_.demand, stretch);
    // NSCC takes a delay for a queue. Packets that were only late are sent again, or overrun a headroom.
    const bool was_misread = (speaks_uet() && stretch >= 0.25) || (has_window() && stretch == 1) ||
                             (was_resent() && stretch == 1 &&
                              (evidence_.overflows == 0 || evidence_.result.drops.contains("headroom_overrun")));
    if (was_misread) bound.knock_on = stretch;
    return bound;
  }

  CostBound operator()(const LinkReordering& effect) const {
    const FaultLedger::Crossings met = own_.both_ways();
    // A late acknowledgement matters only if no later one stands in for it.
    const bool ended_on_time =
        !breakdown_.job && met.last <= breakdown_.life.until && breakdown_.life.until < met.last + effect.held / 2;
    CostBound bound{.direct = ended_on_time ? Duration{} : trips(met.all.overtaken) * effect.held};
    // With nothing lost, only reordering can have made the sender wait for a timer.
    if (met.all.overtaken > 0 && was_resent() && (breakdown_.reordering > Duration{} || breakdown_.timeouts > 0) &&
        evidence_.overflows == 0)
      return {.direct = bound.direct + breakdown_.recovery, .knock_on = 1};
    const bool outlasts_window = has_window() && effect.held > round_trip_allowed_for();
    const std::uint64_t late = outlasts_window ? met.all.overtaken : met.data.overtaken;
    if (late == 0) return bound;
    if (outlasts_window) bound.direct += static_cast<std::int64_t>(late) * effect.held;
    const bool uet_sees_it =
        evidence_.lab.transport == Transport::uet || (speaks_uet() && topology_.joins_switches(site_.wire));
    const Duration tolerated = uet_sees_it && !evidence_.lab.profiles[flow_.from]->in_order
                                   ? round_trip_allowed_for() / 2
                                   : evidence_.lab.profiles[flow_.to]->reliability.reorder_wait;
    if (!was_resent() || (effect.held <= tolerated && breakdown_.timeouts == 0)) return bound;
    const double ours = share_of(late, late + evidence_.overflows);
    bound.direct += part_of(breakdown_.recovery, ours);
    bound.knock_on = ours * (was_stalled() ? 1 : share_of_congestion(bound.direct, true));
    return bound;
  }

  CostBound operator()(const PauseStorm& /*effect*/) const {
    const WireResult& port = evidence_.result.wires[site_.wire];
    const auto held_frames = [](const PriorityCounters& queue) {
      return queue.peak_queue > Bytes{} && queue.paused + queue.starved > Duration{};
    };
    if (std::ranges::none_of(port.priorities, held_frames)) return {};
    const Duration direct = time_active_in(breakdown_.life);
    if (was_stalled()) return {.direct = direct, .knock_on = 1};
    // A host's own flows go on without their acknowledgements, and have only to wait for them to end.
    const bool could_go_on = !breakdown_.job && flow_.to != topology_.nic_on(site_.wire) &&
                             (!has_window() || 32 * own_.on(site_.wire).all.frames > breakdown_.frames);
    const auto was_awaited = [&](const Fault* fault) {
      if (fault->until > breakdown_.life.until) return false;
      const Duration after = breakdown_.life.until - fault->until;
      return !could_go_on || after < part_of(breakdown_.taken, 0.1) + 2 * breakdown_.round_trip;
    };
    const bool waited = evidence_.result.ending != Ending::done || port.watchdog_trips > 0 ||
                        std::ranges::any_of(site_.faults, was_awaited);
    return waited ? CostBound{.direct = direct, .knock_on = share_of_congestion(direct)} : CostBound{};
  }

 private:
  /// The bound for a wire whose frames were sent, or received, no faster than `slow`.
  CostBound slowness(WireId wire, Rate slow) const {
    // A job's links also stand idle while its hosts wait for one another.
    const double saturated = breakdown_.job ? 0.6 : 0.85;
    const FaultLedger::Crossings& all = everyone_.on(wire);
    const FaultLedger::Crossings& own = own_.on(wire);
    const Rate nominal = topology_.wires()[wire].speed;
    if (own.all.frames == 0 || slow >= nominal) return {};
    // After the last frame has crossed there is still that frame to send, or a receiver's buffer to drain.
    const Duration needed = all.all.bytes / slow;
    const Duration tail =
        std::max(needed / static_cast<std::int64_t>(all.all.frames), needed - time_active_in({all.first, all.last}));
    const double load = std::min(1.0, time_share(needed, time_active_in({all.first, all.last}) + tail));
    const Duration busy =
        std::max(part_of(time_active_in(Interval{own.first, own.last} & breakdown_.life) + tail, load),
                 breakdown_.job ? own.all.bytes / slow : Duration{});
    const Duration extra = busy - slow * busy / nominal;
    if (own.data.frames == 0 && 2 * all.data.bytes > all.all.bytes) {
      // Acknowledgements wait behind the data of others.
      const Duration wait = evidence_.result.wires[wire].peak_queue / slow;
      if (load < saturated) return {};
      return {.direct = has_window() && wait > breakdown_.round_trip ? extra : std::min(extra, trips() * wait)};
    }
    // Bursts can fill a link that is idle on the whole. Otherwise one with time to spare holds nothing up.
    const bool congested = was_congested(wire);
    const Duration direct = load >= saturated || congested ? extra : std::min(extra, beyond_all_else(busy));
    // A job's messages wait for one another, so each may pass on its own lateness.
    const bool is_on_its_chain = breakdown_.transfers > 1 && !topology_.joins_switches(wire) && own.data.frames > 0;
    const bool was_waiting_already = breakdown_.life.from + 2 * baseline() < own.first;
    const bool lost_elsewhere =
        was_stalled() && evidence_.overflows > 0 && (overflows_beside_ == 0 || was_waiting_already);
    return {.direct = is_on_its_chain ? std::max(direct, own.data.bytes / slow - own.data.bytes / nominal) : direct,
            .knock_on = lost_elsewhere ? 0 : share_of_congestion(direct, congested)};
  }

  /// Where switches spray the packets of go-back-N, one path that is slower than the rest has them sent again.
  Duration disorder() const {
    const bool took_it = evidence_.sprays && topology_.joins_switches(site_.wire) && own_.both_ways().data.frames > 0;
    return took_it && !speaks_uet() && evidence_.overflows == 0 ? breakdown_.recovery : Duration{};
  }

  /// What follows from congestion, such as cut rates and full buffers, is shared by all that caused the congestion. A
  /// slight cause is not taken to have set off anything, unless the congestion was seen at its own port.
  double share_of_congestion(Duration caused, bool was_seen = false) const {
    constexpr double slight = 0.1;
    const bool reacted = breakdown_.cnps > 0 || breakdown_.retransmits > 0 || has_window() || is_paced_at_edge();
    if (!reacted || (!was_seen && time_share(caused, baseline()) < slight)) return 0;
    return time_share(caused, caused + breakdown_.sharing() - breakdown_.detour);
  }

  /// HPCC needs no queue to see that a link is full.
  bool was_congested(WireId wire) const {
    const WireResult& port = evidence_.result.wires[wire];
    const bool is_watched = evidence_.lab.profiles[flow_.from]->congestion->needs().has(Need::telemetry) &&
                            port.peak_queue / topology_.wires()[wire].speed > breakdown_.round_trip / 4;
    return port.marks + port.trims + overflows_among(port.drops) > 0 || port.starved > Duration{} ||
           evidence_.pauses.roots().contains(wire) || is_watched;
  }

  /// How long the flow or job would have taken had its links never been idle.
  Duration baseline() const { return breakdown_.taken - breakdown_.excess; }
  /// By how much a link that is busy for this long is slower than everything else on the path.
  Duration beyond_all_else(Duration busy) const { return beyond(breakdown_.latency + busy, baseline()); }

  bool is_paced_at_edge() const { return evidence_.lab.is_paced_at_edge(flow_.from); }
  bool speaks_uet() const {
    return evidence_.lab.transport == Transport::uet || evidence_.is_on_edge_transport(flow_.from);
  }
  /// Whether the sender waits for acknowledgements, so that a longer round trip slows it throughout.
  bool has_window() const {
    return speaks_uet() || evidence_.has_credits || flow_.tree || flow_.operation == roce::Operation::read ||
           evidence_.lab.profiles[flow_.from]->congestion->needs().has(Need::telemetry);
  }
  Duration round_trip_allowed_for() const {
    return std::max(breakdown_.round_trip, speaks_uet() ? evidence_.lab.base_rtt : Duration{});
  }

  /// How many times in a row the flow or job may have to cross a link, up to `max`.
  std::int64_t trips(std::uint64_t max = no_id) const {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(max, breakdown_.job ? 2 * breakdown_.transfers : 1));
  }

  /// UET may need a timer and a probe to find a loss, where go-back-N hears of it from the next packet.
  Duration repair_time() const { return (speaks_uet() ? 4 : 1) * round_trip_allowed_for(); }

  bool was_resent() const {
    return breakdown_.retransmits > 0 ||
           (evidence_.is_on_edge_transport(flow_.from) && evidence_.result.edge.retransmits > 0);
  }
  /// Whether the flow or job waited for a timer.
  bool was_stalled() const {
    return breakdown_.gave_up || breakdown_.timeouts > 0 || breakdown_.reordering > Duration{} ||
           (evidence_.is_on_edge_transport(flow_.from) && evidence_.result.edge.timeouts > 0);
  }

  const Evidence& evidence_;
  const FaultSite& site_;
  const Exposure& everyone_;
  const std::map<WireId, Bytes>& copies_;
  std::uint64_t overflows_beside_;
  const Topology& topology_;
  const Breakdown& breakdown_;
  const Flow& flow_;  // the breakdown's first flow
  const Exposure& own_;
};

FaultEstimator::FaultEstimator(const Evidence& evidence, const FaultSite& site) : evidence_{evidence}, site_{site} {
  const Topology& topology = evidence.lab.topology;
  for (const WireId wire : {site.wire, reverse_of(site.wire)}) {
    for (const auto& [ends, crossings] : evidence.faults.crossings_of(wire))
      everyone_.crossings.at(direction_of(wire)) += crossings;
    for (const WireId port : topology.nodes()[topology.wires()[wire].from].wires)
      overflows_beside_ += overflows_among(evidence.result.wires[port].drops);
    if (std::holds_alternative<LinkDuplication>(site.faults.front()->effect)) follow_copies(wire);
  }
}

void FaultEstimator::follow_copies(WireId wire) {
  const Topology& topology = evidence_.lab.topology;
  const NodeId next = topology.wires()[wire].to;
  Bytes all;
  for (const auto& [ends, crossings] : evidence_.faults.crossings_of(wire)) {
    if (crossings.data.duplicated == 0 || topology.is_host(next)) continue;
    const Bytes size = static_cast<std::int64_t>(crossings.data.duplicated) *
                       (crossings.data.bytes / static_cast<std::int64_t>(crossings.data.frames));
    all += size;
    // The edge transport takes out the copies that the fabric makes.
    const NicId* nic = std::get_if<NicId>(&ends.to);
    if (nic != nullptr && !(evidence_.is_on_edge_transport(*nic) && topology.joins_switches(wire)))
      copies_[topology.downlink_of(*nic)] += size;
  }
  if (all == Bytes{}) return;
  for (const WireId onward : topology.nodes()[next].wires) {
    if (topology.joins_switches(onward) && onward != reverse_of(wire)) copies_[onward] = all;
  }
  for (const FlowId flow : evidence_.flows_over(wire)) {
    const std::vector<PathLedger::Hop>& path = evidence_.paths.path_of(flow);
    for (auto hop = std::ranges::find(path, wire, &PathLedger::Hop::wire) + 1; hop != path.end(); ++hop) {
      if (topology.joins_switches(hop->wire)) copies_[hop->wire] = all;
    }
  }
}

CostBound FaultEstimator::bound_for(const Breakdown& breakdown, const Exposure& exposure) const {
  const Assessment assessment{*this, breakdown, exposure};
  if (assessment.time_active_in(breakdown.life) == Duration{}) return {};
  const auto overlap = [&](const Fault* fault) {
    return (Interval{fault->at, fault->until} & breakdown.life).length();
  };
  return std::visit(assessment, std::ranges::max(site_.faults, {}, overlap)->effect);
}

}  // namespace weft::lab
