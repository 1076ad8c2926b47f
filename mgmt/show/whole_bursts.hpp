#pragma once

#include <algorithm>
#include <span>
#include <tuple>
#include <vector>

#include "qos/records.hpp"

namespace weft {

/// Adds to a burst what another slice of the same queue saw of it.
inline void join_burst(BurstRecord& whole, const BurstRecord& part) {
  whole.end = std::max(whole.end, part.end);
  whole.peak = std::max(whole.peak, part.peak);
  whole.bytes += part.bytes;
  for (const BurstRecord::Flow& flow : part.flows) {
    if (auto* same = std::ranges::find(whole.flows, flow.hash, &BurstRecord::Flow::hash); same != whole.flows.end()) {
      same->bytes += flow.bytes;
    } else if (auto* least = std::ranges::min_element(whole.flows, {}, &BurstRecord::Flow::bytes);
               least->bytes < flow.bytes) {
      *least = flow;
    }
  }
}

/// The bursts of all the shards. Each records its own slice of a queue, so those that overlap are one burst.
inline std::vector<BurstRecord> whole_bursts(std::span<const Records> shards) {
  std::vector<BurstRecord> parts;
  for (const Records& records : shards) std::ranges::copy(records.bursts.all(), std::back_inserter(parts));
  const auto queue_of = [](const BurstRecord& burst) { return std::pair{burst.port, burst.priority}; };
  std::ranges::stable_sort(parts, {}, [&](const BurstRecord& part) { return std::pair{queue_of(part), part.start}; });
  std::vector<BurstRecord> bursts;
  for (const BurstRecord& part : parts) {
    const bool overlaps =
        !bursts.empty() && queue_of(bursts.back()) == queue_of(part) && part.start < bursts.back().end;
    if (overlaps && part.port != former_port) {
      join_burst(bursts.back(), part);
    } else {
      bursts.push_back(part);
    }
  }
  return bursts;
}

}  // namespace weft
