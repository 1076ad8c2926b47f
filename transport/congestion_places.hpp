#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "transport/congestion.hpp"

namespace weft {

/// Where a congestion scheme may be asked to run. congestion_places.cpp lists what each place gives.
enum class CongestionPlace : std::uint8_t {
  roce_host,       // under weft sim, InfiniBand's hosts included
  tunnelled_host,  // the same, in a lab with tenants or an overlay
  uet_host,        // under weft sim
  live_host,       // the verbs library, under weft up
  live_interface,  // the verbs library, under weft rdma
  edge_port,       // a switch port's `dcqcn`
  edge_transport,  // a switch's `overlay`, which also stands in for a lab's UET hosts under weft up
};

/// The positions in congestion_schemes() of the schemes that can run in a place.
std::vector<std::size_t> schemes_for(CongestionPlace place);

/// The error for a scheme that cannot run in a place, with its cause and a remedy. Empty when the scheme can run there.
std::optional<std::string> refusal_of(const CongestionScheme& scheme, CongestionPlace place);

}  // namespace weft
