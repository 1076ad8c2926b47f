#pragma once

#include "control/bgp/best_path.hpp"
#include "control/bgp/session.hpp"

// What BGP itself says may be taken from a peer and told to one. weft has no policy beyond that.
namespace weft::bgp {

/// Whether a route has been through this switch or its AS before.
bool has_looped(const Attributes& attributes, const Settings& own, const PeerSettings& from);
/// Whether its sender asks that traffic leave it, ahead of maintenance.
bool is_shutting_down(const Attributes& attributes);

/// `from` is null for the switch's own path.
bool may_tell(const Attributes& attributes, const Session* from, const Session& to);

/// The attributes as `to` gets them, or nothing when this switch has no next hop of the family to offer it.
std::optional<Attributes> as_told(Attributes attributes, Afi afi, const Session* from, const Session& to,
                                  const Settings& own, const Layout& layout);

}  // namespace weft::bgp
