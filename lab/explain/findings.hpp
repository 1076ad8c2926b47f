#pragma once

#include <string>
#include <vector>

#include "lab/explain/pause_ledger.hpp"
#include "lab/result.hpp"

namespace weft::lab {

/// All that is known about a finished run.
struct Evidence {
  const Lab& lab;
  const Result& result;
  const PathLedger& paths;
  const PauseLedger& pauses;

  std::string name_of(WireId wire) const { return lab.topology.wire_name(wire); }
  /// Such as "flow 3 (h0 to h4)".
  std::string name_of_flow(FlowId flow) const;
  std::vector<FlowId> flows_over(WireId wire) const;
  /// What a fault slowed it to for most of that time, or else its own.
  Rate speed_between(WireId wire, Time from, Time until) const;
  Rate usual_speed_of(WireId wire) const { return speed_between(wire, Time{}, result.end); }
  /// The share of the time from the first of these flows' starts to the last of their ends, or with none, of
  /// the run.
  double busy_share(WireId wire, const std::vector<FlowId>& flows) const;
};

using Findings = std::vector<Finding>;

/// The gravest come first, and each kind is limited to its worst few.
Findings explain(const Evidence& evidence);

inline constexpr std::size_t most_of_a_kind = 3;
/// A smaller ratio between two times is the ordinary jitter of sharing.
inline constexpr double noticeably = 1.2;

// The kinds, by the file that makes them.
void explain_deadlocks(const Evidence& evidence, Findings& findings);
void explain_congestion(const Evidence& evidence, Findings& findings);
void explain_victims(const Evidence& evidence, Findings& findings);
void explain_credits(const Evidence& evidence, Findings& findings);

void explain_jobs(const Evidence& evidence, Findings& findings);

void explain_unfinished(const Evidence& evidence, Findings& findings);
void explain_drops(const Evidence& evidence, Findings& findings);

void explain_convergence(const Evidence& evidence, Findings& findings);

void explain_straggler(const Evidence& evidence, Findings& findings);
void explain_collisions(const Evidence& evidence, Findings& findings);

void explain_trims(const Evidence& evidence, Findings& findings);
void explain_slow_uet_hosts(const Evidence& evidence, Findings& findings);
void explain_bad_links(const Evidence& evidence, Findings& findings);
void explain_edge_transport(const Evidence& evidence, Findings& findings);

void explain_no_pauses(const Evidence& evidence, Findings& findings);
void explain_no_marks(const Evidence& evidence, Findings& findings);
void explain_no_cnps(const Evidence& evidence, Findings& findings);

}  // namespace weft::lab
