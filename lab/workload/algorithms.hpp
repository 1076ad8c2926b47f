#pragma once

#include <functional>

#include "lab/model/job.hpp"

// Who sends what to whom in a collective, and after what.
namespace weft::lab {

/// A stretch of a vector, in bytes.
struct Range {
  Bytes begin;
  Bytes end;

  Bytes size() const { return end - begin; }
  /// One of `count` parts of the range, which are as equal as whole elements allow.
  Range part(std::size_t index, std::size_t count) const;
};

/// The flow from one host to another on one of their queue pairs. A host's flow to itself is its branch of a tree.
using Connections = std::function<FlowId(NodeId from, NodeId to, std::uint32_t queue_pair)>;

/// Schedules a round after `entries`, a gate for each rank, and fills in its own entries and exits.
void schedule_round(const Collective& collective, RoundId id, Round& round, const std::vector<GateId>& entries,
                    const Topology& topology, const Connections& connections, Schedule& schedule);

/// An upper bound on the transfers of one round.
double max_transfers_in(const Collective& collective);

}  // namespace weft::lab
