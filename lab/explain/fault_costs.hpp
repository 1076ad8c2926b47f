#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "lab/explain/breakdown.hpp"

namespace weft::lab {

/// A smaller share of a flow's time is the ordinary jitter of sharing.
inline constexpr double least_cost = 0.05;

/// What one cause cost the flows and jobs that it held up.
struct Cost {
  Duration time{};                   // of the one that it cost the most
  const Breakdown* worst = nullptr;  // which is that one
  std::vector<const Breakdown*> all{};
  bool is_measured = false;  // by a control run

  void add(const Breakdown& breakdown, Duration lost, double least_share = least_cost);
  explicit operator bool() const { return worst != nullptr; }
};

/// The faults of one kind on one link or host, which may come and go.
struct Culprit {
  WireId wire = 0;  // the direction that it harmed most; for a host, the wire into it
  std::vector<const Fault*> faults{};
  FaultLedger::Counts crossed{};  // while a fault stood
  Cost cost{};
  Duration estimate{};  // of its cost, from the one run

  bool is_suspected() const { return estimate > Duration{}; }
};

/// Runs the lab again with the faults that `faults` makes, or gives nothing if that would cost too much. It will spend
/// more on an estimate that is `in_doubt`. Only the result's flows and times are filled in.
using ControlRun =
    std::function<std::optional<Result>(const std::function<std::vector<Fault>()>& faults, bool in_doubt)>;

struct FaultCosts {
  std::vector<Culprit> culprits;
  // By breakdown, the part of its excess:
  std::vector<Duration> direct;  // that faults took themselves
  std::vector<Duration> in_all;  // and with what they set off
};

/// A fault is charged with what a control run without it gains. With no such run, it is charged only with time that the
/// flows which met it did lose, and no more than it could have taken.
FaultCosts charge_faults(const Evidence& evidence, const Breakdowns& breakdowns, const ControlRun& control_run);

}  // namespace weft::lab
