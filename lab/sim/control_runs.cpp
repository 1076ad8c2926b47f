#include "lab/sim/control_runs.hpp"

#include <algorithm>

#include "lab/sim/simulation.hpp"
#include "lab/workload/reduction_trees.hpp"
#include "os/memory.hpp"

namespace weft::lab {
namespace {

/// Work is counted in packet-hops. This many take about a second of CPU.
constexpr std::uint64_t work_for_any_lab = 1'500'000;
/// Beyond `work_for_any_lab`, a lab of any size has this many runs for its suspects.
constexpr std::size_t runs_for_suspects = 4;
/// One run measures all the suspects that are left together, and another narrows them down.
constexpr std::size_t runs_kept_for_group = 2;

/// What a run costs besides moving data frames, as the packet-hops that take as long.
std::uint64_t overhead_of(const Lab& lab, const Result& result) {
  constexpr std::uint64_t per_wire = 100;
  constexpr std::uint64_t per_flow = 20;
  std::uint64_t work = per_wire * lab.topology.wire_count() + per_flow * lab.flows.size() + result.pauses;
  for (const Convergence& convergence : result.convergence) work += static_cast<std::uint64_t>(convergence.bytes.count);
  return work;
}

/// Reduction trees are planned around the links that are down as they start. Throws InputError.
void replan_trees(Lab& lab, const ControlRunOptions& options) {
  for (ReductionTree& tree : lab.trees) tree.up.clear();
  grow_trees(lab);
  MemoryBudget budget{options.memory, false};
  share_aggregation_memory(*options.document, lab, budget);
  for (NodeId node = lab.topology.host_count(); node < lab.topology.node_count(); ++node) {
    SwitchConfig config = std::move(lab.plan_of(node).config);
    config.features.trees = trees_at(lab, node);
    lab.plan_of(node) = plan_switch(std::move(config), {.seed = lab.seed});
  }
}

class ControlRuns {
 public:
  ControlRuns(const Lab& lab, const Result& result, const ControlRunOptions& options,
              const std::function<bool()>& should_continue)
      : lab_{lab}, result_{result}, options_{options}, should_continue_{should_continue} {}

  std::variant<Result, Unmeasured> operator()(const std::function<std::vector<Fault>()>& faults, RunPurpose purpose) {
    if (result_.ending == Ending::interrupted || !should_continue_()) return Unmeasured::interrupted;
    if (!fits_) return Unmeasured::out_of_memory;
    if (!take_run(purpose)) return Unmeasured::out_of_runs;
    Lab repaired = lab_;
    repaired.faults = faults();
    try {
      if (!lab_.trees.empty() && has_dead_link(lab_.faults)) replan_trees(repaired, options_);
    } catch (const InputError&) {
      return Unmeasured::no_tree;
    }
    // Flows that a fault stopped may have far more to send without it.
    const std::uint64_t max_hops = spare_work_ + (purpose == RunPurpose::check ? 0 : 2 * expected_work_);
    Simulation simulation{repaired};
    Result control = simulation.run_flows_only(
        [&] { return simulation.fabric().links().packet_hops() <= max_hops && should_continue_(); });
    spare_work_ -= std::min(spare_work_, overhead_ + control.packet_hops);
    if (control.ending == Ending::interrupted && !should_continue_()) return Unmeasured::interrupted;
    return control;
  }

 private:
  bool take_run(RunPurpose purpose) {
    if (!options_.max_runs && expected_work_ <= spare_work_) return true;
    const std::size_t kept = purpose == RunPurpose::group ? 0 : std::min(runs_kept_for_group, max_runs_ / 2);
    if (purpose == RunPurpose::check || runs_taken_ + kept >= max_runs_) return false;
    ++runs_taken_;
    return true;
  }

  const Lab& lab_;
  const Result& result_;
  const ControlRunOptions& options_;
  const std::function<bool()>& should_continue_;
  // The first run is still held, and a control run may fill more buffers than it did.
  bool fits_ = !lab_.faults.empty() && 3 * peak_resident_memory() < options_.memory;
  std::uint64_t overhead_ = overhead_of(lab_, result_);
  std::uint64_t expected_work_ = overhead_ + result_.packet_hops;
  std::uint64_t spare_work_ = work_for_any_lab;
  std::size_t max_runs_ = options_.max_runs.value_or(runs_for_suspects);
  std::size_t runs_taken_ = 0;  // the runs that count against `max_runs_`
};

}  // namespace

ControlRun budgeted_control_runs(const Lab& lab, const Result& result, const ControlRunOptions& options,
                                 const std::function<bool()>& should_continue) {
  return ControlRuns{lab, result, options, should_continue};
}

}  // namespace weft::lab
