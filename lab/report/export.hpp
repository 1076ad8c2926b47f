#pragma once

#include "lab/live/plan_live.hpp"
#include "mgmt/show/topics.hpp"

// A lab as the files of a testbed. A switch's n-th port is on the interface ethN, from eth1.
namespace weft::lab {

/// For each switch, what its file says: the lab's own settings, and the tables that the lab would install.
std::vector<Json> export_switches(const LivePlan& plan);

/// containerlab's topology, whose switches run the files NAME.yaml beside it.
Json export_containerlab(const LivePlan& plan, const std::string& name, const std::string& image);

}  // namespace weft::lab
