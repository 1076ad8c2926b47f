#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lab/report/explain/fault_costs.hpp"

namespace weft::lab {

using Findings = std::vector<Finding>;

struct Explanation {
  Findings findings;
  std::vector<FaultResult> faults;
};

/// Explains a simulation. Faults that cost much come first, then what made the run fail, then the other causes by the
/// time that they cost, and last what was merely seen. Each kind of finding is limited to its worst few.
Explanation explain(const Evidence& evidence, const ControlRun& control_run);

/// Explains a live run, whose evidence has observations. Its findings say what was seen, and none has a cost. The kinds
/// that rest on a flow's lateness alone are left out. Faults come first, then failures, then the rest.
Findings explain_observed(const Evidence& evidence);

/// The evidence, with what it shows of where the time went.
struct Analysis : Evidence {
  Analysis(const Evidence& evidence, const ControlRun& control_run);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  Bottlenecks bottlenecks{lab.topology};
  Breakdowns breakdowns = break_down(*this, bottlenecks);
  FaultCosts fault_costs;
  std::map<WireId, Cost> sharing_costs;  // the costs of incasts and of ECMP's collisions

  std::optional<Duration> cost_of_sharing(WireId wire) const;
  /// Whether a fault or the topology, and so no healthy link, accounts for most of a flow's lateness.
  bool has_deeper_cause(FlowId flow) const;
  /// Ends a finding's text with what the cause cost, and whom. In a live run, only the finding's flows are filled in.
  Finding with_cost(Finding finding, const Cost& cost, std::string_view lead = "That cost") const;
};

inline constexpr std::size_t max_per_kind = 3;
/// A smaller ratio between two times is the ordinary jitter of sharing.
inline constexpr double min_notable_ratio = 1.2;

// Each function below adds some kinds of findings. They are grouped by the file that defines them.
void explain_faults(const Analysis& evidence, Findings& findings);
void explain_met_faults(const Analysis& evidence, Findings& findings);
std::vector<FaultResult> list_faults(const Analysis& evidence);

void explain_oversubscription(const Analysis& evidence, Findings& findings);
void explain_long_links(const Analysis& evidence, Findings& findings);

void explain_control_cost(const Analysis& evidence, Findings& findings);
void explain_lost_control(const Analysis& evidence, Findings& findings);

void explain_deadlocks(const Analysis& evidence, Findings& findings);
void explain_congestion(const Analysis& evidence, Findings& findings);
void explain_victims(const Analysis& evidence, Findings& findings);
void explain_credits(const Analysis& evidence, Findings& findings);
/// What the pauses or the withheld credit of the host at the end of a wire did.
std::string describe_host_pauses(const Evidence& evidence, WireId wire);

void explain_jobs(const Analysis& evidence, Findings& findings);

void explain_corruption(const Analysis& evidence, Findings& findings);
void explain_unfinished(const Analysis& evidence, Findings& findings);
void explain_reordering_wait(const Analysis& evidence, Findings& findings);
void explain_drops(const Analysis& evidence, Findings& findings);

void explain_convergence(const Analysis& evidence, Findings& findings);

void explain_straggler(const Analysis& evidence, Findings& findings);
void explain_collisions(const Analysis& evidence, Findings& findings);

void explain_trims(const Analysis& evidence, Findings& findings);
void explain_edge_transport(const Analysis& evidence, Findings& findings);

/// The fault sites of a live run, whose lab has only the faults that traffic met.
FaultCosts observed_faults(const Evidence& evidence, const Breakdowns& breakdowns);
/// Names the hosts that dead links cut off, since a job that cannot connect has no flow to show that.
void explain_cut(const Analysis& evidence, Findings& findings);
void explain_unready_receivers(const Analysis& evidence, Findings& findings);
/// The end of a sentence that has said how many packets were sent again.
std::string explain_live_repeats(const Analysis& evidence, std::uint64_t timeouts);

void explain_no_pauses(const Analysis& evidence, Findings& findings);
void explain_no_marks(const Analysis& evidence, Findings& findings);
void explain_no_cnps(const Analysis& evidence, Findings& findings);

}  // namespace weft::lab
