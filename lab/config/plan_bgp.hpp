#pragma once

#include "config/keys/table.hpp"
#include "lab/model/lab.hpp"

namespace weft::lab {

/// The keys of `bgp` that a lab's file may give, since the lab chooses the AS numbers and the peers.
const keys::Table& lab_bgp_keys();

/// Writes each switch's `bgp` for a lab with `routing: bgp`: eBGP on every link between switches (RFC 7938).
class BgpPlanner {
 public:
  /// The lab must outlive the planner.
  explicit BgpPlanner(const Lab& lab);

  /// `given` is what the lab's file says of this switch's BGP, or null. Its peers are in the order of its wires.
  bgp::Settings plan(NodeId node, const SwitchConfig& config, const Setting* given) const;

 private:
  const Lab& lab_;
  std::vector<bgp::Asn> asns_;  // each node's AS
};

}  // namespace weft::lab
