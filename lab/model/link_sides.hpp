#pragma once

#include <compare>
#include <vector>

#include "lab/model/topology.hpp"

namespace weft::lab {

/// Which end of one link each NIC is nearer to, with every link up. That tells which flows have a use for the link.
class LinkSides {
 public:
  /// The topology must outlive this object.
  LinkSides(const Topology& topology, WireId wire)
      : topology_{&topology},
        wire_{wire},
        from_sender_{topology.hops_from({topology.wires()[wire].from})},
        from_receiver_{topology.hops_from({topology.wires()[wire].to})} {}

  /// Whether a shortest path between the two NICs may take the link, in either direction.
  bool separates(NicId one, NicId other) const { return side_of(one) != side_of(other); }
  /// Whether the wire leads away from `from` and towards `to`.
  bool leads(NicId from, NicId to) const { return std::is_lt(side_of(from)) && std::is_gt(side_of(to)); }

 private:
  /// "Less" means nearer to the wire's sender.
  std::strong_ordering side_of(NicId nic) const {
    if (topology_->joins_switches(wire_))
      return from_sender_[topology_->leaf_of(nic)] <=> from_receiver_[topology_->leaf_of(nic)];
    const bool is_uplink = topology_->is_host(topology_->wires()[wire_].from);
    return (topology_->nic_on(wire_) == nic) == is_uplink ? std::strong_ordering::less : std::strong_ordering::greater;
  }

  const Topology* topology_;
  WireId wire_;
  std::vector<std::uint32_t> from_sender_;  // hops from the wire's sender, by node
  std::vector<std::uint32_t> from_receiver_;
};

}  // namespace weft::lab
