#pragma once

#include "control/control_parts.hpp"
#include "control/evpn/mac_ip_table.hpp"
#include "control/evpn/mac_table.hpp"

namespace weft::evpn {

/// Proxy ARP and ND in EVPN's VLANs (RFC 9161). ARP snooping fills the MAC/IP table from local hosts' messages, and ARP
/// suppression answers their requests from that table, so that they are not flooded to every VTEP.
class ArpProxy {
 public:
  /// The arguments must outlive it.
  ArpProxy(const ControlParts& parts, MacTable& mac_table, MacIpTable& mac_ip_table, const RemoteVteps& vteps)
      : parts_{parts}, mac_table_{mac_table}, mac_ip_table_{mac_ip_table}, vteps_{vteps} {}

  /// Snoops an ARP or ND message. If the shard kept it from the VTEPs, also answers it or sends it on to them.
  void on_resolution(const Punt& punt, Time now);
  /// Whether a host's request is answered here, and so goes to no VTEP.
  bool suppresses(const Resolution& request, VlanId vlan) const;
  /// Asks a local host whether it still has its address.
  void probe(const Host& host, MacAddress mac);

  /// The MAC address that a host has here or behind any VTEP.
  std::optional<MacAddress> mac_of(const Host& host) const;
  /// The MAC address of a gateway's neighbour that is behind another VTEP. Asking that host would not do, since its
  /// reply would go to the anycast gateway nearest to it.
  std::optional<MacAddress> remote_mac_of(const Neighbor& neighbor) const;
  /// Whether the address is that of the VLAN's own gateway.
  bool is_gateway(const Host& host) const;

  /// Notes that a host's entry in the MAC/IP table has changed, for refresh_neighbors() to copy to the neighbour cache.
  void on_binding_change(const Host& host);
  void refresh_neighbors(Time now);
  bool has_stale_neighbors() const { return !changed_hosts_.empty(); }

 private:
  void snoop(const Punt& punt, const Resolution& message, Time now);
  void answer(const Punt& punt, const Resolution& request);

  ControlParts parts_;
  MacTable& mac_table_;
  MacIpTable& mac_ip_table_;
  const RemoteVteps& vteps_;
  std::vector<Host> changed_hosts_;
};

}  // namespace weft::evpn
