#pragma once

#include <array>
#include <map>

#include "lab/report/explain/fault_costs.hpp"

namespace weft::lab {

/// How a flow or a job met a fault.
struct Exposure {
  std::array<FaultLedger::Crossings, 2> crossings{};  // its frames, on the link's even wire and on its odd one
  bool went_further = false;                          // than it would in a healthy fabric

  const FaultLedger::Crossings& on(WireId wire) const { return crossings.at(direction_of(wire)); }
  FaultLedger::Crossings both_ways() const { return FaultLedger::Crossings{crossings[0]} += crossings[1]; }
};

/// The most that a fault can have cost a flow or a job.
struct CostBound {
  Duration direct{};    // of its excess, by the fault's own working
  Duration detour{};    // of its detour
  double knock_on = 0;  // the share of the rest of its excess that the fault set off

  bool operator==(const CostBound&) const = default;
};

/// Knows how each kind of fault takes time.
class FaultEstimator {
 public:
  /// The arguments must outlive it.
  FaultEstimator(const Evidence& evidence, const FaultSite& site);
  CostBound bound_for(const Breakdown& breakdown, const Exposure& exposure) const;
  /// The wires beyond its link that a fault loaded with duplicates, and with how many bytes at most.
  const std::map<WireId, Bytes>& copies() const { return copies_; }

 private:
  class Assessment;

  void follow_copies(WireId wire);

  const Evidence& evidence_;
  const FaultSite& site_;
  Exposure everyone_;
  std::map<WireId, Bytes> copies_;
  std::uint64_t overflows_beside_ = 0;  // at the two ends of the link
};

}  // namespace weft::lab
