#include "lab/sim/recorder.hpp"

#include "lab/sim/fabric.hpp"

namespace weft::lab {

Recorder::Recorder(const Lab& lab, bool wanted) : lab_{lab}, wanted_{wanted} {
  if (!lab.recording) return;
  next_ = Time{lab.recording->every};
  last_delivered_.resize(lab.recording->flows.size());
  last_sent_.resize(lab.recording->queues.size());
}

void Recorder::sample(Fabric& fabric, const Traffic& traffic) {
  const Time now = fabric.now();
  if (now < next_ || !lab_.recording) return;
  const Recording& recording = *lab_.recording;
  next_ += recording.every;
  if (!wanted_ || full_at_) return;
  const auto rate_since = [&](Bytes& last, Bytes total) {
    return (total - std::exchange(last, total)) / recording.every;
  };

  for (std::size_t index = 0; index < recording.flows.size(); ++index) {
    const FlowId flow = recording.flows[index];
    const Traffic::Progress& progress = traffic.progress(flow);
    if (progress.state == FlowState::waiting || progress.end < now - recording.every) continue;
    // Acknowledgements come in steps of many packets, so the receiver's count is the smoother one.
    const FlowCounters counters = traffic.counters(flow);
    const Bytes delivered = std::max(counters.arrived, counters.delivered);
    flows_.push_back({now, flow, delivered, rate_since(last_delivered_[index], delivered),
                      traffic.transport().allowed_rate(flow, now)});
  }
  for (std::size_t index = 0; index < recording.queues.size(); ++index) {
    const WireId wire = recording.queues[index];
    QueueSample sample{now, wire, false, {}, rate_since(last_sent_[index], fabric.links().use_of(wire).bytes)};
    for (const Priority priority : PrioritySet::all()) {
      const PriorityState state = fabric.queue_state(wire, priority);
      sample.depth += state.queue;
      sample.paused |= state.paused;
    }
    queues_.push_back(sample);
  }
  if (flows_.size() + queues_.size() >= max_samples) full_at_ = now;
}

}  // namespace weft::lab
