#pragma once

#include <map>
#include <vector>

#include "lab/sim/fabric.hpp"

namespace weft::lab {

/// Begins and ends a lab's faults on time. Where they overlap, the slowest speed wins and all else adds up.
class FaultSchedule {
 public:
  /// The lab must outlive it.
  explicit FaultSchedule(const Lab& lab);

  Time next_change() const { return changes_.empty() ? never : changes_.begin()->first; }
  /// Whether a change is to come that could free a stuck flow: the end of a fault, or new routes.
  bool may_bring_relief() const;
  /// Makes the changes that are due. Returns whether routes changed.
  bool apply(Fabric& fabric);

 private:
  void refresh(WireId wire, Fabric& fabric);

  const Lab& lab_;
  std::vector<Impairment> impairments_;
  std::map<WireId, std::vector<Impairment*>> by_wire_;
  std::multimap<Time, const Fault*> changes_;
};

}  // namespace weft::lab
