#pragma once

#include "lab/model/lab.hpp"

namespace weft::lab {

/// Writes each switch's `bgp` for a lab with `routing: bgp`: eBGP on every link between switches (RFC 7938).
class BgpPlanner {
 public:
  /// The lab must outlive it.
  explicit BgpPlanner(const Lab& lab);

  /// `given` is what the lab's file says of this switch's BGP, or null. Its peers are in the order of its wires.
  bgp::Settings plan(NodeId node, const SwitchConfig& config, const Setting* given) const;

 private:
  const Lab& lab_;
  std::vector<bgp::Asn> asns_;  // by node
};

}  // namespace weft::lab
