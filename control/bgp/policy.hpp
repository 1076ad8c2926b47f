#pragma once

#include "control/bgp/best_path.hpp"
#include "control/bgp/session.hpp"

// The rules of BGP itself on what may be accepted from a peer and advertised to one. weft has no other policy.
namespace weft::bgp {

/// Whether a route has been through this switch or its AS before.
bool has_looped(const Attributes& attributes, const Settings& own, const PeerSettings& from);
/// Whether a route has GRACEFUL_SHUTDOWN, by which its sender asks that traffic leave it ahead of maintenance.
bool is_shutting_down(const Attributes& attributes);

/// Whether a path may be advertised to a peer. `from` is null for the switch's own path.
bool may_advertise(const Attributes& attributes, const Session* from, const Session& to);

/// The attributes as `to` gets them, or nothing when this switch has no next hop of the family to offer it.
std::optional<Attributes> as_advertised(Attributes attributes, Afi afi, const Session* from, const Session& to,
                                        const Settings& own, const Layout& layout);

}  // namespace weft::bgp
