#pragma once

#include <array>
#include <map>

#include "lab/report/explain/fault_costs.hpp"

namespace weft::lab {

/// How a flow or a job met a fault.
struct Exposure {
  std::array<FaultLedger::Crossings, 2> crossings{};  // its frames on the link, by direction_of()
  bool went_further = false;                          // its path was longer than in a healthy fabric

  const FaultLedger::Crossings& on(WireId wire) const { return crossings.at(direction_of(wire)); }
  FaultLedger::Crossings both_ways() const { return FaultLedger::Crossings{crossings[0]} += crossings[1]; }
};

/// The most that a fault can have cost a flow or a job.
struct CostBound {
  Duration direct{};    // the part of the breakdown's excess that the fault itself took
  Duration detour{};    // the part of the breakdown's detour
  double knock_on = 0;  // the share of the rest of its excess that the fault set off

  bool operator==(const CostBound&) const = default;
};

/// Estimates what a site's faults cost, from how each kind of fault takes time.
class FaultEstimator {
 public:
  /// The arguments must outlive this object.
  FaultEstimator(const Evidence& evidence, const FaultSite& site);
  CostBound bound_for(const Breakdown& breakdown, const Exposure& exposure) const;
  /// The wires beyond the fault's link that it loaded with duplicates, and the most bytes that each can have carried.
  const std::map<WireId, Bytes>& copies() const { return copies_; }

 private:
  class Assessment;

  void follow_copies(WireId wire);

  const Evidence& evidence_;
  const FaultSite& site_;
  Exposure everyone_;
  std::map<WireId, Bytes> copies_;
  std::uint64_t overflows_beside_ = 0;  // overflows in the nodes at the two ends of the link
};

}  // namespace weft::lab
