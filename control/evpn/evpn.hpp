#pragma once

#include "control/control_parts.hpp"
#include "control/evpn/mac_ip_table.hpp"
#include "control/evpn/mac_table.hpp"
#include "control/evpn/outbox.hpp"
#include "control/evpn/vrf_routes.hpp"

namespace weft::evpn {

/// A single-homed VTEP's EVPN (RFC 7432, 8365, 9135 and 9136): turns the best routes into table entries, and what the
/// switch learns into routes.
class Evpn final : private MacTable::Listener, private MacIpTable::Listener {
 public:
  /// What it has learned on the switch's own ports, which no peer could tell it again.
  struct Legacy {
    ByMac<bgp::Mobility> stations;
    std::vector<MacIpTable::Heard> bindings;
    std::map<MacKey, MacTable::History> histories;
  };

  explicit Evpn(const ControlParts& parts);

  /// Before the plan changes. It is of no further use, and another takes its place.
  Legacy retire();
  /// For that other, once it has been given the peers' routes.
  void inherit(const Legacy& legacy, Time now);

  /// As bgp::Speaker::Listener has it.
  void on_route(const bgp::RouteKey& key, const bgp::SharedAttributes& before, const bgp::SharedAttributes& after);
  void on_underlay_change();
  void on_link(PortId port);

  /// Returns whether the address may be learned on a port.
  bool on_mac_seen(MacKey key, PortId port, Time now) { return stations_.on_seen(key, port, now); }
  void on_mac_seen_remotely(MacKey key) { stations_.on_seen_remotely(key); }
  std::vector<MacSeen> take_thawed() { return stations_.take_thawed(); }
  /// Takes ARP or neighbour discovery from a VLAN: learns from it, and answers it or sends it on if it was held back.
  void on_resolution(const Punt& punt, Time now);
  /// For a gateway's neighbour. Its answer to a request would go to the anycast gateway nearest to it.
  std::optional<MacAddress> remote_mac_of(const Neighbor& neighbor) const;

  /// The MAC address that a host has here or behind any VTEP.
  std::optional<MacAddress> mac_of(const Host& host) const;
  /// Whether a host's request is answered on the spot, and so goes to no VTEP.
  bool suppresses(const Resolution& request, VlanId vlan) const;

  /// The shards must already have the tunnels. Returns the VRFs whose next hops have changed.
  std::vector<VrfId> advance(Time now);
  Time next_deadline() const;
  bool has_backlog() const;
  Outbox::Changes take_own_routes() { return outbox_.take(); }

  /// For the best path to its key.
  Refusal refusal_of(const bgp::RouteKey& key, const bgp::Attributes& attributes) const;
  const RemoteRoutes& next_hops(VrfId vrf) const;
  const Instances& instances() const { return instances_; }
  const MacTable& stations() const { return stations_; }
  RemoteVteps& vteps() { return vteps_; }
  const RemoteVteps& vteps() const { return vteps_; }

 private:
  void announce_fixed_routes(const Instance& instance);
  void announce_prefixes(const Instance& instance);
  void announce_gateway(const Instance& instance);
  void count(const bgp::RouteKey& key, const bgp::Attributes& attributes, const Placing& placing, int change);
  void set_claim(const Placing& placing, const Claim& claim);
  void weigh_local_binding(const Host& host, const Claim& claim);
  void refresh_neighbor(const Host& host, Time now);
  void overhear(const Punt& punt, const Resolution& message, Time now);
  void answer(const Punt& punt, const Resolution& request);
  bool is_gateway(const Host& host) const;
  const Instance* router_of(const Host& host) const;
  bool is_installed(const bgp::RouteKey& key, const IpAddress& vtep, const Placing& placing) const;

  void on_local(MacKey key, std::optional<bgp::Mobility> mobility) override;
  void on_news(std::string text) override { parts_.event_log.announce("evpn", std::move(text)); }
  void on_bound(const Host& host, const Binding& binding, bool bound) override;
  void on_refused() override { parts_.neighbors.count_refusal(); }
  void probe(const Host& host, MacAddress mac) override;

  ControlParts parts_;
  Instances instances_;
  Outbox outbox_;
  RemoteVteps vteps_;
  Segments segments_;
  MacTable stations_;
  MacIpTable bindings_;
  std::map<VrfId, VrfRoutes> vrfs_;
  std::vector<Host> rebound_;  // of VLANs that have gateways
  bool segments_changed_ = false;
};

}  // namespace weft::evpn
