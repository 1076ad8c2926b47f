// `weft show macs`, `routes` and `neighbors`. The control thread only copies entries, and rows are made from the
// copies.
#include <nlohmann/json.hpp>

#include "mgmt/show/topics.hpp"

namespace weft {
namespace {

using RowTaker = std::function<void(Json)>;

constexpr std::size_t entries_per_slice = 8192;

struct MacRow {
  std::uint64_t order = 0;  // the VLAN, and then the address as it is written
  MacKey key;
  std::variant<PortId, IpAddress> place;
  bool is_static = false;
  bool installed = false;
};

/// Copies the FDB, in no order. An address that was forgotten and learned again meanwhile may be there twice.
std::deque<MacRow> copy_macs(const Controller& controller, const SlicedExecutor& executor) {
  const Fdb::Records& records = controller.fdb().records();
  std::deque<MacRow> rows;
  const Fdb::Records::value_type* next = nullptr;
  MacKey next_key;
  executor.repeat([&] {
    // An entry moves only when the whole table does, and then the order is another.
    auto entry = records.find(next_key);
    if (entry == records.end() || &*entry != next) {
      rows.clear();
      entry = records.begin();
    }
    for (std::size_t done = 0; done < entries_per_slice && entry != records.end(); ++done, ++entry) {
      const auto& [key, record] = *entry;
      const Location at = record.location;
      if (at == Location::router()) continue;
      MacRow& row = rows.emplace_back(MacRow{std::uint64_t{key.vlan()} << 48 | byte_swapped(key.mac().bits()) >> 16,
                                             key, at.index, record.is_static, record.installed});
      if (at.is_remote()) row.place = *controller.vteps().address_of(at.index);
    }
    if (entry == records.end()) return false;
    next = &*entry;
    next_key = entry->first;
    return true;
  });
  return rows;
}

void list_macs(const Controller& controller, const SlicedExecutor& executor, const RowTaker& take) {
  std::deque<MacRow> rows = copy_macs(controller, executor);
  std::ranges::sort(rows, {}, &MacRow::order);
  rows.erase(std::ranges::unique(rows, {}, &MacRow::order).begin(), rows.end());
  for (const MacRow& entry : rows) {
    Json row = object_with_room(5);
    append(row, "vlan", entry.key.vlan());
    append(row, "mac", to_text(entry.key.mac()));
    if (const auto* vtep = std::get_if<IpAddress>(&entry.place)) {
      append(row, "vtep", to_text(*vtep));
    } else {
      append(row, "port", controller.plan().layout.ports[std::get<PortId>(entry.place)].name);
    }
    append(row, "static", entry.is_static);
    if (entry.installed) append(row, "evpn", true);
    take(std::move(row));
  }
}

Json describe_next_hops(const Forwarding& route, const Layout& layout) {
  Json hops = Json::array();
  for (std::size_t index = 0; index < route.next_hops.size(); ++index) {
    Json& hop = hops.emplace_back(object_with_room(3));
    append(hop, "interface", layout.interfaces[route.next_hops[index].interface].name);
    if (route.has_gateways()) append(hop, "address", to_text(route.next_hops[index].address));
    if (route.kind == Forwarding::Kind::evpn) append(hop, "router_mac", to_text(route.router_macs[index]));
  }
  return hops;
}

void list_routes(const Controller& controller, const SlicedExecutor& executor, const RowTaker& take) {
  constexpr std::array kinds{"local", "connected", "static", "bgp", "evpn"};
  const SwitchPlan& plan = controller.plan();
  const auto tables = executor.fetch([&] { return controller.tables().vrf_routes; });
  for (std::size_t vrf = 0; vrf < plan.config.vrfs.size(); ++vrf) {
    for (const auto& [prefix, place] : tables[vrf]->prefixes) {
      const Forwarding& route = tables[vrf]->forwardings[place];
      Json row = object_with_room(4);
      append(row, "prefix", to_text(prefix));
      append(row, "kind", kinds[static_cast<std::size_t>(route.kind)]);
      append(row, "next_hops", describe_next_hops(route, plan.layout));
      if (plan.layout.has_vrfs) append(row, "vrf", plan.config.vrfs[vrf].name);
      take(std::move(row));
    }
  }
}

void list_neighbors(const Controller& controller, const SlicedExecutor& executor, const RowTaker& take) {
  const NeighborCache& cache = controller.neighbors();
  std::deque<std::tuple<Neighbor, std::optional<MacAddress>, const char*>> entries;
  executor.for_each_entry(cache.entries(), entries_per_slice, [&](const auto& item) {
    const auto& [neighbor, entry] = item;
    const char* state = entry.mac ? "reachable" : "resolving";
    if (cache.reachability_of(neighbor) != NeighborCache::Reachability::reachable) state = "silent";
    entries.emplace_back(neighbor, entry.mac, entry.is_static ? "static" : state);
  });
  for (const auto& [neighbor, mac, state] : entries) {
    take({{"address", to_text(neighbor.address)},
          {"interface", controller.plan().layout.interfaces[neighbor.interface].name},
          {"mac", mac ? Json(to_text(*mac)) : Json()},
          {"state", state}});
  }
}

}  // namespace

bool list_table(std::string_view topic, const Controller& controller, const SlicedExecutor& executor,
                const RowTaker& take) {
  if (topic == "macs") {
    list_macs(controller, executor, take);
  } else if (topic == "routes") {
    list_routes(controller, executor, take);
  } else if (topic == "neighbors") {
    list_neighbors(controller, executor, take);
  } else {
    return false;
  }
  return true;
}

}  // namespace weft
