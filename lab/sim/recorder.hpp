#pragma once

#include <vector>

#include "lab/sim/traffic.hpp"

namespace weft::lab {

/// Samples what a lab's `record` names. Sampling changes nothing in the run.
class Recorder {
 public:
  static constexpr std::size_t max_samples = 10'000'000;

  struct FlowSample {
    Time time;
    FlowId flow = 0;
    Bytes delivered;  // bytes delivered so far
    Rate goodput;     // the mean since the last sample
    Rate allowed;     // the rate that the sender's congestion control allows
  };

  struct QueueSample {
    Time time;
    WireId wire = 0;
    bool paused = false;
    Bytes depth;  // the sum over all priorities
    Rate sent;    // the wire's mean rate since the last sample
  };

  /// The lab must outlive the recorder. Unless samples are `wanted`, the recorder keeps nothing, but it asks for the
  /// same moments.
  Recorder(const Lab& lab, bool wanted);

  Time next_sample() const { return next_; }
  void sample(Fabric& fabric, const Traffic& traffic);

  const std::vector<FlowSample>& flows() const { return flows_; }
  const std::vector<QueueSample>& queues() const { return queues_; }
  /// When the recorder ran out of room, if it did.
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
