#pragma once

#include <vector>

#include "lab/report/explain/breakdown.hpp"
#include "lab/report/explain/control_run.hpp"

namespace weft::lab {

/// A cost below this share of a flow's time is the ordinary jitter of sharing.
inline constexpr double min_cost = 0.05;

/// What one cause cost the flows and jobs that it held up.
struct Cost {
  Duration time{};                   // the time that `worst` lost
  const Breakdown* worst = nullptr;  // the flow or job that lost the most
  std::vector<const Breakdown*> all{};
  bool is_measured = false;  // the cost comes from a control run

  void add(const Breakdown& breakdown, Duration lost, double min_share = min_cost);
  explicit operator bool() const { return worst != nullptr; }
};

inline bool is_on_host(const Fault& fault) {
  return std::holds_alternative<SlowReceiver>(fault.effect) || std::holds_alternative<PauseStorm>(fault.effect);
}

/// The faults of one kind on one link or host, which may come and go.
struct FaultSite {
  WireId wire = 0;  // the direction that was harmed most; for a host, the wire into it
  std::vector<const Fault*> faults{};
  FaultLedger::Counts crossed{};  // the frames that crossed while a fault was active
  Cost cost{};
  Duration estimate{};  // the cost as estimated from the first run alone
  Unmeasured why_unmeasured = Unmeasured::out_of_runs;
  bool is_in_group = false;
  bool crowded_others = false;  // in a live run, flows were seen to queue for the links beside this dead one

  bool is_suspected() const { return estimate > Duration{}; }
  /// Whether control runs showed that these faults cost nothing.
  bool is_cleared() const { return cost.is_measured && !cost && !is_in_group; }
};

/// Faults that were measured to cost more together than their own control runs, if they had any, account for.
struct FaultGroup {
  std::vector<FaultSite*> members{};  // the likeliest cause comes first
  Cost cost{};
  bool each_counts = false;  // less is gained if any one member is not repaired
};

struct FaultCosts {
  std::vector<FaultSite> sites;
  std::vector<FaultGroup> groups;
  // The next two members give a part of each breakdown's excess.
  std::vector<Duration> direct;  // the time that faults took themselves
  std::vector<Duration> in_all;  // that time, with the knock-on effects
};

/// Charges each fault with the time that a control run without it gains. The fault's estimate chooses the runs, and
/// stands in where there can be none. An estimate counts only time that the flows which met the fault did lose, and no
/// more than the fault could have taken.
FaultCosts charge_faults(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run);

}  // namespace weft::lab
