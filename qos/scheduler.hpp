#pragma once

#include <cstdint>
#include <limits>

#include "qos/profile.hpp"

namespace weft {

/// Chooses among a port's queues: strict priorities first, from the highest, then start-time fair queueing on line
/// bytes. That gives deficit round robin's shares without its bursts, so weights hold over short spans too.
class Scheduler {
 public:
  /// The most line bytes that a weighted queue may send in one turn. Its debt then fits 32 bits.
  static constexpr Bytes max_turn{16'000};

  explicit Scheduler(const PortProfile& port) { configure(port); }

  void configure(const PortProfile& port) {
    constexpr std::uint64_t cost_at_weight_one = 1 << 20;
    for (const Priority priority : PrioritySet::all()) {
      strict_.set(priority, port.priorities[priority].strict);
      cost_per_byte_[priority] = cost_at_weight_one / port.priorities[priority].weight;
    }
  }

  /// The priority to serve next. `ready` must not be empty.
  Priority choose(PrioritySet ready) const {
    if (const PrioritySet strict = ready & strict_; !strict.empty()) return strict.highest();
    Priority chosen = ready.highest();
    for (const Priority priority : ready) chosen = owed_[priority] < owed_[chosen] ? priority : chosen;
    return chosen;
  }

  /// The line bytes past which the chosen queue may start no further frame, until choose() is asked again.
  Bytes turn_among(PrioritySet ready) const {
    constexpr Bytes among_rivals{2048};
    const bool has_rivals = (ready & strict_).empty() && !std::has_single_bit(ready.bits());
    return has_rivals ? among_rivals : Bytes{std::numeric_limits<std::int32_t>::max()};
  }

  /// A queue that had no rival may have sent more than max_turn, and owes nothing for the rest.
  void on_sent(Priority priority, Bytes line_bytes) {
    if (strict_.has(priority)) return;
    // Virtual time moves on to this frame's start. Debts stop at zero, so an idle or paused queue saves no credit.
    const std::uint32_t elapsed = owed_[priority];
    for (std::uint32_t& owed : owed_) owed -= std::min(owed, elapsed);
    const auto bytes = static_cast<std::uint64_t>(std::min(line_bytes, max_turn).count);
    owed_[priority] = static_cast<std::uint32_t>(bytes * cost_per_byte_[priority] >> 2);
  }

 private:
  PrioritySet strict_;
  PerPriority<std::uint32_t> cost_per_byte_{};
  PerPriority<std::uint32_t> owed_{};  // how far each queue's next start lies ahead of virtual time
};

}  // namespace weft
