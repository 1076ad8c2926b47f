#pragma once

#include <vector>

#include "lab/model/lab.hpp"

// Everything here throws InputError.
namespace weft::lab {

/// Reads `all`, or a list of hosts, ranges like h0-h14, leaves (for their hosts), and railN or serverN.
std::vector<NodeId> read_host_set(const Setting& setting, const Topology& topology);

/// Reads `hosts` and the hosts' entries of `nodes`, either of which may be null.
PerNic<std::shared_ptr<const HostProfile>> read_host_profiles(const Setting* common, const Setting* nodes,
                                                              const Lab& lab);

/// Gives hosts the names that `nodes` has for them, once nothing more is to be read.
void name_hosts(const Setting& nodes, Topology& topology);

}  // namespace weft::lab
