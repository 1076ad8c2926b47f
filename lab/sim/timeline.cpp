#include "lab/sim/timeline.hpp"

#include "lab/sim/fabric.hpp"

namespace weft::lab {
namespace {

constexpr std::size_t max_flows = 8;
constexpr std::size_t max_wire_samples = 10'000'000;

}  // namespace

Timeline::Flows Timeline::flows_to_show(const Lab& lab, const Traffic& traffic) {
  Flows flows{{}, [&traffic](FlowId flow) {
                const FlowCounters counters = traffic.counters(flow);
                return std::max(counters.arrived, counters.delivered);
              }};
  // The largest flows last long enough to show, and among equals an even spread is fairest.
  const auto size_of = [&](FlowId flow) { return lab.flows[flow].size.value_or(Bytes{std::int64_t{1} << 60}); };
  const std::size_t count = std::min(max_flows, lab.flows.size());
  for (std::size_t part = 0; part < count; ++part) {
    auto largest = static_cast<FlowId>(part * lab.flows.size() / count);
    for (FlowId flow = largest; flow < (part + 1) * lab.flows.size() / count; ++flow) {
      if (size_of(flow) > size_of(largest)) largest = flow;
    }
    flows.ids.push_back(largest);
  }
  return flows;
}

Timeline::Timeline(const Lab& lab, Fabric& fabric, const PauseLedger& pauses, Flows flows, Duration first_interval)
    : lab_{lab},
      fabric_{fabric},
      pauses_{pauses},
      max_samples_{std::clamp<std::size_t>(max_wire_samples / lab.topology.wire_count(), 16, 256) | 1},
      interval_{first_interval},
      flows_{std::move(flows)} {
  fabric.observers().sample_from(lab.first_start(), [this](Time now) { return take_sample(now); });
}

void Timeline::finish(Time now) {
  if (samples_.empty() || now > samples_.back().time) samples_.push_back(sample_at(now));
}

Time Timeline::take_sample(Time now) {
  samples_.push_back(sample_at(now));
  if (samples_.size() == max_samples_) {
    for (std::size_t kept = 2; kept < samples_.size(); kept += 2) {
      std::vector<Bytes>& queues = samples_[kept].queues;
      std::ranges::transform(queues, samples_[kept - 1].queues, queues.begin(), std::ranges::max);
      samples_[kept / 2] = std::move(samples_[kept]);
    }
    samples_.resize(samples_.size() / 2 + 1);
    interval_ *= 2;
  }
  return now + interval_;
}

Timeline::Sample Timeline::sample_at(Time now) const {
  const Topology& topology = lab_.topology;
  Sample sample{now, std::vector<Bytes>(topology.wire_count())};
  sample.sent.reserve(topology.wire_count());
  for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
    for (const Priority priority : topology.is_host(topology.wires()[wire].from) ? PrioritySet{} : PrioritySet::all()) {
      sample.queues[wire] += fabric_.queue_state(wire, priority).queue;
    }
    sample.sent.push_back(fabric_.links().use_of(wire).bytes);
    (topology.joins_switches(wire) ? sample.fabric_links_held : sample.host_links_held) +=
        std::max(pauses_.totals_of(wire, now).paused, fabric_.nodes().time_starved(wire, now));
  }
  for (const FlowId flow : flows_.ids) sample.delivered.push_back(flows_.delivered(flow));
  return sample;
}

}  // namespace weft::lab
