#pragma once

#include <algorithm>

#include "config/bgp_identifiers.hpp"
#include "pipeline/layout.hpp"

namespace weft::bgp {

/// The text that is shown in place of a password.
inline constexpr std::string_view hidden_password = "(hidden)";

struct Timers {
  Duration hold = std::chrono::seconds{9};  // 0 turns off the hold timer and keepalives
  Duration keepalive = std::chrono::seconds{3};
  Duration retry = std::chrono::seconds{10};  // the longest wait between two tries to connect

  bool operator==(const Timers&) const = default;
};

struct PeerSettings {
  std::string name;
  std::optional<IpAddress> address;      // empty for an unnumbered peer
  std::optional<InterfaceId> interface;  // the interface whose link the peer is on, if any
  std::optional<Asn> asn;                // empty for any AS but the switch's own
  AfiSet families = AfiSet::all();
  std::optional<IpAddress> source;
  std::uint8_t hop_limit = 1;
  Timers timers;
  std::string password;
  bool passive = false;
  bool reflector_client = false;
  bool next_hop_self = false;
  unsigned allowas_in = 0;
  std::size_t max_routes = 4'000'000;

  bool is_link_local() const { return !address || address->is_ipv6_link_local(); }
  /// Whether the peer was removed, and its entry only keeps the other peers' numbers.
  bool is_vacant() const { return name.empty(); }
  bool operator==(const PeerSettings&) const = default;
};

struct EvpnSettings {
  bool arp_suppression = true;
  std::optional<bool> advertise_gateways;  // if empty, only gateways with no gateway_mac are advertised
  unsigned duplicate_moves = 5;
  Duration duplicate_window = std::chrono::seconds{180};
  Duration freeze = std::chrono::seconds{1};
};

/// A switch file's `bgp`.
struct Settings {
  Asn asn = 0;
  RouterId id = 0;
  RouterId cluster = 0;
  std::size_t max_paths = 64;
  std::vector<IpPrefix> networks;
  std::vector<PeerSettings> peers;
  EvpnSettings evpn;

  bool has_evpn() const {
    return std::ranges::any_of(peers, [](const PeerSettings& peer) { return peer.families.has(Afi::evpn); });
  }
};

/// How a VLAN's or a VRF's routes are told from others'. What is left out is automatic.
struct Targets {
  std::optional<Distinguisher> rd;
  std::vector<ExtendedCommunity> imported;
  std::vector<ExtendedCommunity> exported;
};

}  // namespace weft::bgp
