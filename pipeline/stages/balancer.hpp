#pragma once

#include <vector>

#include "pipeline/frame.hpp"

namespace weft {

/// Chooses among equal paths by their queues: for each frame (`adaptive`), or after each gap in a flow (`flowlet`).
/// A port whose link is down is not among the choices.
class Balancer {
 public:
  struct Hashes {
    std::uint64_t flow;
    std::uint64_t destination;
  };

  /// The arguments must outlive the balancer.
  Balancer(const Layout& layout, TrafficManager& traffic)
      : traffic_{traffic},
        gap_{layout.flowlet_gap},
        flowlets_(layout.qos.balance == Balance::flowlet ? table_size : 0),
        next_in_turn_(layout.qos.balance == Balance::ecmp ? 0 : table_size) {
    for (std::size_t entry = 0; entry < next_in_turn_.size(); ++entry) {
      next_in_turn_[entry] = static_cast<std::uint16_t>(mix(layout.qos.seed, entry));
    }
  }

  void start_burst(Time now) { now_ = now; }

  /// `port_of(choice)` gives nothing for a way that leads into a VLAN.
  [[gnu::noinline]] std::size_t choose(const Frame& frame, Hashes hashes, std::size_t count, auto port_of) {
    if (flowlets_.empty()) return least_loaded(frame, hashes.destination, count, port_of);
    Flowlet& flowlet = flowlets_[pick(hashes.flow, table_size)];
    if (now_ - flowlet.seen_at > gap_ || flowlet.choice >= count || port_of(flowlet.choice) != flowlet.port) {
      // Flows that start together find every queue empty, so all that have these ways share one turn.
      const std::uint64_t ways = mix(count, port_of(0).value_or(0));
      flowlet.choice = static_cast<std::uint16_t>(least_loaded(frame, ways, count, port_of));
      flowlet.port = port_of(flowlet.choice);
    }
    flowlet.seen_at = now_;
    return flowlet.choice;
  }

 private:
  /// Flows that share an entry share a path, and destinations their turns.
  static constexpr std::size_t table_size = 8192;
  static constexpr std::int64_t frames_of_margin = 2;

  struct Flowlet {
    Time seen_at = long_ago;
    std::uint16_t choice = 0;
    std::optional<PortId> port;
  };

  /// A destination takes the ways in turn, and skips one only for a clearly shorter queue. This switch cannot see the
  /// queues further on, and only an even spread keeps those short.
  std::size_t least_loaded(const Frame& frame, std::uint64_t destination, std::size_t count, auto port_of) {
    std::uint16_t& next = next_in_turn_[pick(destination, table_size)];
    std::size_t best = 0;
    Duration least = Duration::max();
    for (std::size_t skipped = 0; skipped < count; ++skipped) {
      const std::size_t choice = (next + skipped) % count;
      const Bytes margin{skipped == 0 ? 0 : frames_of_margin * static_cast<std::int64_t>(frame.packet.size())};
      const std::optional<PortId> port = port_of(choice);
      const Duration wait =
          port ? traffic_.wait_at(*port, frame.arrival.priority, margin, now_) : Duration{margin.count};
      if (wait >= least) continue;
      least = wait;
      best = choice;
    }
    next = static_cast<std::uint16_t>(best + 1);
    if (const std::optional<PortId> port = port_of(best)) traffic_.expect(*port, frame.packet.size(), now_);
    return best;
  }

  TrafficManager& traffic_;
  Duration gap_;
  std::vector<Flowlet> flowlets_;
  std::vector<std::uint16_t> next_in_turn_;
  Time now_{};
};

}  // namespace weft
