#pragma once

#include <vector>

#include "lab/report/explain/evidence.hpp"

namespace weft::lab {

/// One wire, or all the wires that lead out of a leaf or a pod, or into it.
using BottleneckId = std::uint32_t;

/// The places where flows may have to share. A wire's id is also that of its bottleneck.
class Bottlenecks {
 public:
  struct Cut {
    std::vector<NodeId> leaves;  // the leaves inside the cut
    std::vector<WireId> wires;
    bool inward = false;
  };

  explicit Bottlenecks(const Topology& topology);

  BottleneckId count() const { return topology_.wire_count() + static_cast<BottleneckId>(cuts_.size()); }
  /// Null for a bottleneck that is a single wire.
  const Cut* cut_at(BottleneckId id) const {
    return id < topology_.wire_count() ? nullptr : &cuts_[id - topology_.wire_count()];
  }
  std::vector<WireId> wires_of(BottleneckId id) const {
    return cut_at(id) != nullptr ? cut_at(id)->wires : std::vector<WireId>{id};
  }
  /// The speed of all the bottleneck's wires together.
  Rate speed_of(BottleneckId id) const;
  /// The cuts that every path between two NICs crosses.
  std::vector<BottleneckId> cuts_between(NicId from, NicId to) const;

 private:
  /// For each switch of a group, the cut that leads out of the group. The cut that leads in has the next id.
  using Level = std::vector<BottleneckId>;

  void add_group(const std::vector<NodeId>& switches, Level& level);

  const Topology& topology_;
  std::vector<Cut> cuts_;
  std::vector<Level> levels_;  // the level of leaves, then the level of pods
};

/// How many bytes some flows had sent by each moment, if each sent at an even pace.
class LoadCurve {
 public:
  struct Load {
    Interval interval;
    Bytes size;
  };

  explicit LoadCurve(const std::vector<Load>& loads);
  Bytes within(const Interval& interval) const;

 private:
  struct Point {
    Time time;
    double slope = 0;  // bytes a nanosecond, from this point on
    double total = 0;
  };

  double total_at(Time time) const;

  std::vector<Point> points_;
};

}  // namespace weft::lab
