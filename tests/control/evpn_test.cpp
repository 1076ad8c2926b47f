// A leaf under EVPN, with two tenants that have the same addresses.

#include <nlohmann/json.hpp>

#include "mgmt/trace/trace.hpp"
#include "tests/control/bgp_rig.hpp"

namespace weft::test {
namespace {

using bgp::RouteType;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

constexpr const char* evpn_leaf = R"(
loopback: 10.255.0.1
ports:
  up: {address: 10.0.0.1/31, mac: "02:00:00:00:00:f1"}
  red: {vlan: 10}
  blue: {vlan: 20}
  red2: {vlan: 10}
  routed: {address: 10.9.0.1/24, vrf: blue, mac: "02:00:00:00:00:f3"}
vlans:
  10: {vni: 100, vrf: red, gateway: [192.168.0.254/24, "fd00::fe/64"], gateway_mac: "02:00:00:00:00:fe"}
  20: {vni: 200, vrf: blue, gateway: 192.168.0.254/24, gateway_mac: "02:00:00:00:00:fe"}
vrfs: {red: {vni: 5001}, blue: {vni: 5002}}
routes: {10.255.0.0/24: 10.0.0.0}
neighbors: {10.0.0.0: "02:00:00:00:00:f0"}
bgp: {asn: 4200000001, peers: {10.0.0.0: {asn: 65000}}}
)";
const std::string alice = station(1);
const std::string bob = station(2);
const std::string gateway = station(0xfe);
const Ip across{"192.168.0.1", "192.168.0.2"};

Octets from_vtep(const std::string& vtep, unsigned vni, const Octets& inner) {
  return Link{station(0xf0), station(0xf1)}.carrying(vxlan({vtep, "10.255.0.1"}, vni, inner));
}

struct Tunnelled {
  std::string vtep;
  unsigned vni;
  Octets inner;
  bool operator==(const Tunnelled&) const = default;
};

std::vector<Tunnelled> tunnelled(Output output) {
  std::vector<Tunnelled> frames;
  for (Octets& frame : output["up"]) {
    frames.push_back(
        {to_text(IpView::in_frame(frame).destination()), frame.word_at(46) << 8 | frame[48], frame.slice(50)});
  }
  return frames;
}

class Evpn : public testing::TestWithParam<std::size_t> {
 protected:
  explicit Evpn(const std::vector<std::string>& settings = {}) : rig{evpn_leaf, settings, GetParam()} {
    rig.establish(0, 65000);
    rig.announce({.type = RouteType::inclusive_multicast});
  }

  void speak(const std::string& port, const std::string& mac) {
    rig.offer(port, Link{mac, everyone}.carrying(datagram(across)));
  }

  BgpRig rig;
};
INSTANTIATE_TEST_SUITE_P(Shards, Evpn, one_and_two());

TEST_P(Evpn, ItsOwnRoutesAreAsFrrMakesThem) {
  rig.offer("red", who_has(alice, {"192.168.0.1", "192.168.0.9"}));
  const auto targets = [](const bgp::Attributes* attributes) {
    std::vector<std::string> found;
    for (const auto each : attributes->extended) {
      if (each.is_target()) found.push_back(to_text(each));
    }
    return found;
  };
  // 4200000001 is 0xfa56ea01.
  EXPECT_THAT(targets(rig.told(alice)), ElementsAre("59905:100"));
  EXPECT_THAT(targets(rig.told(alice, "192.168.0.1")), ElementsAre("59905:100", "59905:5001"));
  EXPECT_EQ(rig.told(alice, "192.168.0.1")->details.second_label, 5001);
  EXPECT_EQ(
      std::ranges::count(rig.peers[0].routes, RouteType::ip_prefix, [](const auto& route) { return route.first.type; }),
      4);

  rig.offer("red", who_has(alice, {"8.8.8.8", "192.168.0.9"}));
  EXPECT_EQ(rig.told(alice, "8.8.8.8")->details.second_label, std::nullopt) << "it is on none of the subnets";
  rig.node().set_link(1, false, rig.now);
  rig.run_for(1ms);
  EXPECT_FALSE(rig.told(alice) || rig.told(alice, "192.168.0.1"));
}

TEST_P(Evpn, AMoveIsFollowedBothWays) {
  rig.announce({.mac = alice});
  EXPECT_EQ(rig.place_of(alice), "10.255.0.2");
  speak("red", alice);
  EXPECT_EQ(rig.told(alice)->mobility().sequence, 1);
  speak("red2", alice);
  EXPECT_EQ(rig.told(alice)->mobility().sequence, 1) << "a move between ports is no one else's business";
  rig.announce({.mac = alice, .mobility = {.sequence = 1}});
  EXPECT_EQ(rig.place_of(alice), "red2") << "this switch has the lower address";
  rig.announce({.mac = alice, .mobility = {.sequence = 2}});
  EXPECT_EQ(rig.told(alice), nullptr);
  const Octets frame = Link{bob, alice}.carrying(datagram(across));
  EXPECT_THAT(tunnelled(rig.offer("red", frame)), ElementsAre(Tunnelled{"10.255.0.2", 100, frame}));
  rig.offer("up", from_vtep("10.255.0.2", 100, Link{bob, everyone}.carrying(datagram(across))));
  EXPECT_EQ(rig.place_of(bob), "red") << "nothing is learned from a tunnel";
}

TEST_P(Evpn, AStickyAddressNeverMoves) {
  const EvpnRoute sticky{.mac = alice, .mobility = {.sticky = true}};
  rig.announce(sticky);
  speak("red", alice);
  EXPECT_EQ(rig.told(alice), nullptr);
  EXPECT_THAT(rig.offer("red2", Link{bob, alice}.carrying(datagram(across))), ElementsAre(Key("up")));
  rig.withdraw(sticky.key());
  speak("red", alice);
  EXPECT_EQ(rig.place_of(alice), "red");
}

TEST_P(Evpn, ADuplicateIsFrozenForAWhile) {
  for (std::uint32_t sequence = 0; sequence <= 6; sequence += 2) {
    rig.announce({.mac = alice, .mobility = {.sequence = sequence}});
    speak("red", alice);
    EXPECT_EQ(rig.place_of(alice), sequence < 6 ? "red" : "10.255.0.2");
  }
  reconfigure(rig.node(), evpn_leaf, {"ports.red2.speed=1G"}, rig.now);
  speak("red", alice);
  ASSERT_EQ(rig.place_of(alice), "10.255.0.2");
  EXPECT_TRUE(rig.node().protocols()->evpn().mac_table().histories().begin()->second.is_duplicate);
  rig.run_for(1s);
  EXPECT_EQ(rig.place_of(alice), "red") << "it has said nothing since";
  EXPECT_EQ(rig.told(alice)->mobility().sequence, 7);
  rig.run_for(200s);
  EXPECT_THAT(rig.node().protocols()->evpn().mac_table().histories(), IsEmpty());
}

TEST_P(Evpn, WhenAFreezeEndsAHostIsWhereItWasLastSeen) {
  std::uint32_t sequence = 0;
  const auto freeze = [&] {
    do {
      rig.announce({.mac = alice, .mobility = {.sequence = sequence += 2}});
      speak("red", alice);
    } while (rig.place_of(alice) == "red");
  };
  const auto place_after_freeze = [&] {
    rig.run_for(1s);
    return rig.place_of(alice);
  };
  const Octets from_afar = from_vtep("10.255.0.2", 100, Link{alice, everyone}.carrying(datagram(across)));

  freeze();
  speak("red2", alice);
  EXPECT_EQ(place_after_freeze(), "red2");
  freeze();
  rig.offer("up", from_afar);
  speak("red", alice);
  EXPECT_EQ(place_after_freeze(), "red");
  freeze();
  rig.offer("up", from_afar);
  EXPECT_EQ(place_after_freeze(), "10.255.0.2");
  freeze();
  rig.announce({.vtep = "10.255.0.3", .mac = alice, .mobility = {.sequence = sequence + 1}});
  EXPECT_EQ(place_after_freeze(), "10.255.0.3");
}

TEST_P(Evpn, EachRouteHasItsOwnVtepAndRouterMac) {
  const std::string router = to_text(rig.node().plan().layout.router_mac);
  const std::vector<std::pair<std::string, std::string>> ways{
      {"10.255.0.2", station(0xd0)}, {"10.255.0.3", station(0xd0)}, {"10.255.0.3", station(0xd1)}};
  const auto far_host = [](std::size_t index) { return "172.17.0." + std::to_string(index + 1); };
  for (std::size_t index = 0; index < ways.size(); ++index) {
    const EvpnRoute route{.type = RouteType::ip_prefix, .vtep = ways[index].first, .ip = far_host(index), .vni = 5001};
    bgp::Attributes attributes = route.attributes();
    attributes.extended.back() = bgp::community_of(MacAddress::parse(ways[index].second));
    rig.announce(0, route.key(), attributes);
  }
  for (std::size_t index = 0; index < ways.size(); ++index) {
    const auto& [vtep, mac] = ways[index];
    const Ip outward{across.from, far_host(index)};
    EXPECT_THAT(tunnelled(rig.offer("red", Link{alice, gateway}.carrying(datagram(outward)))),
                ElementsAre(Tunnelled{vtep, 5001, Link{router, mac}.carrying(datagram(outward.one_hop_on()))}));
    const Ip ping{far_host(index), "192.168.0.254"};
    EXPECT_THAT(tunnelled(rig.offer("up", from_vtep(vtep, 5001, Link{mac, router}.carrying(echo_request(ping))))),
                ElementsAre(Tunnelled{vtep, 5001, Link{router, mac}.carrying(echo_reply(ping.reversed()))}));
  }
}

TEST_P(Evpn, APrefixLeavesAVtepThatIsShuttingDown) {
  const EvpnRoute leaving{.type = RouteType::ip_prefix, .ip = "172.16.0.0/16", .vni = 5001};
  rig.announce({.type = RouteType::ip_prefix, .vtep = "10.255.0.3", .ip = leaving.ip, .vni = 5001});
  bgp::Attributes attributes = leaving.attributes();
  attributes.communities.push_back(0xffff'0000);
  rig.announce(0, leaving.key(), attributes);
  EXPECT_THAT(rig.next_hops(leaving.ip, 1), ElementsAre("10.255.0.3"));
}

TEST_P(Evpn, ATraceUsesWhatRoutesHaveTold) {
  rig.offer("red", who_has(alice, across));
  rig.announce({.mac = bob, .ip = across.to});
  const Controller& controller = rig.node().controller();
  const auto traced = [&](const Octets& frame) {
    return trace_frame(controller, rig.node().report(rig.now), 1, frame);
  };

  const auto described = frame_for({{"source", across.from}, {"destination", across.to}}, controller, 1);
  EXPECT_EQ(Octets(described.begin(), described.begin() + 12), mac_octets(bob) + mac_octets(alice));
  const Octets routed = Link{alice, gateway}.carrying(datagram(across));
  const std::vector<std::uint8_t> foretold = traced(routed).frame;
  EXPECT_EQ(Octets(foretold.begin(), foretold.end()), rig.offer("red", routed)["up"].at(0));
  EXPECT_EQ(traced(who_has(alice, across)).decisions.back().text, "a copy goes to red2, the gateway");
}

TEST_P(Evpn, AMultihomedHostStaysReachableAndDoesNotMove) {
  const auto presence = [](const char* vtep, std::uint32_t tag) {
    return EvpnRoute{
        .type = RouteType::auto_discovery, .vtep = vtep, .vni = tag == 0 ? 100U : 0U, .segment = 7, .tag = tag};
  };
  for (const char* vtep : {"10.255.0.2", "10.255.0.3"}) {
    for (const std::uint32_t tag : {0U, ~0U}) rig.announce(presence(vtep, tag));
  }
  const EvpnRoute second{.vtep = "10.255.0.3", .mac = bob, .segment = 7};
  rig.announce({.mac = bob, .segment = 7});
  for (int round = 0; round < 10; ++round) {
    rig.announce(second);
    const Octets frame = Link{bob, everyone}.carrying(datagram(across));
    EXPECT_THAT(rig.offer("up", from_vtep("10.255.0.3", 100, frame)), SizeIs(2));
    rig.withdraw(second.key());
    EXPECT_EQ(rig.place_of(bob), "10.255.0.2");
  }
  EXPECT_EQ(rig.node().controller().fdb().moves(), 0);
  rig.withdraw(presence("10.255.0.2", ~0U).key());
  EXPECT_EQ(rig.place_of(bob), "10.255.0.3") << "it never had to advertise the host";
  EXPECT_THAT(rig.node().protocols()->evpn().mac_table().histories(), IsEmpty());
}

TEST_P(Evpn, RequestsForKnownHostsAreAnsweredAndOthersFlooded) {
  for (const Ip& wanted : {across, Ip{"fd00::1", "fd00::2"}}) {
    const Octets request = who_has(alice, wanted);
    EXPECT_THAT(tunnelled(rig.offer("red", request)), ElementsAre(Tunnelled{"10.255.0.2", 100, request}));
    rig.announce({.mac = bob, .ip = wanted.to});
    const Octets answer = is_at({bob, alice}, wanted.reversed());
    EXPECT_EQ(rig.offer("red", request), (Output{{"red", {answer}}, {"red2", {request}}}));
  }
  EXPECT_THAT(tunnelled(rig.offer("red", arp_request(alice, {"0.0.0.0", across.to}))), SizeIs(1));
  EXPECT_THAT(tunnelled(rig.offer("red", arp_request(alice, {across.from, "192.168.0.254"}))), IsEmpty());
  EXPECT_THAT(rig.drops(), IsEmpty());
}

TEST_P(Evpn, ABurstOfAnswersToARemoteHostIsHeardAmongManyVteps) {
  for (unsigned number = 20; number < 60; ++number)
    rig.announce({.vtep = "10.255.0." + std::to_string(number), .mac = station(number)});
  rig.announce({.mac = bob});
  const Octets answer = is_at({alice, bob}, across);
  EXPECT_THAT(tunnelled(rig.offer("red", answer, 2)),
              testing::AllOf(SizeIs(2), testing::Each(Tunnelled{"10.255.0.2", 100, answer})));
  EXPECT_TRUE(rig.told(alice, across.from));
}

TEST_P(Evpn, AnAnswerCallsItsHostNoRouterOnlyIfItsRouteSaysSo) {
  const Ip wanted{"fd00::1", "fd00::2"};
  const EvpnRoute route{.mac = bob, .ip = wanted.to};
  for (const bool is_router : {false, true}) {
    bgp::Attributes attributes = route.attributes();
    attributes.extended.push_back({is_router ? 0x0608'0100'0000'0000U : 0x0608'0000'0000'0000U});
    rig.announce(0, route.key(), attributes);
    EXPECT_THAT(rig.offer("red", who_has(alice, wanted))["red"],
                Contains(advertisement({bob, alice}, wanted.reversed(), is_router ? 0xe0 : 0x60)));
  }
}

TEST_P(Evpn, ARouteSaysWhetherItsHostIsARouterOnceThatIsKnown) {
  const auto flags = [&] { return rig.told(alice, "fe80::1")->find(bgp::community::neighbor_flags); };
  const Output probe = rig.offer("red", solicitation(alice, {"fe80::1", "fe80::9"}));
  EXPECT_EQ(flags(), std::nullopt);
  ASSERT_THAT(probe.at("red"), SizeIs(1));
  const std::string asker = to_text(header<EthernetHeader>(probe.at("red")[0].data()).source);
  rig.offer("red", advertisement({alice, asker}, {"fe80::1", "fe80::2"}, 0x60));
  EXPECT_EQ(flags(), 0U);

  const Octets offer = Link{alice, "33:33:00:00:00:01"}.carrying(
      icmp({.from = "fe80::1", .to = "ff02::1", .ttl = 255}, {134}, Octets(8)));
  EXPECT_THAT(tunnelled(rig.offer("red", offer)), ElementsAre(Tunnelled{"10.255.0.2", 100, offer}));
  rig.offer("red", solicitation(alice, {"fe80::1", "fe80::9"}));
  EXPECT_EQ(flags(), bgp::community::first_flag);
}

TEST_P(Evpn, ARequestThatReachesOnlyPortsIsNoDrop) {
  const Octets request = who_has(alice, across);
  rig.withdraw(EvpnRoute{.type = RouteType::inclusive_multicast}.key());
  EXPECT_EQ(rig.offer("red", request), (Output{{"red2", {request}}}));
  EXPECT_THAT(rig.drops(), IsEmpty());
}

TEST_P(Evpn, AQuietHostIsProbedBeforeItIsWithdrawn) {
  rig.offer("red", arp_reply({alice, bob}, across));
  for (int round = 0; round < 3; ++round) {
    const Output probes = rig.run_for(225s);
    ASSERT_THAT(probes, ElementsAre(Key("red")));
    const std::string asker = to_text(header<EthernetHeader>(probes.at("red").at(0).data()).source);
    EXPECT_THAT(rig.offer("red", arp_reply({alice, asker}, {across.from, "0.0.0.0"})), IsEmpty());
    EXPECT_TRUE(rig.told(alice) && rig.told(alice, across.from));
  }
  EXPECT_THAT(rig.run_for(340s).at("red"), SizeIs(3));
  EXPECT_FALSE(rig.told(alice) || rig.told(alice, across.from));
}

TEST_P(Evpn, AChangeKeepsMoreRoutesThanOneTurnSettles) {
  const EvpnRoute route{.mac = bob, .ip = "20.0.0.0", .l3_vni = 5001};
  std::vector<bgp::RouteKey> keys(17'000, route.key());
  for (std::size_t index = 0; index < keys.size(); ++index) {
    keys[index].id[3] = static_cast<std::uint8_t>(index >> 8);
    keys[index].id[4] = static_cast<std::uint8_t>(index);
    keys[index].address = Ipv4Octets{20, 0, keys[index].id[3], keys[index].id[4]};
  }
  const Controller& controller = rig.node().controller();
  const auto sizes = [&] {
    return std::pair{controller.fdb().records().size(), controller.tables().routes_of(1).prefixes.size()};
  };
  const auto [macs, routes] = sizes();
  rig.announce_all(0, keys, route.attributes());
  rig.run_for(100ms);
  EXPECT_EQ(sizes(), std::pair(macs + keys.size(), routes + keys.size()));
  reconfigure(rig.node(), evpn_leaf, {"ports.red2.speed=1G"}, rig.now);
  EXPECT_EQ(sizes(), std::pair(macs + keys.size(), routes + keys.size()));
}

TEST_P(Evpn, AnIpAddressThatMovesAloneOutbidsItsOldPlace) {
  rig.announce({.mac = bob, .ip = across.from, .l3_vni = 5001, .mobility = {.sequence = 3}});
  EXPECT_THAT(rig.next_hops(across.from, 1), ElementsAre("10.255.0.2"));
  rig.offer("red", arp_request(alice, {across.from, across.from}));
  EXPECT_EQ(rig.told(alice, across.from)->mobility().sequence, 4);
  EXPECT_THAT(rig.next_hops(across.from, 1), IsEmpty());
  rig.announce({.mac = bob, .ip = across.from, .l3_vni = 5001, .mobility = {.sequence = 5}});
  EXPECT_EQ(rig.told(alice, across.from), nullptr);
  EXPECT_THAT(rig.next_hops(across.from, 1), ElementsAre("10.255.0.2"));
}

TEST_P(Evpn, AGatewayReachesARemoteHostOfItsOwnSubnetByItsRoute) {
  rig.announce({.mac = bob, .ip = across.to});
  const Octets routed = Link{gateway, bob}.carrying(datagram(across.one_hop_on()));
  EXPECT_THAT(tunnelled(rig.offer("red", Link{alice, gateway}.carrying(datagram(across)))),
              ElementsAre(Tunnelled{"10.255.0.2", 100, routed}));
}

TEST_P(Evpn, TenantsWithTheSameAddressesNeverMeet) {
  rig.announce({.type = RouteType::inclusive_multicast, .vtep = "10.255.0.3", .vni = 200});
  const std::string router = to_text(rig.node().plan().layout.router_mac);
  const Ip outward{"192.168.0.1", "172.16.0.1"};
  for (const auto& [port, vni, number] : {std::tuple{"red", 100U, 2U}, {"blue", 200U, 3U}}) {
    rig.announce({.type = RouteType::ip_prefix,
                  .vtep = "10.255.0." + std::to_string(number),
                  .ip = "172.16.0.0/16",
                  .vni = 4999 + number});
    rig.offer(port, who_has(alice, {"192.168.0.1", "192.168.0.254"}));
  }
  for (const auto& [port, vni, number] : {std::tuple{"red", 100U, 2U}, {"blue", 200U, 3U}}) {
    const std::string vtep = "10.255.0." + std::to_string(number);
    const std::string other = "10.255.0." + std::to_string(5 - number);
    const std::string far_router = station(0xb0 + number);
    const Octets flooded = Link{alice, everyone}.carrying(datagram(across));
    const Output out = rig.offer(port, flooded);
    EXPECT_THAT(tunnelled(out), ElementsAre(Tunnelled{vtep, vni, flooded}));
    EXPECT_THAT(out, SizeIs(vni == 100 ? 2 : 1));
    EXPECT_THAT(
        tunnelled(rig.offer(port, Link{alice, gateway}.carrying(datagram(outward)))),
        ElementsAre(Tunnelled{vtep, 4999 + number, Link{router, far_router}.carrying(datagram(outward.one_hop_on()))}));

    const Octets bridged = Link{bob, alice}.carrying(datagram(across.reversed()));
    const Octets routed = Link{far_router, router}.carrying(datagram(outward.reversed()));
    for (const auto& [label, inner] : {std::pair{vni, bridged}, {4999 + number, routed}}) {
      EXPECT_THAT(rig.offer("up", from_vtep(vtep, label, inner)), ElementsAre(Key(port)));
      EXPECT_THAT(rig.offer("up", from_vtep(other, label, inner)), IsEmpty());
      EXPECT_THAT(rig.offer("up", from_vtep("10.255.0.77", label, inner)), IsEmpty());
    }
  }
  EXPECT_EQ(rig.drops(), (Drops{{"vxlan_unknown_vtep", 8}}));
}

TEST_P(Evpn, VxlanFromATenantsPortIsNotOpened) {
  const Octets inner = Link{bob, everyone}.carrying(datagram(across));
  for (const auto& [port, mac] : {std::pair{"blue", gateway}, {"routed", station(0xf3)}}) {
    for (const char* to : {"10.255.0.1", "10.255.0.2", "192.168.0.254", "10.9.0.1"}) {
      Output out = rig.offer(port, Link{alice, mac}.carrying(vxlan({"10.255.0.2", to}, 100, inner)));
      out.erase(port);
      EXPECT_THAT(out, IsEmpty()) << port << " to " << to;
    }
  }
}

TEST_P(Evpn, EachRouteThatIsNotInstalledSaysWhy) {
  rig.announce({.mac = bob});
  rig.announce({.vtep = "10.255.0.3", .mac = bob});
  rig.announce({.vtep = "10.255.0.4", .mac = bob, .vni = 300});
  rig.announce({.vtep = "10.255.0.5", .mac = bob, .target = "1:200"});
  rig.announce({.vtep = "10.255.1.1", .mac = bob});
  EXPECT_THAT(rig.reasons("evpn", bob),
              ElementsAre("", "lost best path", "unknown VNI", "no matching route target", "unreachable next hop"));
  const bgp::Attributes way{.details = {IpAddress::parse("10.0.0.0")}, .as_path = {{false, {65000}}}};
  rig.announce({.vtep = "10.255.1.1", .mac = bob, .mobility = {.sequence = 1}});
  rig.announce(0, bgp::RouteKey::of(IpPrefix::parse("10.255.1.1")), way);
  EXPECT_EQ(rig.place_of(bob), "10.255.1.1");
}

TEST_P(Evpn, ALostPeersRoutesAllGo) {
  rig.announce({.mac = bob, .ip = across.to, .l3_vni = 5001});
  rig.session(0).on_closed(*rig.peers[0].connection, "gone", rig.now);
  rig.run_for(1ms);
  EXPECT_EQ(rig.place_of(bob), "");
  EXPECT_THAT(rig.next_hops(across.to, 1), IsEmpty());
  EXPECT_THAT(rig.node().controller().vteps().ids(), IsEmpty());
  EXPECT_THAT(rig.node().controller().neighbors().entries(), SizeIs(1));
}

TEST_P(Evpn, ASubnetIsWithdrawnWithItsLink) {
  const auto prefixes = [&] {
    return std::ranges::count(rig.peers[0].routes, "10.9.0.0/24",
                              [](const auto& route) { return to_text(route.first.prefix()); });
  };
  for (const bool up : {false, true}) {
    rig.node().set_link(4, up, rig.now);
    rig.run_for(1ms);
    EXPECT_EQ(prefixes(), up ? 1 : 0);
  }
}

TEST(EvpnRewrites, RoutedTenantsWithTheSameAddressesAreCachedApartUntilTheirRoutesGo) {
  BgpRig rig{evpn_leaf, {}, 1, {.reaction = 1ms}};
  rig.establish(0, 65000);
  const std::string router = to_text(rig.node().plan().layout.router_mac);
  const Ip inward{"172.17.0.1", across.from};
  const Octets outward = Link{alice, gateway}.carrying(datagram(inward.reversed()));
  const std::map<std::string, unsigned> tenants{{"red", 5001}, {"blue", 5002}};
  const auto route_in = [&](unsigned vni) {
    return EvpnRoute{.type = RouteType::ip_prefix, .ip = inward.from, .vni = vni};
  };
  for (const auto& [port, vni] : tenants) {
    rig.announce(route_in(vni));
    rig.offer(port, arp_request(alice, {across.from, "192.168.0.254"}));
  }
  rig.run_for(500ms);
  for (int round = 0; round < 40; ++round) {
    for (const auto& [port, vni] : tenants) {
      ASSERT_THAT(tunnelled(rig.offer(port, outward)), ElementsAre(testing::Field(&Tunnelled::vni, vni)));
      ASSERT_EQ(rig.offer("up", from_vtep("10.255.0.2", vni, Link{station(0xd0), router}.carrying(datagram(inward)))),
                (Output{{port, {Link{gateway, alice}.carrying(datagram(inward.one_hop_on()))}}}));
    }
  }
  EXPECT_GT(rig.node().report(rig.now).rewrite_cache_hits, 3 * 40U);
  rig.withdraw(route_in(5001).key());
  EXPECT_THAT(tunnelled(rig.offer("red", outward)), IsEmpty());
  EXPECT_THAT(tunnelled(rig.offer("blue", outward)), SizeIs(1));
}

TEST(EvpnGateways, OneWithWeftsOwnMacAddressIsAdvertised) {
  BgpRig rig{evpn_leaf, {"vlans.10.gateway_mac="}};
  rig.establish(0, 65000);
  const Layout& layout = rig.node().plan().layout;
  const std::string mac = to_text(layout.interfaces[*layout.vlan(10).gateway].mac);
  for (const char* address : {"192.168.0.254", "fd00::fe"}) {
    ASSERT_NE(rig.told(mac, address), nullptr);
    EXPECT_TRUE(rig.told(mac, address)->find(bgp::community::default_gateway));
  }
  EXPECT_EQ(rig.told(gateway, "192.168.0.254"), nullptr);
}

TEST(EvpnTargets, TwoVnisMayNotShareADistinguisher) {
  EXPECT_THROW(plan_of(evpn_leaf, {"vrfs.red.rd=10.255.0.1:20"}), InputError);
}

TEST(EvpnTargets, ExplicitOnesMatchExactly) {
  BgpRig rig{evpn_leaf, {"vlans.10.route_targets={import: ['10.0.0.1:7'], export: '70000:8'}", "vlans.10.rd=1:2"}};
  rig.establish(0, 65000);
  rig.announce({.mac = alice});
  rig.announce({.mac = bob, .target = "10.0.0.1:7"});
  EXPECT_EQ(rig.place_of(alice) + "," + rig.place_of(bob), ",10.255.0.2");
  const auto& [key, attributes] =
      *std::ranges::find(rig.peers[0].routes, "1:2", [](const auto& route) { return to_text(route.first.rd); });
  EXPECT_THAT(attributes.extended, Contains(bgp::ExtendedCommunity{0x0202'0001'1170'0008}));
}

TEST_P(Evpn, AChangeTellsPeersOnlyWhatDiffers) {
  rig.announce({.mac = alice});
  rig.offer("red", who_has(alice, {"192.168.0.1", "192.168.0.9"}));
  rig.announce({.mac = bob, .ip = "192.168.0.2", .l3_vni = 5001});
  rig.announce({.type = RouteType::inclusive_multicast, .vni = 300});
  const auto told = rig.peers[0].routes;
  const std::size_t updates = rig.peers[0].updates;

  reconfigure(rig.node(), evpn_leaf, {"ports.red2.speed=1G"}, rig.now);
  EXPECT_EQ(rig.peers[0].updates, updates);
  EXPECT_EQ(rig.told(alice)->mobility().sequence, 1);
  EXPECT_EQ(rig.place_of(bob), "10.255.0.2");
  EXPECT_THAT(rig.next_hops("192.168.0.2/32", 1), ElementsAre("10.255.0.2"));

  reconfigure(rig.node(), evpn_leaf, {"ports.green={vlan: 5}", "vlans.5.vni=300", "bgp.networks=10.7.0.0/16"}, rig.now);
  EXPECT_THAT(rig.peers[0].routes, SizeIs(told.size() + 2));
  EXPECT_THAT(tunnelled(rig.offer("green", Link{station(7), everyone}.carrying(datagram(across)))),
              ElementsAre(testing::Field(&Tunnelled::vni, 300)));

  reconfigure(rig.node(), evpn_leaf, {}, rig.now);
  EXPECT_TRUE(rig.peers[0].routes == told);
  EXPECT_THAT(rig.peers[0].notifications, IsEmpty());
}

TEST_P(Evpn, AChangeResetsOnlyTheSessionsThatItTouches) {
  rig.peers.resize(2);
  reconfigure(rig.node(), evpn_leaf, {"bgp.peers[10.255.0.9]={asn: 9}"}, rig.now);
  rig.establish(1, 9);
  EXPECT_THAT(rig.peers[1].routes, SizeIs(rig.peers[0].routes.size() + 1));
  reconfigure(rig.node(), evpn_leaf, {"bgp.peers[10.255.0.9]={asn: 8}"}, rig.now);
  rig.establish(1, 8);
  reconfigure(rig.node(), evpn_leaf, {}, rig.now);
  EXPECT_THAT(rig.peers[1].notifications, ElementsAre(bgp::Error::configuration_change, bgp::Error::deconfigured));
  EXPECT_THAT(rig.peers[0].notifications, IsEmpty());
  reconfigure(rig.node(), evpn_leaf, {"bgp.asn=7"}, rig.now);
  EXPECT_THAT(rig.peers[0].notifications, ElementsAre(bgp::Error::configuration_change));
}

TEST_P(Evpn, BgpCanGoAndComeBackWithTheHostsThatWereLearned) {
  speak("red", alice);
  rig.announce({.mac = bob});
  reconfigure(rig.node(), evpn_leaf, {"bgp=null", "vrfs.red.vni=null", "vrfs.blue.vni=null"}, rig.now);
  EXPECT_EQ(rig.place_of(bob), "");
  EXPECT_THAT(rig.node().controller().vteps().ids(), IsEmpty());
  reconfigure(rig.node(), evpn_leaf, {}, rig.now);
  rig.establish(0, 65000);
  EXPECT_NE(rig.told(alice), nullptr);
}

}  // namespace
}  // namespace weft::test
