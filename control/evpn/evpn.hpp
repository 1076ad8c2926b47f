#pragma once

#include "control/control_parts.hpp"
#include "control/evpn/arp_proxy.hpp"
#include "control/evpn/own_routes.hpp"
#include "control/evpn/vrf_routes.hpp"

namespace weft::evpn {

/// A single-homed VTEP's EVPN (RFC 7432, 8365, 9135 and 9136). It imports the peers' best routes into its MAC table,
/// its MAC/IP table and each VRF's RIB, and has OwnRoutes announce what those tables learn locally.
class Evpn final : private MacTable::Listener, private MacIpTable::Listener {
 public:
  /// What EVPN has learned on the switch's own ports, which no peer could tell it again.
  struct LocalState {
    ByMac<bgp::Mobility> macs;
    std::vector<MacIpTable::LocalBinding> bindings;
    std::map<MacKey, MacTable::History> histories;
  };

  explicit Evpn(const ControlParts& parts);

  /// Gives up the local state before the plan changes. The object is of no further use, and a new one takes its place.
  LocalState take_local_state();
  /// Takes the state of the object that this one replaces. Call on_route() for the peers' routes first.
  void restore(const LocalState& learned, Time now);

  /// Takes a change of the best path to a key, as bgp::Speaker::Listener::on_evpn_change() gives it.
  void on_route(const bgp::RouteKey& key, const bgp::SharedAttributes& before, const bgp::SharedAttributes& after);
  void on_underlay_change();
  void on_link(PortId port);

  /// Writes changes to the FDB, and returns the VRFs whose next hops have changed. The shards must already have the
  /// tunnels.
  std::vector<VrfId> advance(Time now);
  Time next_deadline() const;
  bool has_backlog() const;
  OwnRoutes::Changes take_own_routes() { return own_routes_.take_changes(); }

  const EvpnRib& next_hops(VrfId vrf) const;
  const Instances& instances() const { return instances_; }
  ArpProxy& arp_proxy() { return arp_proxy_; }
  const ArpProxy& arp_proxy() const { return arp_proxy_; }
  MacTable& mac_table() { return mac_table_; }
  const MacTable& mac_table() const { return mac_table_; }
  RemoteVteps& vteps() { return vteps_; }
  const RemoteVteps& vteps() const { return vteps_; }

 private:
  void count(const bgp::RouteKey& key, const bgp::Attributes& attributes, const ImportTarget& target, int change);
  void set_imported(const ImportTarget& target, const ImportedRoute& route);
  void check_local_binding(const Host& host, const ImportedRoute& route);

  void on_local(MacKey key, std::optional<bgp::Mobility> mobility) override;
  void log_event(std::string text) override { parts_.event_log.record_and_log("evpn", std::move(text)); }
  void on_bound(const Host& host, const Binding& binding, bool bound) override;
  void on_refused() override { parts_.neighbors.count_refusal(); }
  void probe(const Host& host, MacAddress mac) override { arp_proxy_.probe(host, mac); }

  ControlParts parts_;
  Instances instances_;
  OwnRoutes own_routes_;
  RemoteVteps vteps_;
  Segments segments_;
  MacTable mac_table_;
  MacIpTable mac_ip_table_;
  ArpProxy arp_proxy_;
  std::map<VrfId, VrfRoutes> vrfs_;
  bool segments_changed_ = false;
};

}  // namespace weft::evpn
