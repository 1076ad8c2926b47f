#pragma once

#include <vector>

#include "lab/report/explain/pause_ledger.hpp"
#include "lab/sim/traffic.hpp"

namespace weft::lab {

/// A coarse history of every wire and a few flows, for a report. The timeline cannot know how long the run will be, so
/// each time that it is full it keeps every other sample, and samples half as often.
class Timeline {
 public:
  /// All but the queues are totals since the start.
  struct Sample {
    Time time;
    std::vector<Bytes> queues{};     // each wire's deepest queue since the previous sample
    std::vector<Bytes> sent{};       // bytes sent on each wire
    std::vector<Bytes> delivered{};  // bytes delivered for each of flows()
    Duration host_links_held{};      // time that hosts' links were paused or waited for credits
    Duration fabric_links_held{};
  };

  struct Flows {
    std::vector<FlowId> ids;
    std::function<Bytes(FlowId)> delivered;
  };

  /// Chooses a few of a simulation's flows. The traffic must outlive the result.
  static Flows flows_to_show(const Lab& lab, const Traffic& traffic);

  /// The references must outlive this object.
  Timeline(const Lab& lab, Fabric& fabric, const PauseLedger& pauses, Flows flows, Duration first_interval);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  void finish(Time now);

  const std::vector<Sample>& samples() const { return samples_; }
  const std::vector<FlowId>& flows() const { return flows_.ids; }

 private:
  Time take_sample(Time now);
  Sample sample_at(Time now) const;

  const Lab& lab_;
  const Fabric& fabric_;
  const PauseLedger& pauses_;
  std::size_t max_samples_;
  Duration interval_;
  Flows flows_;
  std::vector<Sample> samples_;
};

}  // namespace weft::lab
