#pragma once

#include <vector>

#include "lab/sim/traffic.hpp"

namespace weft::lab {

/// Samples what a lab's `record` names. Looking changes nothing.
class Recorder {
 public:
  static constexpr std::size_t max_samples = 10'000'000;

  struct FlowSample {
    Time time;
    FlowId flow = 0;
    Bytes delivered;  // so far
    Rate goodput;     // since the last sample
    Rate allowed;     // by its host's congestion control
  };

  struct QueueSample {
    Time time;
    WireId wire = 0;
    bool paused = false;
    Bytes depth;  // of all priorities
    Rate sent;    // on the wire, since the last sample
  };

  /// The lab must outlive it. It keeps nothing unless it is `wanted`, but asks for the same moments.
  Recorder(const Lab& lab, bool wanted);

  Time next_sample() const { return next_; }
  void sample(Fabric& fabric, const Traffic& traffic);

  const std::vector<FlowSample>& flows() const { return flows_; }
  const std::vector<QueueSample>& queues() const { return queues_; }
  /// When it ran out of room, if it did.
  std::optional<Time> full_at() const { return full_at_; }

 private:
  const Lab& lab_;
  bool wanted_;
  Time next_ = never;
  std::optional<Time> full_at_;
  std::vector<Bytes> last_delivered_;
  std::vector<Bytes> last_sent_;
  std::vector<FlowSample> flows_;
  std::vector<QueueSample> queues_;
};

}  // namespace weft::lab
