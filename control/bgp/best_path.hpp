#pragma once

#include <tuple>

#include "control/bgp/network.hpp"

// The decision process (RFC 4271 §9.1.2, RFC 4456 §9 and RFC 7432 §15).
namespace weft::bgp {

/// The PeerId of the paths that this switch originates.
inline constexpr PeerId own_peer = 0xffff;

inline constexpr std::uint32_t default_local_preference = 100;

/// The peer that sent a path, as far as the decision process depends on it.
struct Source {
  bool internal = false;
  RouterId id = 0;
  IpAddress address{};
};

struct Path {
  SharedAttributes attributes;
  PeerId peer = own_peer;
  bool usable = true;  // whether its next hop can be reached
  bool equal = false;  // whether it is the best path, or shares the load with that by ECMP
};

/// The steps that need only the attributes: LOCAL_PREF, the length of AS_PATH, and ORIGIN. The lower is the better.
std::tuple<std::int64_t, std::size_t, std::uint8_t> cost_of(const Attributes& attributes);

/// The cost of a route to a MAC address: sticky wins, then the higher sequence number, then the lower VTEP address.
std::tuple<bool, std::int64_t, IpAddress> cost_of(Mobility mobility, const IpAddress& vtep);

/// Puts the best path first, and says which are equal. The outcome does not depend on the order that they came in.
/// `sources` is by PeerId.
void choose_best(RouteType type, std::span<Path> paths, std::span<const Source> sources);

}  // namespace weft::bgp
