#include "lab/model/ideal/ideal.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "lab/model/ideal/chain.hpp"
#include "lab/model/ideal/flow_frames.hpp"
#include "lab/model/ideal/path_bounds.hpp"

// Times here are nanoseconds and sizes are bytes on the wire, both as doubles, so that no rounding builds up.
namespace weft::lab {
namespace {

/// A flow's passage through a place that it cannot avoid.
struct Passage {
  double ready = 0;  // when the flow's first bit can be there
  double bytes = 0;
  double after = 0;  // the time from the last bit's leaving to the flow's end
};

struct Cut {
  double byte_time = 0;
  std::vector<Passage> passages{};

  /// A lower bound on the last flow's end: the flows that are ready no sooner than some moment must all pass after it.
  double bound() {
    std::ranges::sort(passages, std::greater{}, &Passage::ready);
    double bytes = 0;
    double after = std::numeric_limits<double>::infinity();
    double latest = 0;
    for (const Passage& passage : passages) {
      bytes += passage.bytes;
      after = std::min(after, passage.after);
      latest = std::max(latest, passage.ready + bytes * byte_time + after);
    }
    return latest;
  }
};

class Bounds {
 public:
  explicit Bounds(const Lab& lab) : lab_{lab}, topology_{lab.topology}, fabric_speeds_(topology_.node_count()) {
    keeps_one_path_ = !has_dead_link(lab.faults) && !lab.sprays();
    const auto reorders = [](const Fault& fault) {
      return std::holds_alternative<LinkReordering>(fault.effect) || std::holds_alternative<LinkLoss>(fault.effect) ||
             std::holds_alternative<ChosenDrop>(fault.effect);
    };
    keeps_order_ = keeps_one_path_ && std::ranges::none_of(lab.faults, reorders);
    for (WireId id = 0; id < topology_.wire_count(); ++id) {
      const Wire& wire = topology_.wires()[id];
      if (topology_.joins_switches(id)) fabric_speeds_[wire.from].bits_per_second += wire.speed.bits_per_second;
    }
  }

  /// The trip of frames that have the fabric to themselves.
  Trip alone(const Flow& flow, const FlowFrames& frames, const PathBounds& path) const {
    return travel(flow, frames, path, [](Place /*place*/, double /*byte_time*/, Passage /*passage*/) {});
  }

  /// Does what alone() does, and records the places that the frames must pass once `start` has come.
  Trip add(const Flow& flow, const FlowFrames& frames, const PathBounds& path, double start) {
    const Trip trip = travel(flow, frames, path, [&](Place place, double cut_byte_time, Passage passage) {
      Cut& cut = cuts_[place];
      cut.byte_time = cut_byte_time;
      cut.passages.push_back({start + passage.ready, passage.bytes, passage.after});
    });
    finish_ = std::max(finish_, start + trip.done);
    return trip;
  }

  double finish() {
    for (auto& [place, cut] : cuts_) finish_ = std::max(finish_, cut.bound());
    return finish_;
  }

 private:
  /// What a flow cannot avoid: a NIC's wire, named by its id, or all the wires out of a leaf or into it, named by the
  /// leaf.
  enum class Kind : std::uint8_t { wire, out_of_leaf, into_leaf };
  using Place = std::pair<Kind, std::uint32_t>;

  Trip travel(const Flow& flow, const FlowFrames& frames, const PathBounds& path, auto on_passage) const {
    const Wire& up = topology_.wires()[topology_.uplink_of(flow.from)];
    const Wire& down = topology_.wires()[topology_.downlink_of(flow.to)];
    const auto over = [](const Wire& wire, double bytes) { return delay_of(wire) - 1 + bytes * byte_time(wire.speed); };
    const auto across = [&](double bytes) { return path.delay + bytes * path.byte_time; };
    const auto end_to_end = [&](double bytes) { return over(up, bytes) + across(bytes) + over(down, bytes); };

    const bool is_read = flow.operation == roce::Operation::read;
    const double control = end_to_end(control_size(lab_, is_read));
    const double begins = is_read ? control : 0;
    const double ends = is_read || flow.tree ? 0 : control;

    double latest = begins + end_to_end(frames.last) + ends;
    // Where frames pass one another, a short one may be the first to reach any place, or the last.
    const double early = keeps_order_ ? 0 : frames.short_ones;
    const double last = keeps_order_ ? frames.last : frames.least;
    const auto pass = [&](Place place, double cut_byte_time, auto reach, double bytes, double after) {
      on_passage(place, cut_byte_time, Passage{begins + reach(frames.first), bytes - early, after});
      latest = std::max(latest, begins + reach(frames.first) + (bytes - early) * cut_byte_time + after);
      if (early == 0) return;
      on_passage(place, cut_byte_time, Passage{begins + reach(frames.least), early, after});
      latest = std::max(latest, begins + reach(frames.least) + bytes * cut_byte_time + after);
    };
    const auto at_once = [](double /*bytes*/) { return 0.0; };
    const auto to_near_leaf = [&](double bytes) { return over(up, bytes); };
    const auto to_far_leaf = [&](double bytes) { return over(up, bytes) + across(bytes); };
    const double last_down = over(down, last) + ends;
    pass({Kind::wire, topology_.uplink_of(flow.from)}, byte_time(up.speed), at_once, frames.total,
         over(up, 0) + across(last) + last_down);
    pass({Kind::wire, topology_.downlink_of(flow.to)}, byte_time(down.speed), to_far_leaf, frames.total,
         over(down, 0) + ends);
    if (up.to != down.from) {
      const double tunnelled = frames.total + frames.count * tunnel_size(lab_, flow);
      pass({Kind::out_of_leaf, up.to}, byte_time(fabric_speeds_[up.to]), to_near_leaf, tunnelled,
           path.delay + last_down);
      pass({Kind::into_leaf, down.from}, byte_time(fabric_speeds_[down.from]), to_near_leaf, tunnelled,
           path.delay + last_down);
    }
    // All but the flow's last frame go through the narrowest place, and then the last frame makes the whole journey.
    double pace = keeps_one_path_ ? path.slowest_byte_time : 0;
    if (flow.rate) pace = std::max(pace, byte_time(*flow.rate));
    const double smallest = std::min(frames.first, last);
    latest = std::max(latest, begins + (frames.total - frames.last) * pace + end_to_end(smallest) + ends);
    return {.bytes = frames.total, .flight = end_to_end(0), .arrived = latest - ends, .done = latest};
  }

  const Lab& lab_;
  const Topology& topology_;
  bool keeps_one_path_ = true;
  bool keeps_order_ = true;
  std::map<Place, Cut> cuts_;
  std::vector<Rate> fabric_speeds_;  // the total speed of each switch's links to other switches
  double finish_ = 0;
};

Duration rounded_down(double nanoseconds) { return Duration{static_cast<std::int64_t>(std::max(0.0, nanoseconds))}; }

/// For each flow, the bounds of the paths from its sender's leaf to its receiver's.
std::vector<PathBounds> path_bounds_of_flows(const Lab& lab) {
  const Topology& topology = lab.topology;
  std::vector<std::vector<FlowId>> by_leaf(topology.node_count());
  for (FlowId id = 0; id < lab.flows.size(); ++id) by_leaf[topology.leaf_of(lab.flows[id].from)].push_back(id);
  std::vector<PathBounds> paths(lab.flows.size());
  for_each_leaf(topology, [&](NodeId leaf, const std::vector<PathBounds>& to_nodes) {
    for (const FlowId id : by_leaf[leaf]) paths[id] = to_nodes[topology.leaf_of(lab.flows[id].to)];
  });
  return paths;
}

}  // namespace

Ideal compute_ideal(const Lab& lab, std::span<const Bytes> sizes) {
  const std::vector<PathBounds> paths = path_bounds_of_flows(lab);
  Bounds bounds{lab};
  const std::vector<Lifetime> lifetimes = earliest_lifetimes(lab, [&](const Transfer& transfer) {
    const Flow& flow = lab.flows[transfer.flow];
    return bounds.alone(flow, frames_in_one_run(lab, flow, transfer.size), paths[transfer.flow]);
  });

  Ideal ideal;
  ideal.flows.reserve(lab.flows.size());
  for (const Job& job : lab.jobs) {
    Time& end = ideal.jobs.emplace_back(job.earliest_end);
    for (FlowId id = job.first_flow; id < job.end_flow; ++id)
      end = std::max(end, Time{rounded_down(lifetimes[id].end)});
    ideal.finish = std::max(ideal.finish, end);
  }
  for (FlowId id = 0; id < lab.flows.size(); ++id) {
    const Flow& flow = lab.flows[id];
    const FlowFrames frames = frames_of(lab, flow, sizes[id]);
    const Trip trip = bounds.add(flow, frames, paths[id], lifetimes[id].start);
    const double byte_times =
        paths[id].byte_time + byte_time(lab.topology.speed_of(flow.from)) + byte_time(lab.topology.speed_of(flow.to));
    ideal.flows.push_back(
        {.time = rounded_down(trip.done),
         .round_trip = rounded_down(2 * trip.flight + frames.first * byte_times),
         .frames = static_cast<std::int64_t>(frames.count),
         .on_wire = {static_cast<std::int64_t>(frames.total)},
         .in_fabric = {static_cast<std::int64_t>(frames.total + frames.count * tunnel_size(lab, flow))}});
  }
  ideal.finish = std::max(ideal.finish, Time{rounded_down(bounds.finish())});
  return ideal;
}

}  // namespace weft::lab
