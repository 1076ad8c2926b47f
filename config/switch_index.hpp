#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "pipeline/layout.hpp"

namespace weft {

/// Finds what has been read so far of a switch's file, so that each of its many entries costs a look-up and not a
/// search. Names are in lower case.
struct SwitchIndex {
  void add_subnet(const IpPrefix& subnet, VrfId vrf, InterfaceId interface) {
    subnets_.insert({subnet.network(), vrf, interface});
    lengths_.insert(subnet.length);
  }

  /// The interfaces with a subnet that has the address, in this VRF or in any.
  std::set<InterfaceId> interfaces_around(const IpAddress& address, std::optional<VrfId> vrf) const {
    std::set<InterfaceId> found;
    for (const unsigned length : lengths_) {
      if (length > address.bit_count()) break;
      const IpPrefix network = IpPrefix{address, length}.network();
      for (auto at = subnets_.lower_bound({network, vrf.value_or(0), 0});
           at != subnets_.end() && at->network == network && at->vrf == vrf.value_or(at->vrf); ++at)
        found.insert(at->interface);
    }
    return found;
  }

  std::map<std::string, PortId> ports;
  std::map<std::string, VrfId> vrfs{{"default", default_vrf}};
  std::multimap<std::string, InterfaceId> interfaces;
  std::map<std::uint32_t, VlanId> vlans_by_vni;

 private:
  struct Subnet {
    IpPrefix network;
    VrfId vrf;
    InterfaceId interface;
    auto operator<=>(const Subnet&) const = default;
  };

  std::set<Subnet> subnets_;
  std::set<unsigned> lengths_;
};

}  // namespace weft
