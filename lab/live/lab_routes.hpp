#pragma once

#include <vector>

#include "lab/model/topology.hpp"
#include "mgmt/api/server.hpp"

namespace weft::lab {

class LiveLab;

/// The switch that a request names. Throws InputError for a host or an unknown name.
NodeId switch_named(const std::string& name, const Topology& topology);

/// The API routes that a lab has and a switch does not.
std::vector<api::Route> lab_routes();

/// Answers a request on the requests' thread. Throws InputError.
api::Response respond(const api::Request& request, LiveLab& live);

}  // namespace weft::lab
