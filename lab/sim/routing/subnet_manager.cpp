#include "lab/sim/routing/subnet_manager.hpp"

#include "lab/model/shortest_paths.hpp"
#include "lab/sim/fabric.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

// InfiniBand fixes these three sizes.
constexpr std::size_t datagram_size = 256;
constexpr std::size_t max_hops = 64;
constexpr std::uint32_t nics_in_block = 64;

constexpr Duration min_block_gap = 1us;
constexpr Duration min_retry = 1ms;

}  // namespace

struct [[gnu::may_alias]] SubnetManager::Message {
  EthernetHeader ethernet;
  Method method;
  std::uint8_t hops_taken;
  std::uint8_t hops;
  Be32 serial;  // the number of the link change, or the version of the tables
  Be32 block;
  std::array<Be16, max_hops> ports;
};

SubnetManager::SubnetManager(const Lab& lab, Fabric& fabric)
    : lab_{lab}, fabric_{fabric}, home_{lab.subnet_manager->home} {
  installed_.by_switch.resize(lab.switches.size());
}

void SubnetManager::start() {
  fabric_.engine().intercept(ether_type, [this](NodeId node, Packet packet) { receive(node, std::move(packet)); });
  converge();
}

/// A link that is down from time 0 was down before the run, so the first tables already avoid it.
void SubnetManager::on_links_settled() {
  if (fabric_.now() <= Time{}) converge();
}

void SubnetManager::converge() {
  wanted_ = route_up_down(lab_, fabric_.links().wires_up());
  for (NodeId node = lab_.topology.host_count(); node < lab_.topology.node_count(); ++node) install(node);
}

void SubnetManager::install(NodeId node) {
  const std::size_t index = node - lab_.topology.host_count();
  installed_.by_switch[index] = wanted_.by_switch[index];
  NextHops routes;
  for (const auto& [destination, wires] : wanted_.by_switch[index])
    routes.emplace(destination, next_hops_by(lab_, wires));
  fabric_.nodes().switch_at(node).install_routes(std::move(routes), fabric_.now());
}

void SubnetManager::on_link(WireId wire, bool up) {
  if (!lab_.topology.joins_switches(wire) || fabric_.now() <= Time{}) return;
  if (episodes_.empty() || episodes_.back().took) episodes_.push_back({.at = fabric_.now()});
  episodes_.back().changes.emplace_back(wire, up);
  episodes_.back().last_change = fabric_.now();
  const std::uint32_t change = ++changes_;
  for (const NodeId node : {lab_.topology.wires()[wire].from, lab_.topology.wires()[wire].to}) {
    fabric_.engine().set_alarm(node, fabric_.now(), [this, node, change] { send_trap(node, change); });
  }
}

/// A shortest route over the links that are up, if it has few enough hops.
std::optional<SubnetManager::Route> SubnetManager::route_between(NodeId from, NodeId to) const {
  const Topology& topology = lab_.topology;
  const std::vector<bool> up = fabric_.links().wires_up();
  const std::vector<std::uint32_t> hops = topology.hops_from({to}, up);
  if (hops[from] > max_hops) return {};
  Route route;
  for (NodeId node = from; node != to;) {
    const auto leads_nearer = [&](WireId wire) { return up[wire] && topology.leads_nearer(wire, hops); };
    const Wire& next = topology.wires()[*std::ranges::find_if(topology.nodes()[node].wires, leads_nearer)];
    route.push_back(next.port);
    node = next.to;
  }
  return route;
}

void SubnetManager::send(NodeId from, const Route& route, Method method, std::uint32_t serial, std::uint32_t block) {
  Packet packet = fabric_.pool().allocate(ethernet_size + datagram_size);
  std::ranges::fill(packet.head(), 0);
  auto& message = header<Message>(packet.data());
  message = {{{}, {}, ether_type}, method, 0, static_cast<std::uint8_t>(route.size()), serial, block, {}};
  std::ranges::copy(route, message.ports.begin());
  if (!route.empty()) episodes_.back().bytes += packet.bytes();
  receive(from, std::move(packet));
}

void SubnetManager::receive(NodeId node, Packet packet) {
  const auto& message = header<Message>(packet.data());
  if (message.hops_taken < message.hops) return forward(node, std::move(packet));
  if (message.method == Method::trap) return on_trap(message.serial);
  on_block(node, message.serial, message.block);
}

void SubnetManager::forward(NodeId node, Packet packet) {
  auto& message = header<Message>(packet.data());
  const PortId port = message.ports.at(message.hops_taken++);
  const WireId wire = lab_.topology.nodes()[node].wires[port];
  message.ethernet = {Addressing::mac_of(reverse_of(wire)), Addressing::mac_of(wire), ether_type};
  fabric_.nodes().switch_at(node).inject(port, std::move(packet), control_priority, fabric_.now());
}

void SubnetManager::send_trap(NodeId node, std::uint32_t change) {
  if (change <= changes_swept_ || sweep_is_booked_) return;
  const std::optional<Route> route = route_between(node, home_);
  if (!route) return;
  fabric_.engine().set_alarm(node, fabric_.now() + min_retry, [this, node, change] { send_trap(node, change); });
  send(node, *route, Method::trap, change, 0);
}

void SubnetManager::on_trap(std::uint32_t change) {
  if (change <= changes_swept_ || std::exchange(sweep_is_booked_, true)) return;
  fabric_.engine().set_alarm(home_, fabric_.now() + lab_.subnet_manager->delay, [this] {
    sweep_is_booked_ = false;
    sweep();
  });
}

/// A sweep sees every link as it is now, whichever trap started it.
void SubnetManager::sweep() {
  const Topology& topology = lab_.topology;
  changes_swept_ = changes_;
  wanted_ = route_up_down(lab_, fabric_.links().wires_up());
  ++version_;
  deliveries_.clear();
  episodes_.back().unreached.clear();
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    const std::size_t index = node - topology.host_count();
    if (wanted_.by_switch[index] == installed_.by_switch[index]) continue;
    std::optional<Route> route = route_between(home_, node);
    if (!route) {
      episodes_.back().unreached.push_back(node);
      continue;
    }
    Delivery& delivery = deliveries_[node] = {std::move(*route)};
    for (std::uint32_t block = 0; block * nics_in_block < topology.nic_count(); ++block)
      delivery.blocks_missing.insert(block);
  }
  unsent_.clear();
  send_next_block(version_);
  end_episode_if_settled();
}

void SubnetManager::send_next_block(std::uint32_t version) {
  if (version != version_) return;
  if (unsent_.empty()) {
    for (const auto& [node, delivery] : deliveries_) {
      for (const std::uint32_t block : delivery.blocks_missing) unsent_.emplace_back(node, block);
    }
  }
  if (unsent_.empty()) return;
  const auto [node, block] = unsent_.front();
  unsent_.pop_front();
  const Rate speed = lab_.topology.wires()[lab_.topology.nodes()[home_].wires.back()].speed;
  const Duration gap = std::max(min_block_gap, 2 * (wire_size(ethernet_size + datagram_size) / speed));
  fabric_.engine().set_alarm(home_, fabric_.now() + (unsent_.empty() ? min_retry : gap),
                             [this, version] { send_next_block(version); });
  if (const auto delivery = deliveries_.find(node); delivery != deliveries_.end()) {
    send(home_, delivery->second.route, Method::set_table, version, block);
  }
}

void SubnetManager::on_block(NodeId node, std::uint32_t version, std::uint32_t block) {
  const auto delivery = deliveries_.find(node);
  if (version != version_ || delivery == deliveries_.end()) return;
  delivery->second.blocks_missing.erase(block);
  if (!delivery->second.blocks_missing.empty()) return;
  deliveries_.erase(delivery);
  install(node);
  last_install_ = std::max(last_install_, fabric_.now());
  end_episode_if_settled();
}

void SubnetManager::end_episode_if_settled() {
  if (!deliveries_.empty() || changes_swept_ != changes_ || episodes_.back().took) return;
  episodes_.back().took = std::max(last_install_, fabric_.now()) - episodes_.back().at;
  has_reconverged_ = true;
}

}  // namespace weft::lab
