#pragma once

#include <list>
#include <map>
#include <vector>

#include "lab/sim/fabric.hpp"

namespace weft::lab {

/// Begins and ends a lab's faults on time. Where faults overlap, the slowest speed wins and all else adds up.
class FaultSchedule {
 public:
  /// The lab must outlive this object.
  explicit FaultSchedule(const Lab& lab);

  Time next_change() const { return changes_.empty() ? never : changes_.begin()->first; }
  /// Whether a change is to come that could free a stuck flow: the end of a fault, or new routes.
  bool may_unblock_flows() const;
  std::vector<Fault> active_faults(Time now) const;
  /// Makes the changes that are due. Returns whether routes changed.
  bool apply(Fabric& fabric);

  // impose() and lift() leave it to their caller to reroute.
  /// Adds a fault that takes the place of those of its kind that are now on its wires.
  void impose(const Fault& fault, Fabric& fabric);
  /// Takes the faults that have begun off the wires.
  void lift(const std::vector<WireId>& wires, Fabric& fabric);

 private:
  struct Entry {
    Entry(Fault given, std::uint64_t seed) : fault{std::move(given)}, impairment{fault, seed} {}

    Fault fault;
    Impairment impairment;
  };

  void add(const Fault& fault);
  /// Returns whether any of the changes took a link down or up.
  bool make_due_changes(Fabric& fabric);
  /// Takes the faults of one kind, or of every kind, off the wires.
  void take_off(const std::vector<WireId>& wires, std::optional<std::size_t> kind, Fabric& fabric);
  void refresh(WireId wire, Fabric& fabric);

  const Lab& lab_;
  std::list<Entry> entries_;
  std::map<WireId, std::vector<Impairment*>> by_wire_;
  std::multimap<Time, const Fault*> changes_;
};

}  // namespace weft::lab
