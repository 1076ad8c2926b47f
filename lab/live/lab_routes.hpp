#pragma once

#include <vector>

#include "lab/model/topology.hpp"
#include "mgmt/api/server.hpp"

namespace weft::lab {

class LiveLab;

/// Throws InputError.
NodeId switch_named(const std::string& name, const Topology& topology);

/// Those that a lab has and a switch has not.
std::vector<api::Route> lab_routes();

/// For the requests' thread. Throws InputError.
api::Response respond(const api::Request& request, LiveLab& live);

}  // namespace weft::lab
