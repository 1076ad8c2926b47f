#pragma once

#include "config/json.hpp"
#include "lab/live/live_result.hpp"
#include "mgmt/sliced_executor.hpp"

// What a live lab tells about its programs and its faults, as JSON.
namespace weft::lab {

/// Each host's existing queue pairs, and then the last few that moved data and were destroyed.
Json describe_queue_pairs(LiveLab& live, const SlicedExecutor& executor);
/// The faults that are active now.
Json describe_faults(LiveLab& live, const SlicedExecutor& executor);

/// Adds to each row of `ports` the settings of the active faults on the wire that leaves that port.
class PortFaults {
 public:
  PortFaults(LiveLab& live, const SlicedExecutor& executor);
  void add_to(Json& row, NodeId node) const;

 private:
  const Topology& topology_;
  std::map<WireId, std::vector<std::string>> settings_;
};

/// The record of a lab that has stopped, for write_page(), less its description. The lab must have kept its timeline.
Json describe_for_page(LiveLab& live, const LiveResult& run);

}  // namespace weft::lab
