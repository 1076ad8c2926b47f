#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "lab/model/topology.hpp"
#include "packet/drop.hpp"
#include "transport/roce/frame.hpp"

// What a running fabric tells those who watch it.
namespace weft::lab {

/// Frames lost at one place, by the name of the reason.
using NamedDrops = std::map<std::string, std::uint64_t>;

inline std::uint64_t total_of(const NamedDrops& drops) {
  std::uint64_t total = 0;
  for (const auto& [reason, count] : drops) total += count;
  return total;
}

inline void add_drops(NamedDrops& sum, const NamedDrops& more) {
  for (const auto& [reason, count] : more) sum[reason] += count;
}

inline void add_drops(NamedDrops& sum, const DropCounts& more) {
  for (const DropReason& reason : drop_reasons) {
    if (more[reason.drop] > 0) sum[std::string{reason.name}] += more[reason.drop];
  }
}

/// What one wire has carried.
struct WireUse {
  std::uint64_t frames = 0;
  Bytes bytes;  // includes each frame's preamble, FCS and gap
  Duration busy{};
};

/// What decides the path of a flow's frames.
struct FlowHeaders {
  roce::Path path;
  std::uint16_t destination_port = 0;
  bool sprayed = false;  // the host sprays the flow's frames
};

/// One wire of a frame's path.
struct PathStep {
  WireId wire = 0;
  bool chosen = false;  // the switch chose the wire from several of equal cost
};

enum class FlowState : std::uint8_t { waiting, running, done, failed, stuck };

/// A time in which BGP or a subnet manager was at work: from the start, or from a link's change, until every switch had
/// acted on all its messages.
struct Convergence {
  Time at{};
  std::optional<Duration> took{};
  std::vector<std::pair<WireId, bool>> changes{};  // the links that changed, and whether each came up
  Bytes bytes{};                                   // the size of the routing messages
  Time last_change{};
  std::vector<NodeId> unreached{};  // switches that a subnet manager had new tables for, and no way to
};

}  // namespace weft::lab
