#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "lab/report/measures.hpp"
#include "lab/report/page/page.hpp"

namespace weft::lab {
namespace {

constexpr std::size_t max_points = 200;
constexpr std::size_t max_queues = 5;
/// A browser cannot draw more wires than this, and a reader could not tell them apart.
constexpr WireId max_wires_drawn = 60'000;

double rounded(double value) { return std::round(value * 1000) / 1000; }

/// The points come closer towards the tail, which is what people look for.
Json describe_completion(const Result& result) {
  const std::vector<Duration> times = sorted_completion_times(result);
  Json points = Json::array();
  for (std::size_t index = 0; index < times.size();) {
    const std::size_t left = times.size() - 1 - index;
    points.push_back(
        {to_microseconds(times[index]), static_cast<double>(index + 1) / static_cast<double>(times.size())});
    index += std::max<std::size_t>(1, std::min(2 * times.size() / max_points, left / 8));
  }
  return points;
}

/// Lists `value(before, after)` for each interval between samples.
Json series(const Timeline& timeline, auto value) {
  const std::vector<Timeline::Sample>& samples = timeline.samples();
  Json values = Json::array();
  for (std::size_t index = 1; index < samples.size(); ++index)
    values.push_back(value(samples[index - 1], samples[index]));
  return values;
}

/// How fast `total(sample)` grew, for each nanosecond.
Json slopes(const Timeline& timeline, auto total) {
  return series(timeline, [&](const Timeline::Sample& before, const Timeline::Sample& after) {
    return rounded(static_cast<double>(total(after) - total(before)) /
                   static_cast<double>((after.time - before.time).count()));
  });
}

Json describe_timeline(const Lab& lab, const Timeline& timeline, const Result& result) {
  using Sample = Timeline::Sample;
  const Topology& topology = lab.topology;
  const std::vector<NicId> nics = topology.nics();
  const auto bits_into_hosts = [&](const Sample& sample) {
    Bytes sum;
    for (const NicId nic : nics) sum += sample.sent[topology.downlink_of(nic)];
    return 8 * sum.count;
  };
  Json all{
      {"time_us", series(timeline, [](const Sample& /*before*/,
                                      const Sample& after) { return to_microseconds(after.time.time_since_epoch()); })},
      {"delivered_gbps", slopes(timeline, bits_into_hosts)},
      {"held_host_links", slopes(timeline, [](const Sample& sample) { return sample.host_links_held.count(); })},
      {"held_fabric_links", slopes(timeline, [](const Sample& sample) { return sample.fabric_links_held.count(); })},
      {"queues", Json::array()},
      {"flows", Json::array()}};

  std::vector<WireId> ports(topology.wire_count());
  std::iota(ports.begin(), ports.end(), 0);
  std::erase_if(ports, [&](WireId wire) { return topology.is_host(topology.wires()[wire].from); });
  std::ranges::stable_sort(ports, std::greater{}, [&](WireId wire) {
    return std::pair{result.wires[wire].peak_queue, result.wires[wire].use.busy};
  });
  ports.resize(std::min(ports.size(), max_queues));
  for (const WireId wire : ports) {
    all["queues"].push_back(
        {{"link", topology.wire_name(wire)},
         {"bytes",
          series(timeline, [&](const Sample& /*before*/, const Sample& after) { return after.queues[wire].count; })},
         {"gbps", slopes(timeline, [&](const Sample& sample) { return 8 * sample.sent[wire].count; })}});
  }
  for (std::size_t index = 0; index < timeline.flows().size(); ++index) {
    const Flow& flow = lab.flows[timeline.flows()[index]];
    all["flows"].push_back(
        {{"name", topology.node_name(flow.from.host) + " to " + lab.receiver_name(flow)},
         {"gbps", slopes(timeline, [&](const Sample& sample) { return 8 * sample.delivered[index].count; })}});
  }
  return all;
}

Json describe_topology(const Topology& topology) {
  Json all{{"names", Json::array()}, {"tiers", topology.tiers()}, {"links", Json::array()}};
  for (NodeId node = 0; node < topology.node_count(); ++node) all["names"].push_back(topology.node_name(node));
  for (WireId id = 0; id < topology.wire_count(); ++id) {
    const Wire& wire = topology.wires()[id];
    all["links"].push_back(wire.from);
    // To keep the page small, its script makes the other wires' names from those of their ends.
    if (wire.ordinal > 0) all["parallel_names"][std::to_string(id)] = topology.wire_name(id);
  }
  return all;
}

Json describe_wires(const Result& result) {
  const Duration span = std::max(result.end - result.start, Duration{1});
  const auto per_mille = [&](Duration part) {
    return std::min<std::int64_t>(1000, (1000 * part + span - Duration{1}) / span);
  };
  Json all;
  for (const WireResult& wire : result.wires) {
    all["load"].push_back(per_mille(wire.use.busy));
    all["held"].push_back(per_mille(wire.held()));
    all["peak_queue"].push_back(wire.peak_queue.count);
    all["marks"].push_back(wire.marks);
    all["drops"].push_back(total_of(wire.drops));
  }
  return all;
}

}  // namespace

Json describe_detail(const Lab& lab, const Timeline& timeline, const Result& result) {
  Json detail{{"completion", describe_completion(result)}, {"timeline", describe_timeline(lab, timeline, result)}};
  if (lab.topology.wire_count() > max_wires_drawn) return detail;
  detail["topology"] = describe_topology(lab.topology);
  detail["wires"] = describe_wires(result);
  return detail;
}

}  // namespace weft::lab
