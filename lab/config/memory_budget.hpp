#pragma once

#include <cstdint>
#include <string>

#include "lab/model/lab.hpp"

namespace weft::lab {

/// Adds up what a run will need, and throws InputError at the part of the file that takes it over what there is.
class MemoryBudget {
 public:
  /// With `whole_frames`, payloads and vectors are real.
  MemoryBudget(Bytes available, bool whole_frames) : available_{available}, whole_frames_{whole_frames} {}

  void add_fabric(const Topology& topology, const Origin& origin);
  /// Adds the settings that each switch gets a copy of.
  void add_common_settings(const Setting& switches, const Topology& topology);
  /// Adds the routes of a fabric of no known shape, where a switch may need a route to each leaf.
  void add_static_routes(const Lab& lab, const Origin& origin);
  /// Adds the rows of a file that is held whole while it is read.
  void add_lines(std::int64_t count, const Origin& origin);
  void add_bgp(const Lab& lab, const Origin& origin);
  void add_tenants(const Lab& lab, const Origin& origin);
  void add_flows(std::int64_t count, Transport transport, const Origin& origin);
  void add_transfers(double count, const Origin& origin);
  /// Adds a vector for each host, or two where a fast host's next round can overlap a slow one's.
  void add_vectors(const Collective& collective, bool repeats, const Origin& origin);
  void add_aggregation(Bytes memory, const Origin& origin);
  void add_fixed_routes(const Lab& lab, const Origin& origin);
  /// The frames that the buffers and links can hold at once, or the workload can send if that is less. It adds the
  /// edge's tables too, which grow with the flows that pass.
  void add_frames(const Lab& lab, const Origin& origin);

 private:
  void add_edge_tables(const Lab& lab, const Origin& origin);
  void add(double bytes, const std::string& what, const std::string& fix, const Origin& origin);

  Bytes available_;
  bool whole_frames_;
  double needed_ = 0;
  double transfers_ = 0;
};

}  // namespace weft::lab
