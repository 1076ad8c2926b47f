#pragma once

#include <vector>

#include "lab/report/explain/breakdown.hpp"
#include "lab/report/explain/control_run.hpp"

namespace weft::lab {

/// A smaller share of a flow's time is the ordinary jitter of sharing.
inline constexpr double min_cost = 0.05;

/// What one cause cost the flows and jobs that it held up.
struct Cost {
  Duration time{};                   // of the one that it cost the most
  const Breakdown* worst = nullptr;  // which is that one
  std::vector<const Breakdown*> all{};
  bool is_measured = false;  // by a control run

  void add(const Breakdown& breakdown, Duration lost, double min_share = min_cost);
  explicit operator bool() const { return worst != nullptr; }
};

inline bool is_on_host(const Fault& fault) {
  return std::holds_alternative<SlowReceiver>(fault.effect) || std::holds_alternative<PauseStorm>(fault.effect);
}

/// The faults of one kind on one link or host, which may come and go.
struct FaultSite {
  WireId wire = 0;  // the direction that it harmed most; for a host, the wire into it
  std::vector<const Fault*> faults{};
  FaultLedger::Counts crossed{};  // while a fault stood
  Cost cost{};
  Duration estimate{};  // of its cost, from the one run
  Unmeasured why_unmeasured = Unmeasured::out_of_runs;
  bool is_in_group = false;
  bool crowded_others = false;  // in a live run, flows were seen to queue for the links beside this dead one

  bool is_suspected() const { return estimate > Duration{}; }
  /// Whether control runs showed that it cost nothing.
  bool is_cleared() const { return cost.is_measured && !cost && !is_in_group; }
};

/// Faults that were measured to cost more together than their own control runs, if they had any, account for.
struct FaultGroup {
  std::vector<FaultSite*> members{};  // the likeliest first
  Cost cost{};
  bool each_counts = false;  // less is gained if any one of them is not mended
};

struct FaultCosts {
  std::vector<FaultSite> sites;
  std::vector<FaultGroup> groups;
  // By breakdown, the part of its excess:
  std::vector<Duration> direct;  // that faults took themselves
  std::vector<Duration> in_all;  // and with what they set off
};

/// A fault is charged with what a control run without it gains. Its estimate, which chooses the runs and stands in
/// where there can be none, is only time that the flows which met it did lose, and no more than it could have taken.
FaultCosts charge_faults(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run);

}  // namespace weft::lab
