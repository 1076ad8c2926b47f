#pragma once

#include <vector>

#include "lab/report/explain/pause_ledger.hpp"
#include "lab/sim/traffic.hpp"

namespace weft::lab {

/// A coarse history of every wire and a few flows, for a report. It cannot know how long the run will be, so each time
/// that it is full it keeps every other sample, and looks half as often.
class Timeline {
 public:
  /// All but the queues are totals since the start.
  struct Sample {
    Time time;
    std::vector<Bytes> queues{};     // by wire: the deepest that was seen since the sample before
    std::vector<Bytes> sent{};       // by wire
    std::vector<Bytes> delivered{};  // of flows()
    Duration host_links_held{};      // by pauses or for want of credit
    Duration fabric_links_held{};
  };

  struct Flows {
    std::vector<FlowId> ids;
    std::function<Bytes(FlowId)> delivered;
  };

  /// A few of a simulation's flows. The traffic must outlive them.
  static Flows flows_to_show(const Lab& lab, const Traffic& traffic);

  /// The references must outlive it.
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
