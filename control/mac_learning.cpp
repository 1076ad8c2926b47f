#include "control/mac_learning.hpp"

#include "control/protocols.hpp"
#include "control/table_publisher.hpp"

namespace weft {
namespace {

/// `mac_table` is null unless the VLAN is one of EVPN's.
bool may_learn_on_port(const ControlParts& parts, evpn::MacTable* mac_table, const MacSeen& seen, Time now) {
  const PortId port = seen.location.index;
  if (!parts.link_up[port] || !parts.fdb.has_room_for(seen.key)) return false;
  return mac_table == nullptr || parts.fdb.is_static(seen.key) || mac_table->on_seen(seen.key, port, now);
}

/// Takes a reference to the VTEP that an address was seen behind. Gives nothing if the VLAN does not accept that VTEP,
/// or there are too many.
std::optional<VtepId> acquire_vtep(const ControlParts& parts, const MacSeen& seen) {
  const bool has_id = seen.location.kind == Location::Kind::vtep;
  const std::optional<IpAddress> address = has_id ? parts.vteps.address_of(seen.location.index) : seen.vtep;
  if (!address || !parts.plan.layout.accepts(*address, seen.key.vlan())) return {};
  return parts.vteps.acquire(*address);
}

bool is_published(const ControlParts& parts, VtepId vtep) {
  const Tunnels& tunnels = *parts.tables.tunnels;
  return vtep < tunnels.paths.size() && tunnels.ids.find(*parts.vteps.address_of(vtep)) != nullptr;
}

}  // namespace

void learn_mac(const ControlParts& parts, Protocols* protocols, TablePublisher& publisher, const MacSeen& seen,
               Time now) {
  evpn::MacTable* const mac_table =
      parts.plan.layout.vlan(seen.key.vlan()).evpn ? &protocols->evpn().mac_table() : nullptr;
  if (mac_table != nullptr) parts.fdb.share_sticky_location(seen);
  if (!seen.location.is_remote()) {
    if (!may_learn_on_port(parts, mac_table, seen, now)) return parts.fdb.refuse(seen.key);
    return parts.fdb.learn(seen.key, seen.location, now);
  }
  // Under EVPN, remote addresses are learned only from routes.
  if (mac_table != nullptr) return mac_table->on_seen_remotely(seen.key);
  const std::optional<VtepId> vtep = acquire_vtep(parts, seen);
  if (!vtep) return parts.fdb.refuse(seen.key);
  // A shard must have the tunnel before an entry points to it.
  if (!is_published(parts, *vtep)) publisher.publish(protocols, now);
  parts.fdb.learn(seen.key, Location::vtep(*vtep), now);
}

void log_mac_moves(const ControlParts& parts) {
  const auto name_of = [&](const Fdb::Move::Place& place) {
    const auto* port = std::get_if<PortId>(&place);
    return port != nullptr ? parts.plan.layout.ports[*port].name : "VTEP " + to_text(std::get<IpAddress>(place));
  };
  for (const auto& [key, from, to] : parts.fdb.take_moves()) {
    if (key.vlan() > max_vlan_id) continue;
    parts.event_log.record("mac_move",
                           to_text(key.mac()) + " in VLAN " + std::to_string(key.vlan()) + " moved from " +
                               name_of(from) + " to " + name_of(to),
                           std::holds_alternative<PortId>(to) ? name_of(to) : "");
  }
}

}  // namespace weft
