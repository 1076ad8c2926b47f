#include "lab/sim/simulation.hpp"

#include <algorithm>

#include "lab/report/explain/findings.hpp"

#include "lab/sim/job_results.hpp"
#include "lab/sim/path_lookup.hpp"
#include "lab/sim/wire_results.hpp"
#include "lab/workload/reduction_trees.hpp"
#include "pipeline/features/edge_uet/uet_link.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

Rate fastest_link(const Lab& lab) { return std::ranges::max(lab.topology.wires(), {}, &Wire::speed).speed; }

/// How long a fabric can deliver nothing and still recover: through every retry, a watchdog's cycle, and the slowest
/// round trip.
Duration stall_timeout_for(const Lab& lab) {
  Duration retries{};
  for (const auto& profile : lab.profiles) {
    // UET's timer follows the round trip, and doubles up to 64 times that.
    const Duration timeout = lab.transport == Transport::uet
                                 ? 64 * std::max(profile->reliability.timeout, 64 * lab.base_rtt)
                                 : profile->reliability.timeout;
    retries = std::max(retries, timeout * (profile->reliability.retries + 2));
  }
  Duration watchdog{};
  Duration delay{};
  Rate slowest = fastest_link(lab);
  for (WireId id = 0; id < lab.topology.wire_count(); ++id) {
    const Wire& wire = lab.topology.wires()[id];
    slowest = std::min(slowest, wire.speed);
    delay = std::max(delay, wire.delay);
    if (lab.topology.is_host(wire.from)) continue;
    if (const auto& times = lab.port_of(id).watchdog) watchdog = std::max(watchdog, times->detect + times->restore);
  }
  for (const Flow& flow : lab.flows) slowest = std::min(slowest, flow.rate.value_or(slowest));
  for (const Fault& fault : lab.faults) {
    if (const auto* slow = std::get_if<LinkSpeed>(&fault.effect)) slowest = std::min(slowest, slow->speed);
    if (const auto* slow = std::get_if<SlowReceiver>(&fault.effect)) slowest = std::min(slowest, slow->rate);
    if (const auto* late = std::get_if<LinkDelay>(&fault.effect)) delay += late->added;
  }
  constexpr int max_round_trip_hops = 32;
  const Duration rerouting = lab.subnet_manager ? lab.subnet_manager->delay : Duration{};
  // The edge transport keeps a frame, and may pause its host, for as long as it waits for a silent peer.
  const Duration at_edge = lab.has_edge_transport() ? 2 * edge::patience_for(lab.base_rtt) : Duration{};
  return retries + watchdog + rerouting + at_edge + max_round_trip_hops * (delay + kilobytes(10) / slowest);
}

}  // namespace

Simulation::Simulation(const Lab& lab, SimulationOptions options)
    : lab_{lab},
      memory_{lab, options.whole_frames},
      paths_{lab,
             [this](WireId wire, FlowId flow) {
               return pauses_.time_paused(wire, lab_.priority_of(lab_.flows[flow].from), fabric_.now()) +
                      fabric_.nodes().time_starved(wire, fabric_.now());
             }},
      pauses_{lab, paths_},
      fault_ledger_{lab},
      traffic_{lab, memory_, *this},
      fabric_{lab, options.whole_frames, [this](NicId nic) -> auto& { return traffic_.transport().endpoint_of(nic); }},
      faults_{lab},
      recorder_{lab, options.samples},
      flow_headers_(has_dead_link(lab.faults) ? lab.flows.size() : 0),
      check_interval_{std::max<Duration>(100us, pause_time(PfcFrame::xoff_quanta, fastest_link(lab)) / 2)},
      stall_timeout_{stall_timeout_for(lab)} {
  traffic_.attach(fabric_);
  fabric_.observers().listen_to_pauses(
      [this](WireId wire, const PfcFrame& frame) { pauses_.on_pause_frame(wire, frame, fabric_); });
  fabric_.observers().listen_to_damage([this](WireId wire, const Packet& packet, const Damage& damage) {
    fault_ledger_.note(wire, packet, damage, fabric_.now());
  });
  if (options.timeline) timeline_.emplace(lab, fabric_, pauses_, Timeline::flows_to_show(lab, traffic_), 1us);
  if (options.audit) auditor_.emplace(lab, fabric_);
}

Simulation::~Simulation() = default;

const SwitchReport& Simulation::report_of(NodeId node) const { return reports_.at(node - lab_.topology.host_count()); }

std::vector<PathStep> Simulation::path_of(FlowId id, const FlowHeaders& headers) {
  const Flow& flow = lab_.flows[id];
  if (!flow.tree) return look_up_path(fabric_, flow.from, headers);
  const std::vector<WireId> up = path_to_root(lab_.topology, lab_.trees[*flow.tree], flow.from);
  std::vector<PathStep> steps(2 * up.size());
  for (std::size_t hop = 0; hop < up.size(); ++hop) {
    steps[hop].wire = up[hop];
    steps[steps.size() - 1 - hop].wire = reverse_of(up[hop]);
  }
  return steps;
}

void Simulation::on_flow_start(FlowId flow, const FlowHeaders& headers) {
  running_.emplace(flow, headers);
  if (!flow_headers_.empty()) flow_headers_[flow] = headers;
  paths_.enter(flow, path_of(flow, headers));
  last_change_ = std::max(last_change_, fabric_.now());
}

void Simulation::on_flow_end(FlowId flow) {
  running_.erase(flow);
  paths_.leave(flow);
  last_change_ = std::max(last_change_, fabric_.now());
}

Ending Simulation::run_to_end(const std::function<bool()>& should_continue) {
  while (true) {
    if (traffic_.ended() == lab_.flows.size()) return Ending::done;
    recorder_.sample(fabric_, traffic_);
    if (fabric_.now() >= lab_.end) return Ending::duration;
    run_due();
    if (stalled_) return Ending::stuck;
    if (!should_continue()) return Ending::interrupted;
    fabric_.engine().run(
        std::min({lab_.end, faults_.next_change(), fabric_.routing().next_event(), traffic_.next_start(),
                  recorder_.next_sample(), traffic_.open() == 0 ? never : next_check_}),
        Engine::events_between_calls);
  }
}

void Simulation::run_due() {
  bool rerouted = fabric_.routing().run_due();
  if (faults_.next_change() <= fabric_.now()) {
    last_change_ = fabric_.now();
    rerouted |= faults_.apply(fabric_);
  }
  if (rerouted) {
    last_change_ = fabric_.now();
    for (const auto& [flow, headers] : running_) paths_.move(flow, path_of(flow, headers));
  }
  traffic_.start_due();
  if (traffic_.open() > 0 && next_check_ <= fabric_.now()) check_progress();
}

void Simulation::check_progress() {
  const Time now = fabric_.now();
  fabric_.run_switch_timers();
  pauses_.find_deadlocks(fabric_);
  const Time on_grid = now - now.time_since_epoch() % check_interval_;
  next_check_ = on_grid + check_interval_;
  // Counting a great many flows' progress must not cost more than moving their frames, so while frames move the count
  // can wait.
  constexpr std::size_t few_flows = 256;
  const std::uint64_t hops = fabric_.links().packet_hops();
  const bool frames_move = std::exchange(hops_at_check_, hops) != hops;
  if (frames_move && running_.size() > few_flows + (hops - hops_at_count_)) return;
  hops_at_count_ = hops;
  std::uint64_t progress = 0;
  for (const auto& [flow, headers] : running_) {
    const FlowCounters counters = traffic_.counters(flow);
    progress += (counters.arrived + counters.delivered).count;
  }
  if (std::exchange(progress_, progress) != progress) last_progress_ = now;
  const Duration quiet = now - std::max({last_progress_, last_change_, traffic_.gates().last_opening()});
  stalled_ = quiet > stall_timeout_ && !faults_.may_unblock_flows() && traffic_.next_start() == never &&
             !traffic_.gates().is_computing();
  // While nothing moves there is less to see, so the checks come less often.
  next_check_ += check_interval_ * (quiet / check_interval_ / 16);
}

/// Whether the flow waits in a deadlock that nothing will break.
bool Simulation::is_trapped(FlowId flow) const {
  return std::ranges::any_of(pauses_.deadlocks(), [&](const PauseLedger::Deadlock& deadlock) {
    const auto has_watchdog = [&](WireId wire) { return lab_.port_of(wire).watchdog.has_value(); };
    const auto on_path = [&](WireId wire) { return paths_.crosses(flow, wire); };
    return deadlock.standing && !faults_.may_unblock_flows() && std::ranges::none_of(deadlock.cycle, has_watchdog) &&
           std::ranges::any_of(deadlock.cycle, on_path);
  });
}

Result Simulation::run_flows_only(const std::function<bool()>& should_continue) {
  Result result;
  result.ending = run_to_end(should_continue);
  result.end = fabric_.now();
  if (result.ending == Ending::done) {
    result.end = Time{};
    for (FlowId flow = 0; flow < lab_.flows.size(); ++flow)
      result.end = std::max(result.end, traffic_.progress(flow).end);
  }
  result.start = std::min(lab_.first_start(), result.end);
  if (timeline_) timeline_->finish(fabric_.now());
  result.packet_hops = fabric_.links().packet_hops();
  result.convergence = fabric_.routing().episodes();
  if (!running_.empty()) pauses_.find_deadlocks(fabric_);
  for (const auto& [flow, headers] : running_) paths_.leave(flow);
  collect_flows(result);
  result.jobs = measure_jobs(lab_, result.flows, traffic_.gates().openings());
  return result;
}

Result Simulation::run(const std::function<bool()>& should_continue, const ControlRunOptions& options) {
  Result result = run_flows_only(should_continue);
  const Ideal ideal = collect_ideal(result);
  for (NodeId node = lab_.topology.host_count(); node < lab_.topology.node_count(); ++node)
    reports_.push_back(fabric_.nodes().switch_at(node).report(fabric_.now()));
  collect_wires(lab_, fabric_, pauses_, reports_, result);
  if (auditor_) result.audit = audit(result.ending, should_continue);
  result.verification = memory_.verification();
  for (const char* reason : {"host_bad_icrc", "host_bad_crc", "uet_bad_crc"}) {
    if (result.drops.contains(reason)) result.verification.wrong_packets += result.drops.at(reason);
  }
  if (!flow_headers_.empty()) trace_healthy_paths();
  is_explaining_ = true;
  Explanation explanation = explain({lab_, result, ideal, paths_, pauses_, fault_ledger_},
                                    budgeted_control_runs(lab_, result, options, should_continue));
  result.findings = std::move(explanation.findings);
  result.faults = std::move(explanation.faults);
  return result;
}

/// A dead link shows in the flows that had to go another way.
void Simulation::trace_healthy_paths() {
  fabric_.restore_routes();
  for (FlowId flow = 0; flow < flow_headers_.size(); ++flow) {
    if (!paths_.path_of(flow).empty()) paths_.compare_with_healthy(flow, path_of(flow, flow_headers_[flow]));
  }
}

Audit Simulation::audit(Ending ending, const std::function<bool()>& should_continue) {
  if (ending == Ending::done) auditor_->drain(faults_, stall_timeout_, should_continue);
  return auditor_->audit();
}

void Simulation::collect_flows(Result& result) {
  result.flows.reserve(lab_.flows.size());
  for (FlowId id = 0; id < lab_.flows.size(); ++id) {
    const Traffic::Progress& progress = traffic_.progress(id);
    const FlowCounters counters = traffic_.counters(id);
    FlowResult& flow = result.flows.emplace_back();
    const bool stuck = progress.state == FlowState::running && (result.ending == Ending::stuck || is_trapped(id));
    flow.state = stuck ? FlowState::stuck : progress.state;
    flow.error = progress.error;
    flow.delivered = counters.delivered;
    flow.size = flow.state == FlowState::done ? flow.delivered : lab_.flows[id].size.value_or(flow.delivered);
    flow.end = std::min(progress.end, result.end);
    flow.start = progress.state == FlowState::waiting ? lab_.flows[id].start : progress.start;
    flow.elapsed = progress.busy_by(flow.end);
    flow.retransmits = counters.retransmits;
    flow.timeouts = counters.timeouts;
    flow.cnps = counters.cnps_received;
    result.retransmits += flow.retransmits;
    result.cnps += counters.cnps_sent;
  }
}

Ideal Simulation::collect_ideal(Result& result) {
  std::vector<Bytes> sizes(result.flows.size());
  std::ranges::transform(result.flows, sizes.begin(), &FlowResult::size);
  Ideal ideal = compute_ideal(lab_, sizes);
  result.ideal = ideal.finish;
  for (FlowId id = 0; id < lab_.flows.size(); ++id) result.flows[id].ideal = ideal.flows[id].time;
  return ideal;
}

}  // namespace weft::lab
