#include "tests/control/bgp_rig.hpp"

#include <nlohmann/json.hpp>

#include "mgmt/show/topics.hpp"

namespace weft::test {

using bgp::RouteType;

Octets bgp_message(unsigned type, const Octets& body) {
  return Octets(16, 0xff) + be16(19 + body.size()) + Octets{static_cast<std::uint8_t>(type)} + body;
}

Octets path_attribute(unsigned flags, unsigned code, const Octets& value) {
  return be16((flags | 0x10) << 8 | code) + be16(value.size()) + value;
}

Octets update_message(const Octets& attributes, const Octets& announced, const Octets& withdrawn) {
  return bgp_message(2, be16(withdrawn.size()) + withdrawn + be16(attributes.size()) + attributes + announced);
}

Octets open_message(unsigned asn, const std::string& id, unsigned hold) {
  const Octets capabilities = Octets{1, 4, 0, 1, 0, 1, 1, 4, 0, 2, 0, 1, 1, 4, 0, 25, 0, 70, 2, 0, 65, 4} + be32(asn);
  return bgp_message(1, Octets{4} + be16(asn > 0xffff ? 23456 : asn) + be16(hold) + address_octets(id) +
                            Octets{28, 2, 26} + capabilities);
}

bgp::RouteKey EvpnRoute::key() const {
  const IpAddress from = IpAddress::parse(vtep);
  const IpPrefix prefix = type == RouteType::inclusive_multicast ? IpPrefix::host(from)
                          : ip.empty()                           ? IpPrefix{}
                                                                 : IpPrefix::parse(ip);
  bgp::RouteKey key = bgp::RouteKey::of(prefix);
  key.type = type;
  key.tag = tag;
  key.rd = bgp::Distinguisher::of(bgp::router_id_of(from), static_cast<std::uint16_t>(vni));
  if (type == RouteType::mac_ip) store(key.id.data(), MacAddress::parse(mac));
  if (type == RouteType::auto_discovery) key.id.back() = segment;
  return key;
}

bgp::Attributes EvpnRoute::attributes() const {
  const IpAddress from = IpAddress::parse(vtep);
  const auto target_for = [&](unsigned number) {
    return bgp::ExtendedCommunity::parse_target(target.empty() ? "65002:" + std::to_string(number) : target);
  };
  bgp::Attributes result{.details = {.next_hop = from, .label = vni, .second_label = l3_vni},
                         .as_path = {{false, {65000, 65002}}},
                         .extended = {target_for(vni)}};
  if (type == RouteType::mac_ip) result.details.esi.back() = segment;
  if (type == RouteType::inclusive_multicast)
    result.tunnel = {.label = vni, .id = {from.octets().begin(), from.octets().end()}};
  if (l3_vni) result.extended.push_back(target_for(*l3_vni));
  if (l3_vni || type == RouteType::ip_prefix) {
    result.extended.push_back(bgp::community_of(MacAddress::parse(station(0xb0 + from.ipv4()[3]))));
  }
  if (mobility != bgp::Mobility{}) result.extended.push_back(bgp::community_of(mobility));
  return result;
}

BgpRig::BgpRig(const std::string& yaml, const std::vector<std::string>& settings, std::size_t shards,
               TimingSlack slack) {
  SwitchPlan plan = plan_of(yaml, settings, {.shards = shards, .slack = slack, .may_gain_ports = true});
  peers.resize(plan.config.bgp->peers.size());
  bgp::Network* network = this;
  node_ = std::make_unique<VirtualSwitch>(std::move(plan), pool_, now, network);
  settle();
}

BgpRig::~BgpRig() {
  run_for(4s);
  const SwitchTotals totals = node_->report(now).totals;
  EXPECT_EQ(totals.received + totals.generated + totals.copied, totals.sent + totals.consumed + totals.dropped);
  node_.reset();
  EXPECT_EQ(pool_.outstanding(), 0);
}

void BgpRig::dial(bgp::ConnectionId connection, const IpAddress& /*address*/) {
  peers[connection.peer].dialled_at.push_back(now);
  peers[connection.peer].connection = connection;
}

void BgpRig::close(bgp::ConnectionId connection) {
  Peer& peer = peers[connection.peer];
  if (peer.connection != connection) return;
  peer.connection.reset();
  peer.routes.clear();
}

void BgpRig::send(bgp::ConnectionId connection, ByteView bytes) {
  Peer& peer = peers[connection.peer];
  while (const auto message = bgp::first_message(bytes)) {
    bytes = bytes.subspan(bgp::header_size + message->body.size());
    peer.keepalives += message->type == bgp::MessageType::keepalive ? 1 : 0;
    if (message->type == bgp::MessageType::notification) {
      peer.notifications.push_back(bgp::read_notification(message->body).error);
    }
    if (message->type != bgp::MessageType::update) continue;
    ++peer.updates;
    const bgp::Update update = bgp::read_update(message->body, session(connection.peer).negotiated().dialect);
    EXPECT_EQ(update.malformation, "");
    for (const bgp::RouteKey& key : update.withdrawn) EXPECT_EQ(peer.routes.erase(key), 1);
    for (const auto& [key, details] : update.announced) (peer.routes[key] = update.attributes).details = details;
  }
  EXPECT_TRUE(bytes.empty());
}

bool BgpRig::connect(bgp::PeerId peer) {
  const std::optional<bgp::ConnectionId> connection = session(peer).accept(now);
  if (!connection) return false;
  peers[peer].connection = connection;
  const std::optional<InterfaceId> link = session(peer).settings().interface;
  const Layout& layout = node_->plan().layout;
  session(peer).on_connected(*connection, link ? layout.interfaces[*link].addresses[0].address : layout.loopbacks[0],
                             now);
  return true;
}

void BgpRig::establish(bgp::PeerId peer, unsigned asn, unsigned hold) {
  ASSERT_TRUE(connect(peer));
  peers[peer].dialect.internal = asn == node_->plan().config.bgp->asn;
  say(peer, open_message(asn, "10.254.0." + std::to_string(peer + 1), hold) + bgp_message(4));
  ASSERT_TRUE(session(peer).is_up());
}

void BgpRig::say(bgp::PeerId peer, const Octets& bytes) {
  if (peers[peer].connection) session(peer).on_bytes(*peers[peer].connection, bytes, now);
  settle();
}

void BgpRig::announce(bgp::PeerId peer, const bgp::RouteKey& key, const bgp::Attributes& attributes) {
  announce_all(peer, {key}, attributes);
}

void BgpRig::announce_all(bgp::PeerId peer, const std::vector<bgp::RouteKey>& keys, const bgp::Attributes& attributes) {
  bgp::UpdateWriter writer{peers[peer].dialect};
  const auto shared = std::make_shared<const bgp::Attributes>(attributes);
  for (const bgp::RouteKey& key : keys) writer.announce(key, shared);
  const weft::Octets bytes = writer.take();
  say(peer, {bytes.begin(), bytes.end()});
}

void BgpRig::withdraw(const bgp::RouteKey& key, bgp::PeerId peer) {
  bgp::UpdateWriter writer{{}};
  writer.withdraw(key);
  const weft::Octets bytes = writer.take();
  say(peer, {bytes.begin(), bytes.end()});
}

void BgpRig::settle() {
  int rounds = 0;
  do node_->run_timers(now);
  while (node_->next_timer() <= now && ++rounds < 100);
  EXPECT_LT(rounds, 100) << "something is due, and does nothing";
}

Output BgpRig::run_for(Duration span) {
  const std::vector<PortLayout>& ports = node_->plan().layout.ports;
  for (const Time end = now + span;;) {
    Time next = std::min(node_->next_timer(), node_->next_deadline());
    for (std::size_t port = 0; port < ports.size(); ++port)
      next = std::min(next, node_->next_deadline(static_cast<PortId>(port)));
    now = std::clamp(next, now, end);
    if (next > end) return std::exchange(output_, {});
    settle();
    node_->advance(now);
    for (std::size_t port = 0; port < ports.size(); ++port) {
      Burst burst;
      node_->transmit(static_cast<PortId>(port), now, burst);
      burst.drain(
          [&](const Packet& packet) { packet.copy_to(output_[ports[port].name].emplace_back(packet.size()).data()); });
    }
  }
}

Output BgpRig::offer(const std::string& port, const Octets& frame, std::size_t copies) {
  Burst burst;
  while (burst.size() < copies) burst.push(pool_.copy_of(frame));
  node_->receive(find_port(node_->plan().config, port), burst, now);
  return run_for(1ms);
}

Drops BgpRig::drops() {
  Drops drops;
  const SwitchReport report = node_->report(now);
  for (const DropReason& reason : drop_reasons) {
    if (report.drops[reason.drop] > 0) drops[std::string{reason.name}] = report.drops[reason.drop];
  }
  return drops;
}

std::string BgpRig::place_of(const std::string& mac, VlanId vlan) const {
  const Controller& controller = node_->controller();
  const auto record = controller.fdb().records().find({vlan, MacAddress::parse(mac)});
  if (record == controller.fdb().records().end()) return {};
  const Location location = record->second.location;
  return location.is_remote() ? to_text(*controller.vteps().address_of(location.index))
                              : node_->plan().layout.ports[location.index].name;
}

std::vector<std::string> BgpRig::next_hops(const std::string& prefix, VrfId vrf) const {
  std::vector<std::string> addresses;
  if (const Forwarding* route = node_->controller().tables().vrf_routes[vrf]->exactly(IpPrefix::parse(prefix))) {
    for (const Neighbor& hop : route->next_hops) addresses.push_back(to_text(hop.address));
  }
  return addresses;
}

const bgp::Attributes* BgpRig::told(const std::string& mac, const std::string& ip) const {
  for (const auto& [key, attributes] : peers[0].routes) {
    const bool has_ip = ip.empty() ? key.length == 0 : key.address == IpAddress::parse(ip);
    if (key.type == RouteType::mac_ip && key.mac() == MacAddress::parse(mac) && has_ip) return &attributes;
  }
  return nullptr;
}

std::vector<std::string> BgpRig::reasons(const std::string& topic, const std::string& match) {
  const Json shown = describe_topic(topic, node_->controller(), node_->report(now), RouteMatch::parse(match));
  std::vector<std::string> found;
  for (const Json& route : shown.at("routes")) found.push_back(route.at("installed") ? "" : route.at("reason"));
  return found;
}

}  // namespace weft::test
