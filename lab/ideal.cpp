#include "lab/ideal.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <queue>

#include "transport/uet/frame.hpp"

// Times here are nanoseconds and sizes are bytes on the wire, both as doubles, so that no rounding builds up.
namespace weft::lab {
namespace {

double byte_time(Rate speed) {
  return static_cast<double>(bit_nanoseconds_per_byte) / static_cast<double>(speed.bits_per_second);
}
double delay_of(const Wire& wire) { return static_cast<double>(wire.delay.count()); }
double on_wire(Family family, roce::Opcode opcode, std::int64_t payload) {
  return static_cast<double>(wire_size(roce::frame_size(family, opcode, static_cast<std::size_t>(payload))).count);
}

/// A flow as frames.
struct Frames {
  double total = 0;
  double first = 0;
  double last = 0;
  double count = 1;
  double least = std::min(first, last);
  double short_ones = last < first ? last : 0;  // of the total, those that are shorter than the first
};

double on_wire(Family family, uet::PdsType type, uet::NextHeader next, std::int64_t payload) {
  const uet::Outgoing packet{.pds = {.type = type, .next = next}, .payload_size = static_cast<std::uint32_t>(payload)};
  return static_cast<double>(wire_size(packet.frame_size(family)).count);
}

/// Of the frame that goes the other way: a read's request, or else the last ACK.
double control_size(const Lab& lab, bool is_read) {
  const Family family = lab.addressing.family();
  if (lab.transport != Transport::uet)
    return on_wire(family, is_read ? roce::Opcode::read_request : roce::Opcode::acknowledge, 0);
  return is_read ? on_wire(family, uet::PdsType::rud, uet::NextHeader::request, 0)
                 : on_wire(family, uet::PdsType::ack_cc, uet::NextHeader::none, 0);
}

/// What a tunnel adds to each frame between two leaves.
double tunnel_size(const Lab& lab, const Flow& flow) {
  if (!lab.tenant_of[flow.from]) return 0;
  const bool over_uet = lab.vteps.at(lab.topology.leaf_of(flow.from)) && lab.vteps.at(lab.topology.leaf_of(flow.to));
  return static_cast<double>(vxlan_overhead(lab.addressing.family()) + (over_uet ? Overlay::beyond_vxlan : 0));
}

Frames frames_of_uet_message(Family family, roce::Operation operation, std::int64_t size, std::int64_t mtu) {
  const uet::NextHeader next =
      operation == roce::Operation::read ? uet::NextHeader::data_response : uet::NextHeader::request;
  const auto before_last = std::max<std::int64_t>(size - 1, 0) / mtu;
  const double first = on_wire(family, uet::PdsType::rud, next, std::min(size, mtu));
  const double last = on_wire(family, uet::PdsType::rud, next, size - before_last * mtu);
  return {static_cast<double>(before_last) * first + last, first, last, static_cast<double>(before_last + 1)};
}

Frames frames_of_roce_message(Family family, roce::Operation operation, std::int64_t size, std::int64_t mtu) {
  using enum roce::Opcode;
  const auto [first, middle, last, only] =
      operation == roce::Operation::write ? std::array{write_first, write_middle, write_last, write_only}
      : operation == roce::Operation::send
          ? std::array{send_first, send_middle, send_last, send_only}
          : std::array{read_response_first, read_response_middle, read_response_last, read_response_only};
  if (size <= mtu) {
    const double alone = on_wire(family, only, size);
    return {alone, alone, alone};
  }
  const std::int64_t before_last = (size - 1) / mtu;
  Frames frames{0, on_wire(family, first, mtu), on_wire(family, last, size - before_last * mtu),
                static_cast<double>(before_last + 1)};
  frames.total = frames.first + static_cast<double>(before_last - 1) * on_wire(family, middle, mtu) + frames.last;
  return frames;
}

Frames frames_of_reduction(const Lab& lab, const Flow& flow, Bytes size) {
  const auto frame = [&](std::int64_t payload) {
    return static_cast<double>(
        wire_size(reduction::frame_size(lab.addressing.family(), static_cast<std::size_t>(payload))).count);
  };
  const std::int64_t segment = lab.trees[*flow.tree].segment_size;
  const std::int64_t before_last = std::max<std::int64_t>(size.count - 1, 0) / segment;
  const double last = frame(size.count - before_last * segment);
  return {static_cast<double>(before_last) * frame(segment) + last, frame(std::min(size.count, segment)), last,
          static_cast<double>(before_last + 1)};
}

Frames frames_in_one_run(const Lab& lab, const Flow& flow, Bytes size) {
  if (flow.tree) return frames_of_reduction(lab, flow, size);
  const auto message = [&](std::int64_t length) {
    return (lab.transport == Transport::uet ? frames_of_uet_message : frames_of_roce_message)(
        lab.addressing.family(), flow.operation, length, lab.mtu_of(flow));
  };
  if (size <= flow.message) return message(size.count);
  const std::int64_t before_last = (size.count - 1) / flow.message.count;
  const Frames full = message(flow.message.count);
  const Frames rest = message(size.count - before_last * flow.message.count);
  return {static_cast<double>(before_last) * full.total + rest.total,
          full.first,
          rest.last,
          static_cast<double>(before_last) * full.count + rest.count,
          std::min(full.least, rest.least),
          static_cast<double>(before_last) * full.short_ones + (rest.last < full.first ? rest.last : 0)};
}

/// Several messages have no fewer frames than one, but the first and last may be of any size.
Frames frames_of(const Lab& lab, const Flow& flow, Bytes size) {
  const Frames frames = frames_in_one_run(lab, flow, size);
  const auto shortest = static_cast<double>(wire_size(shortest_frame).count);
  return flow.transfers > 1 ? Frames{frames.total, shortest, shortest, frames.count} : frames;
}

/// The best that any path between two switches offers in each respect, though no one path may offer it all.
struct Span {
  double delay = 0;
  double byte_time = 0;          // summed over its wires
  double slowest_byte_time = 0;  // of one wire
};

/// Dijkstra's algorithm. `extend(cost, wire)` is the cost of a path with one more wire.
template <typename Extend>
std::vector<double> least_costs(const Topology& topology, NodeId start, Extend extend) {
  using Reached = std::pair<double, NodeId>;
  std::vector<double> costs(topology.node_count(), std::numeric_limits<double>::infinity());
  std::priority_queue<Reached, std::vector<Reached>, std::greater<>> frontier;
  frontier.emplace(costs[start] = 0, start);
  while (!frontier.empty()) {
    const auto [cost, node] = frontier.top();
    frontier.pop();
    if (cost > costs[node]) continue;
    for (const WireId id : topology.nodes()[node].wires) {
      const Wire& wire = topology.wires()[id];
      const double extended = extend(cost, wire);
      if (!topology.is_host(wire.to) && extended < costs[wire.to]) frontier.emplace(costs[wire.to] = extended, wire.to);
    }
  }
  return costs;
}

std::vector<Span> spans_from(const Topology& topology, NodeId leaf) {
  // The clock rounds each hop's end down, by less than a nanosecond.
  const auto delays = least_costs(
      topology, leaf, [](double cost, const Wire& wire) { return cost + std::max(0.0, delay_of(wire) - 1); });
  const auto sums =
      least_costs(topology, leaf, [](double cost, const Wire& wire) { return cost + byte_time(wire.speed); });
  const auto slowest =
      least_costs(topology, leaf, [](double cost, const Wire& wire) { return std::max(cost, byte_time(wire.speed)); });
  // A link with no delay has none to take that from.
  const auto instant = std::ranges::count(topology.wires(), Duration{}, &Wire::delay) / 2;
  const auto allowance =
      static_cast<double>(std::min<std::int64_t>(instant, topology.node_count() - topology.host_count() - 1));
  std::vector<Span> spans(delays.size());
  for (std::size_t node = 0; node < spans.size(); ++node)
    spans[node] = {delays[node] - allowance, sums[node], slowest[node]};
  return spans;
}

/// A flow's passage through a place that it cannot avoid.
struct Passage {
  double ready = 0;  // when its first bit can be there
  double bytes = 0;
  double after = 0;  // from its last bit leaving to the flow's end
};

struct Cut {
  double byte_time = 0;
  std::vector<Passage> passages{};

  /// The flows that are ready no sooner than some moment must all pass after it.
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
  explicit Bounds(const Lab& lab) : lab_{lab}, topology_{lab.topology} {
    const auto is_down = [](const Fault& fault) { return std::holds_alternative<LinkDown>(fault.effect); };
    keeps_one_path_ = std::ranges::none_of(lab.faults, is_down) && !lab.sprays();
    const auto reorders = [](const Fault& fault) {
      return std::holds_alternative<LinkReordering>(fault.effect) || std::holds_alternative<LinkLoss>(fault.effect) ||
             std::holds_alternative<ChosenDrop>(fault.effect);
    };
    keeps_order_ = keeps_one_path_ && std::ranges::none_of(lab.faults, reorders);
  }

  /// Returns the flow's own bound.
  double add(const Flow& flow, Bytes size, const Span& span) {
    const Wire& up = topology_.wires()[topology_.uplink_of(flow.from)];
    const Wire& down = topology_.wires()[reverse_of(topology_.uplink_of(flow.to))];
    const auto over = [](const Wire& wire, double bytes) { return delay_of(wire) - 1 + bytes * byte_time(wire.speed); };
    const auto across = [&](double bytes) { return span.delay + bytes * span.byte_time; };
    const auto end_to_end = [&](double bytes) { return over(up, bytes) + across(bytes) + over(down, bytes); };

    const Frames frames = frames_of(lab_, flow, size);
    const bool is_read = flow.operation == roce::Operation::read;
    const double control = end_to_end(control_size(lab_, is_read));
    const double start = static_cast<double>(flow.start.time_since_epoch().count());
    const double begins = start + (is_read ? control : 0);
    const double ends = is_read || flow.tree ? 0 : control;

    double latest = begins + end_to_end(frames.last) + ends;
    // Where frames pass one another, a short one may be the first to reach any place, or the last.
    const double early = keeps_order_ ? 0 : frames.short_ones;
    const double last = keeps_order_ ? frames.last : frames.least;
    const auto pass = [&](Cut& cut, double cut_byte_time, auto reach, double bytes, double after) {
      cut.byte_time = cut_byte_time;
      cut.passages.push_back({begins + reach(frames.first), bytes - early, after});
      latest = std::max(latest, begins + reach(frames.first) + (bytes - early) * cut_byte_time + after);
      if (early == 0) return;
      cut.passages.push_back({begins + reach(frames.least), early, after});
      latest = std::max(latest, begins + reach(frames.least) + bytes * cut_byte_time + after);
    };
    const auto at_once = [](double /*bytes*/) { return 0.0; };
    const auto to_near_leaf = [&](double bytes) { return over(up, bytes); };
    const auto to_far_leaf = [&](double bytes) { return over(up, bytes) + across(bytes); };
    const double last_down = over(down, last) + ends;
    pass(cuts_[{flow.from, outward}], byte_time(up.speed), at_once, frames.total,
         over(up, 0) + across(last) + last_down);
    pass(cuts_[{flow.to, inward}], byte_time(down.speed), to_far_leaf, frames.total, over(down, 0) + ends);
    if (up.to != down.from) {
      const double tunnelled = frames.total + frames.count * tunnel_size(lab_, flow);
      pass(cuts_[{up.to, outward}], fabric_byte_time(up.to), to_near_leaf, tunnelled, span.delay + last_down);
      pass(cuts_[{down.from, inward}], fabric_byte_time(down.from), to_near_leaf, tunnelled, span.delay + last_down);
    }
    // All but its last frame go through the narrowest place, and then that frame makes the whole journey.
    double pace = keeps_one_path_ ? span.slowest_byte_time : 0;
    if (flow.rate) pace = std::max(pace, byte_time(*flow.rate));
    const double smallest = std::min(frames.first, last);
    latest = std::max(latest, begins + (frames.total - frames.last) * pace + end_to_end(smallest) + ends);
    finish_ = std::max(finish_, latest);
    return latest - start;
  }

  double finish() {
    for (auto& [place, cut] : cuts_) finish_ = std::max(finish_, cut.bound());
    return finish_;
  }

 private:
  enum Direction : std::uint8_t { outward, inward };

  /// Of all a switch's links to other switches together.
  double fabric_byte_time(NodeId node) {
    Rate& sum = fabric_speeds_[node];
    if (sum != Rate{}) return byte_time(sum);
    for (const WireId wire : topology_.nodes()[node].wires) {
      if (topology_.joins_switches(wire)) sum.bits_per_second += topology_.wires()[wire].speed.bits_per_second;
    }
    return byte_time(sum);
  }

  const Lab& lab_;
  const Topology& topology_;
  bool keeps_one_path_ = true;
  bool keeps_order_ = true;
  std::map<std::pair<NodeId, Direction>, Cut> cuts_;
  std::map<NodeId, Rate> fabric_speeds_;
  double finish_ = 0;
};

Duration rounded_down(double nanoseconds) { return Duration{static_cast<std::int64_t>(std::max(0.0, nanoseconds))}; }

}  // namespace

Ideal work_out_ideal(const Lab& lab, std::span<const Bytes> sizes) {
  const Topology& topology = lab.topology;
  std::map<NodeId, std::vector<FlowId>> by_leaf;
  for (FlowId id = 0; id < lab.flows.size(); ++id) by_leaf[topology.leaf_of(lab.flows[id].from)].push_back(id);

  Ideal ideal{std::vector<Duration>(lab.flows.size())};
  Bounds bounds{lab};
  for (const auto& [leaf, flows] : by_leaf) {
    const std::vector<Span> spans = spans_from(topology, leaf);
    for (const FlowId id : flows) {
      ideal.flows[id] = rounded_down(bounds.add(lab.flows[id], sizes[id], spans[topology.leaf_of(lab.flows[id].to)]));
    }
  }
  ideal.finish = Time{rounded_down(bounds.finish())};
  for (const Job& job : lab.jobs) ideal.finish = std::max(ideal.finish, job.earliest_end);
  return ideal;
}

}  // namespace weft::lab
