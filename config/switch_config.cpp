#include "config/switch_config.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include "config/document.hpp"
#include "config/sections/bgp.hpp"
#include "config/sections/congestion.hpp"
#include "config/sections/overlay.hpp"
#include "config/sections/qos.hpp"
#include "config/sections/routing.hpp"
#include "config/sections/vrfs.hpp"
#include "config/switch_file.hpp"
#include "transport/roce/headers.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

VlanId read_vlan_id(const Setting& setting) { return static_cast<VlanId>(setting.integer(1, max_vlan_id)); }

std::string read_representor(const Setting& setting) {
  std::string name = lower_case(setting.text());
  std::string_view rest = name;
  for (const std::string_view part : {"c", "pf", "vf", "sf"}) {
    const std::size_t end = std::min(rest.find_first_not_of("0123456789", part.size()), rest.size());
    if (rest.starts_with(part) && end > part.size()) rest.remove_prefix(end);
  }
  if (name.empty() || !rest.empty())
    setting.fail(quote(name) + " is not a representor; write it like vf0, pf0vf1 or sf2");
  return name;
}

void read_attachment(const Setting& entry, const SwitchConfig& config, const std::filesystem::path& folder,
                     PortConfig& port) {
  port.attach_origin = entry.origin;
  if (const Setting* attach = entry.find("attach")) {
    port.attach = attach->parse([&](std::string_view text) { return Attachment::parse(text, folder.native()); });
    port.attach_origin = attach->origin;
  }
  if (const Setting* representor = entry.find("representor")) {
    if (!port.attach || port.attach->kind != Attachment::Kind::pci) {
      representor->fail("only a PCI device has representors; add attach: \"pci:ADDRESS\"");
    }
    port.attach->representor = read_representor(*representor);
  }
  if (!port.attach) return;
  for (const PortConfig& other : config.ports) {
    if (!other.attach || other.attach->target != port.attach->target) continue;
    // One memif socket serves several interfaces, told apart by their options.
    const bool shares_socket =
        port.attach->kind == Attachment::Kind::memif && other.attach->options != port.attach->options;
    if (!shares_socket && other.attach->representor == port.attach->representor) {
      port.attach_origin.fail(other.name + " is attached to " + quote(port.attach->target) +
                              " already; choose another");
    }
  }
}

void read_partitions(const Setting& keys, PortProfile& port) {
  constexpr std::size_t max_keys = 128;
  if (keys.items().empty() || keys.items().size() > max_keys) keys.fail("list from 1 to 128 keys, like [0x8001]");
  for (const Setting& key : keys.items()) port.partitions.push_back(read_partition_key(key));
}

void read_link(const Setting& entry, const Setting* switch_qos, const SwitchConfig& config, PortConfig& port) {
  constexpr std::int64_t smallest_mtu = 68;  // RFC 791
  PortTraits traits;
  if (const Setting* speed = entry.find("speed")) traits.speed = read_speed(*speed);
  if (const Setting* delay = entry.find("delay")) traits.delay = delay->parse_within(parse_duration, 0s, 10s);
  const bool in_underlay =
      entry.find("vlan") == nullptr && entry.find("trunk") == nullptr && entry.find("vrf") == nullptr;
  if (config.overlay && in_underlay) traits.usual_preset = "uet";
  port.qos = read_port_qos(switch_qos, entry.find("qos"), traits);
  PortProfile& profile = port.qos.profile;
  const Setting* cable = entry.find("cable");
  profile.cable = cable != nullptr ? cable->parse_within(parse_length, Length{}, metres(20'000'000)) : metres(100);
  if (const Setting* loss = entry.find("loss")) profile.loss = loss->parse(parse_probability);
  if (const Setting* mtu = entry.find("mtu")) port.mtu = mtu->integer(smallest_mtu, max_mtu);
  if (const Setting* mac = entry.find("mac")) port.mac = read_station_mac(*mac);
  if (const Setting* storm = entry.find("storm_control")) port.storm_control = read_speed(*storm);
  if (const Setting* keys = entry.find("pkeys")) read_partitions(*keys, profile);
}

void read_edge(const Setting& entry, PortConfig& port) {
  const Setting* dcqcn = entry.find("dcqcn");
  if (dcqcn == nullptr || (dcqcn->kind != Setting::Kind::map && !dcqcn->boolean())) return;
  if (port.qos.profile.lossless.empty()) {
    dcqcn->fail("the port has no lossless priority to pause its host with; use the roce preset, or set pfc on one");
  }
  port.dcqcn = read_dcqcn(*dcqcn, port.qos.profile.nominal_speed);
}

void read_rx_queues(const Setting& entry, PortConfig& port) {
  const Setting* queues = entry.find("rx_queues");
  if (queues == nullptr) return;
  port.rx_queues = static_cast<std::size_t>(queues->integer(1, max_shards));
  if (port.rx_queues == 1) return;
  if (port.attach && !port.attach->can_have_queues()) {
    queues->fail("only vhost, virtio, pci and dpdk ports have several receive queues; remove it");
  }
  if (port.dcqcn) queues->fail("one worker paces all of a port's flows; remove this, or dcqcn");
  if (!port.qos.profile.credited.empty()) queues->fail("one worker counts a port's credits; remove this, or them");
}

std::optional<Lldp> read_lldp(const Setting* setting, std::optional<Lldp> inherited) {
  if (setting == nullptr) return inherited;
  if (lower_case(trimmed(setting->text())) == "auto") return {};
  try {
    return setting->boolean() ? Lldp::on : Lldp::off;
  } catch (const InputError&) {
    setting->fail(quote(setting->scalar) + " is not true, false or auto");
  }
}

void read_membership(const Setting& entry, PortId id, PortConfig& port, SwitchConfig& config, SwitchIndex& index) {
  if (const Setting* vlan = entry.find("vlan")) {
    port.vlan = read_vlan_id(*vlan);
    config.vlans[port.vlan].ports.push_back(id);
  }
  if (const Setting* trunk = entry.find("trunk")) {
    if (trunk->items().empty()) trunk->fail("the trunk carries no VLAN; list some, or remove the key");
    for (const std::int64_t vlan : trunk->integers(1, max_vlan_id)) {
      if (vlan == port.vlan) continue;
      port.trunk.push_back(static_cast<VlanId>(vlan));
      config.vlans[port.trunk.back()].ports.push_back(id);
    }
  }
  const Setting* address = entry.find("address");
  if (port.is_routed()) {
    Interface interface;
    interface.name = port.name;
    interface.port = id;
    interface.vrf = read_vrf_of(entry, config, index);
    add_interface(config, std::move(interface), address, index);
  } else if (const Setting* vrf = entry.find("vrf")) {
    vrf->fail("a port in a VLAN is in that VLAN's VRF; put this on the VLAN");
  } else if (address != nullptr) {
    address->fail("a port in a VLAN has no address; remove vlan and trunk to route here, or give the VLAN a gateway");
  }
}

void read_ports(const Setting& document, const std::filesystem::path& folder, SwitchConfig& config,
                SwitchIndex& index) {
  const Setting* ports = document.find("ports");
  if (ports == nullptr || ports->entries().empty()) {
    document.fail("the switch has no ports; add some, like ports: {swp1: {attach: \"af_packet:eth1\", vlan: 10}}");
  }
  if (ports->entries().size() > SwitchConfig::max_ports) ports->fail("a switch has at most 1024 ports");
  const std::optional<Lldp> lldp = read_lldp(document.find("lldp"), {});
  for (const Setting& entry : ports->entries()) {
    entry.allow_keys({"attach", "representor", "speed", "vlan", "trunk", "address", "mac", "mtu", "cable", "delay",
                      "loss", "storm_control", "dcqcn", "qos", "vrf", "rx_queues", "pkeys", "lldp"});
    PortConfig port;
    port.name = read_name(entry.key_as_value());
    port.origin = entry.origin;
    read_attachment(entry, config, folder, port);
    read_link(entry, document.find("qos"), config, port);
    read_edge(entry, port);
    read_rx_queues(entry, port);
    port.lldp = read_lldp(entry.find("lldp"), lldp);
    read_membership(entry, static_cast<PortId>(config.ports.size()), port, config, index);
    index.ports.emplace(lower_case(port.name), static_cast<PortId>(config.ports.size()));
    config.ports.push_back(std::move(port));
  }
}

IpAddress read_vtep(const Setting& setting, const VlanConfig& vlan, const SwitchConfig& config) {
  if (!vlan.vni) setting.fail("a remote VTEP needs a VNI; add vni to this VLAN");
  return read_vtep_address(setting, config);
}

void read_static_macs(const Setting& macs, VlanConfig& vlan, const SwitchConfig& config, const SwitchIndex& index) {
  for (const Setting& entry : macs.entries()) {
    const auto [slot, is_new] = vlan.macs.try_emplace(read_station_mac(entry.key_as_value()));
    if (!is_new) entry.fail("this address is listed twice; remove one");
    const std::string& text = entry.text();
    const bool is_address =
        text.find(':') != std::string::npos ||
        (text.find('.') != std::string::npos && text.find_first_not_of("0123456789./") == std::string::npos);
    if (is_address) {
      const IpAddress vtep = read_vtep(entry, vlan, config);
      if (std::ranges::count(config.loopbacks, vtep) > 0) entry.fail("that is this switch; name the port instead");
      slot->second = vtep;
      continue;
    }
    const auto known = index.ports.find(lower_case(text));
    const PortId port = known != index.ports.end()
                            ? known->second
                            : entry.parse([&](std::string_view name) { return find_port(config, name); });
    if (!std::ranges::binary_search(vlan.ports, port))
      entry.fail(text + " is not in this VLAN; add it to its vlan or trunk");
    slot->second = port;
  }
}

void read_vlan(const Setting& entry, VlanId id, SwitchConfig& config, SwitchIndex& index) {
  entry.allow_keys({"vni", "flood", "macs", "gateway", "gateway_mac", "vrf", "rd", "route_targets"});
  VlanConfig& vlan = config.vlans[id];
  if (const Setting* vni = entry.find("vni")) vlan.vni = read_vni(*vni, id, config, index);
  vlan.origin = entry.origin;
  vlan.targets = read_targets(entry, vlan.vni.has_value());
  if (const Setting* flood = entry.find("flood")) {
    if (flood->items().size() > max_vteps) flood->fail("a switch has at most 4096 remote VTEPs");
    std::set<IpAddress> listed;
    for (const Setting& item : flood->items()) {
      const IpAddress vtep = read_vtep(item, vlan, config);
      if (std::ranges::count(config.loopbacks, vtep) == 0 && !listed.insert(vtep).second)
        item.fail(to_text(vtep) + " is listed twice; remove one");
      // Every switch of a fabric may then have the same list.
      if (std::ranges::count(config.loopbacks, vtep) == 0) vlan.flood.push_back(vtep);
    }
  }
  if (const Setting* macs = entry.find("macs")) read_static_macs(*macs, vlan, config, index);
  const Setting* gateway = entry.find("gateway");
  const VrfId vrf = read_vrf_of(entry, config, index);
  if (gateway == nullptr && vrf != default_vrf) {
    entry.find("vrf")->fail("a VLAN joins a VRF by its gateway; add one, like gateway: 10.20.0.1/24");
  }
  if (gateway != nullptr) {
    Interface interface;
    interface.name = "vlan" + std::to_string(id);
    interface.vlan = id;
    interface.vrf = vrf;
    add_interface(config, std::move(interface), gateway, index);
  }
  if (const Setting* mac = entry.find("gateway_mac")) {
    if (gateway == nullptr) mac->fail("there is no gateway to have it; add one, like gateway: 10.20.0.1/24");
    vlan.gateway_mac = read_station_mac(*mac);
    if (vlan.macs.contains(*vlan.gateway_mac)) mac->fail("this address is also under macs; remove it there");
  }
}

void read_vlans(const Setting& vlans, SwitchConfig& config, SwitchIndex& index) {
  std::vector<bool> seen(max_vlan_id + 1);
  std::set<IpAddress> vteps;
  if (config.overlay) vteps.insert(config.overlay->peers.begin(), config.overlay->peers.end());
  for (const Setting& entry : vlans.entries()) {
    const VlanId id = read_vlan_id(entry.key_as_value());
    if (seen[id]) entry.fail("VLAN " + std::to_string(id) + " is listed twice; remove one");
    seen[id] = true;
    read_vlan(entry, id, config, index);
    vteps.merge(config.vlans[id].vteps());
    if (vteps.size() > max_vteps) entry.fail("a switch has at most 4096 remote VTEPs");
  }
}

void read_loopbacks(const Setting& loopback, SwitchConfig& config) {
  constexpr std::size_t max_loopbacks = 16;
  if (loopback.items().size() > max_loopbacks) loopback.fail("a switch has at most 16 loopback addresses");
  for (const Setting& item : loopback.items()) {
    const IpAddress address = read_host_address(item);
    if (address.is_ipv6_link_local()) item.fail("a link-local address cannot be reached from afar; use a global one");
    if (std::ranges::count(config.loopbacks, address) > 0) item.fail(to_text(address) + " is listed twice; remove one");
    config.loopbacks.push_back(address);
  }
}

void read_balance(const Setting& document, SwitchConfig& config) {
  if (const Setting* balance = document.find("balance")) {
    config.balance = static_cast<Balance>(balance->choice_among(balance_names));
  }
  if (const Setting* gap = document.find("flowlet_gap"))
    config.flowlet_gap = gap->parse_within(parse_duration, 1ns, 1h);
}

}  // namespace

std::set<IpAddress> VlanConfig::vteps() const {
  std::set<IpAddress> all{flood.begin(), flood.end()};
  for (const auto& [mac, place] : macs) {
    if (const auto* vtep = std::get_if<IpAddress>(&place)) all.insert(*vtep);
  }
  return all;
}

std::uint16_t read_partition_key(const Setting& setting) {
  const std::string text = lower_case(trimmed(setting.text()));
  const bool in_hex = text.starts_with("0x");
  std::uint16_t key = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + (in_hex ? 2 : 0), last, key, in_hex ? 16 : 10);
  if (error != std::errc{} || end != last || (key & ~roce::full_member) == 0) {
    setting.fail(quote(setting.scalar) +
                 " is not a partition key; use 0x0001 to 0x7fff, plus 0x8000 for a full member");
  }
  return key;
}

std::string read_name(const Setting& setting) {
  constexpr std::size_t longest = 48;
  const std::string& name = setting.text();
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  if (name.empty() || name.size() > longest || !std::ranges::all_of(name, allowed) || name[0] == '.' ||
      name[0] == '-') {
    setting.fail(quote(name) + " cannot be a name; use up to 48 letters, digits, - _ and ., not starting with - or .");
  }
  return name;
}

SwitchConfig read_switch_config(const Setting& document, const std::filesystem::path& folder) {
  document.allow_keys({"name", "loopback", "ports", "vlans", "routes", "neighbors", "ageing", "balance", "flowlet_gap",
                       "overlay", "qos", "vrfs", "bgp", "lldp", "burst_threshold"});

  SwitchConfig config;
  SwitchIndex index;
  const Setting* name = document.find("name");
  config.name = name != nullptr ? read_name(*name) : "weft";
  if (const Setting* ageing = document.find("ageing")) config.ageing = ageing->parse_within(parse_duration, 1us, 240h);
  read_balance(document, config);
  if (const Setting* threshold = document.find("burst_threshold"))
    config.burst_threshold = threshold->parse_within(parse_bytes, Bytes{1}, megabytes(16'000));
  if (const Setting* loopback = document.find("loopback")) read_loopbacks(*loopback, config);
  if (const Setting* overlay = document.find("overlay")) {
    config.overlay = read_overlay(*overlay, config);
    config.overlay_origin = overlay->origin;
    if (const Setting* accept = overlay->find("accept"))
      config.accepts_any_vtep = accept->choice({"listed", "any"}) == 1;
  }
  config.buffer_origin = document.origin;
  if (const Setting* qos = document.find("qos")) {
    check_switch_qos(*qos);
    if (const Setting* buffer = qos->find("buffer")) {
      config.buffer = buffer->parse(parse_bytes);
      config.buffer_origin = buffer->origin;
    }
  }
  const Setting* vrfs = document.find("vrfs");
  if (vrfs != nullptr) read_vrf_names(*vrfs, config, index);
  read_ports(document, folder, config, index);
  if (const Setting* vlans = document.find("vlans")) read_vlans(*vlans, config, index);
  if (const Setting* routes = document.find("routes")) read_routes(*routes, default_vrf, config, index);
  if (const Setting* bgp = document.find("bgp")) {
    config.bgp = read_bgp(*bgp, config, index);
    config.bgp_origin = bgp->origin;
  }
  if (vrfs != nullptr) read_vrfs(*vrfs, config, index);
  if (config.bgp) check_distinguishers(config);
  if (const Setting* neighbors = document.find("neighbors")) read_neighbors(*neighbors, config, index);
  return config;
}

SwitchConfig load_switch_config(const std::filesystem::path& file, std::span<const std::string> overrides) {
  const Setting document = load_document(file, overrides);
  return read_switch_config(document, std::filesystem::absolute(file).parent_path());
}

PortId find_port(const SwitchConfig& config, std::string_view name) {
  const std::string folded = lower_case(name);
  const auto found =
      std::ranges::find(config.ports, folded, [](const PortConfig& port) { return lower_case(port.name); });
  if (found != config.ports.end() && !found->is_vacant()) return static_cast<PortId>(found - config.ports.begin());
  std::vector<std::string> names;
  names.reserve(config.ports.size());
  for (const PortConfig& port : config.ports) {
    if (!port.is_vacant()) names.push_back(port.name);
  }
  throw InputError{"there is no port " + quote(name) + "; " + suggest(name, names)};
}

}  // namespace weft
