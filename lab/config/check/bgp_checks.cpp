// What keeps a BGP session from coming up, or its routes from being taken.

#include <fmt/core.h>

#include <map>

#include "lab/config/check/fabric_check.hpp"

namespace weft::lab::check {
namespace {

using bgp::PeerSettings;

const SwitchConfig& config_of(const Member& member) { return member.plan->config; }

/// Finds the switch that a peer's entry stands for, and that switch's entry for the same session.
class Sessions {
 public:
  Sessions(std::span<const Member> members, std::span<const Link> links) : links_{links} {
    for (const Member& member : members) {
      for (const IpAddress& address : config_of(member).loopbacks) own(address, member);
      for (const Interface& interface : config_of(member).interfaces) {
        for (const IpPrefix& subnet : interface.addresses) {
          if (interface.vrf == default_vrf) own(subnet.address, member);
        }
      }
    }
    for (const Member& member : members) {
      if (!config_of(member).bgp) continue;
      for (const PeerSettings& peer : config_of(member).bgp->peers) {
        if (const Member* far = switch_of(member, peer)) entries_[{&member, far}].push_back(&peer);
      }
    }
  }

  /// Null unless the peer is one of the fabric's switches.
  const Member* switch_of(const Member& member, const PeerSettings& peer) const {
    if (peer.is_link_local()) {
      const std::optional<End> far = far_end(member, peer);
      return far ? far->member : nullptr;
    }
    const auto owner = owners_.find(*peer.address);
    return owner != owners_.end() && owner->second != &member ? owner->second : nullptr;
  }

  const PeerSettings* counterpart(const Member& member, const PeerSettings& peer, const Member& far) const {
    const auto entries = entries_.find({&far, &member});
    if (entries == entries_.end()) return nullptr;
    const PeerSettings* best = nullptr;
    for (const PeerSettings* theirs : entries->second) {
      if (theirs->is_link_local() != peer.is_link_local()) continue;
      if (peer.is_link_local()) {
        if (far_end(far, *theirs) == end_of(member, peer)) return theirs;
      } else if (theirs->address->family() == peer.address->family()) {
        if (peer.interface ? is_on_link_of(member, peer, *theirs->address) : !theirs->interface) return theirs;
        // One end may name a loopback, and the other an address on the link.
        if (!peer.interface || !theirs->interface) best = theirs;
      }
    }
    return best;
  }

 private:
  /// An address that several switches have, such as a gateway's, stands for none of them.
  void own(const IpAddress& address, const Member& member) {
    const Member*& owner = owners_.try_emplace(address, &member).first->second;
    if (owner != &member) owner = nullptr;
  }

  static bool is_on_link_of(const Member& member, const PeerSettings& peer, const IpAddress& address) {
    return config_of(member).interfaces[*peer.interface].is_beside(address);
  }

  static std::optional<End> end_of(const Member& member, const PeerSettings& peer) {
    const Interface& interface = config_of(member).interfaces[*peer.interface];
    return interface.is_port() ? std::optional{End{&member, interface.port}} : std::nullopt;
  }

  std::optional<End> far_end(const Member& member, const PeerSettings& peer) const {
    const std::optional<End> near = end_of(member, peer);
    return near ? far_end_of(*near, links_) : std::nullopt;
  }

  std::span<const Link> links_;
  std::map<IpAddress, const Member*> owners_;
  std::map<std::pair<const Member*, const Member*>, std::vector<const PeerSettings*>> entries_;
};

/// A peer on none of the switch's subnets may be on one of the machine's, which no file shows. So it is reported only
/// where a VRF or another switch has its address.
void check_reach(const Member& member, const PeerSettings& peer, const Member* far, Findings& findings) {
  if (peer.interface) return;
  const SwitchConfig& config = config_of(member);
  const auto vrf_link = std::ranges::find_if(config.interfaces, [&](const Interface& interface) {
    return interface.vrf != default_vrf && interface.is_beside(*peer.address);
  });
  const bool is_in_vrf = vrf_link != config.interfaces.end();
  if (!is_in_vrf && far == nullptr) return;
  const bool may_learn_route = std::ranges::any_of(config.bgp->peers, [](const PeerSettings& other) {
    return other.interface && (other.families.has(bgp::Afi::ipv4) || other.families.has(bgp::Afi::ipv6));
  });
  const bool has_route = may_learn_route || has_static_route(config, *peer.address, true);
  if (is_in_vrf && (!has_route || peer.hop_limit == 1)) {
    const std::string& vrf = config.vrfs[vrf_link->vrf].name;
    findings.push_back(
        {"bgp_peer_unreachable",
         {member.name + ":" + vrf_link->name},
         fmt::format("The BGP peer {} of {} is on the subnet of {}, which is in VRF {}. Sessions run only "
                     "in the underlay, so this one will never come up.",
                     peer.name, member.name, vrf_link->name, vrf),
         fmt::format("Take {} out of the VRF, or give vrfs.{}.routes in place of the peer.", vrf_link->name, vrf)});
  } else if (!has_route) {
    findings.push_back({"bgp_peer_unreachable",
                        {member.name, far->name},
                        fmt::format("{} has no route to its BGP peer {}, which is {}, and no peer on a link to learn "
                                    "one from. The session will never come up.",
                                    member.name, peer.name, far->name),
                        fmt::format("Add a route to {}, or peer with an address on the link.", peer.name)});
  }
}

void check_session(const Member& member, const PeerSettings& peer, const Member& far, const PeerSettings* theirs,
                   Findings& findings) {
  const auto add = [&](const std::string& cause, const std::string& fix) {
    findings.push_back({"bgp_peer_mismatch",
                        {member.name, far.name},
                        fmt::format("The BGP session of {} with its peer {}, which is {}, will never come up: {}.",
                                    member.name, peer.name, far.name, cause),
                        fix});
  };
  if (!config_of(far).bgp) return add(far.name + " has no bgp", "Add it there, or remove the peer.");
  const bgp::Settings& own = *config_of(member).bgp;
  const bgp::Settings& other = *config_of(far).bgp;
  if (peer.asn ? other.asn != *peer.asn : other.asn == own.asn) {
    add(fmt::format("it expects {}, and {} is in {}",
                    peer.asn ? fmt::format("AS {}", *peer.asn) : "another AS than its own", far.name, other.asn),
        fmt::format("Set that peer's asn to {} on {}.", other.asn, member.name));
  }
  if (theirs == nullptr) {
    // A source that is not the switch's is the machine's, by which the far switch may know it.
    if (peer.source) return;
    return add(far.name + " has no such peer",
               fmt::format("Add {} to bgp.peers on {}.",
                           peer.is_link_local() ? "the link's port" : "the address of " + member.name, far.name));
  }
  // The other mistakes are reported once for the two ends.
  if (&far < &member) return;
  if (peer.password != theirs->password) add("their passwords differ", "Give both ends the same password, or neither.");
  if (peer.passive && theirs->passive) add("both are passive", "Remove passive at one end.");
  if ((peer.families & theirs->families).empty()) add("they have no family in common", "Give both the same families.");
  if (own.asn == other.asn && own.id == other.id) add("they have one router_id", "Give each its own.");
}

}  // namespace

void check_bgp(std::span<const Member> members, std::span<const Link> links, Findings& findings) {
  const Sessions sessions{members, links};
  for (const Member& member : members) {
    if (!config_of(member).bgp) continue;
    for (const PeerSettings& peer : config_of(member).bgp->peers) {
      const Member* far = sessions.switch_of(member, peer);
      check_reach(member, peer, far, findings);
      if (far != nullptr) check_session(member, peer, *far, sessions.counterpart(member, peer, *far), findings);
    }
  }
}

}  // namespace weft::lab::check
