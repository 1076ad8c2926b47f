#pragma once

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

  void add(const Breakdown& breakdown, Duration lost, double least_share = least_cost);
  explicit operator bool() const { return worst != nullptr; }
};

/// The faults of one kind on one link or host, which may come and go.
struct Culprit {
  WireId wire = 0;  // the direction that it harmed most; for a host, the wire into it
  std::vector<const Fault*> faults{};
  FaultLedger::Counts crossed{};  // while a fault stood
  Cost cost{};
};

struct FaultCosts {
  std::vector<Culprit> culprits;
  // By breakdown, the part of its excess:
  std::vector<Duration> direct;  // that faults took themselves
  std::vector<Duration> in_all;  // and with what they set off
};

/// A fault is charged only with time that the flows which met it did lose, and no more than it could have taken.
FaultCosts charge_faults(const Evidence& evidence, const Breakdowns& breakdowns);

}  // namespace weft::lab
