#include <set>

#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

constexpr const char* router = R"(
loopback: [10.255.0.1, "2001:db8:ff::1"]
ports:
  west: {address: [10.0.1.1/24, "2001:db8:1::1/64"], mac: "02:00:00:00:00:f1", mtu: 9500}
  east: {address: [10.0.2.1/24, "2001:db8:2::1/64"], mac: "02:00:00:00:00:f2", mtu: 9500}
  north: {address: [10.0.3.1/24, "2001:db8:3::1/64"], mac: "02:00:00:00:00:f3", mtu: 1500}
  access: {vlan: 4}
  trunk: {trunk: [4, 5]}
vlans:
  4: {gateway: [10.0.4.1/24, "2001:db8:4::1/64"], gateway_mac: "02:00:00:00:00:f4"}
  5: {gateway: [10.0.5.1/24, "2001:db8:5::1/64"], gateway_mac: "02:00:00:00:00:f5"}
routes:
  10.0.8.0/23: [10.0.2.2, 10.0.3.2]
  10.0.9.0/24: [10.0.3.2]
  "2001:db8:8::/47": ["2001:db8:2::2", "2001:db8:3::2"]
  "2001:db8:9::/48": ["2001:db8:3::2"]
neighbors:
  10.0.2.2: "02:00:00:00:00:02"
  10.0.3.2: "02:00:00:00:00:03"
  "2001:db8:2::2": "02:00:00:00:00:02"
  "2001:db8:3::2": "02:00:00:00:00:03"
)";

/// Subnet n has the router at .1 with the MAC address ..:fn, and a host at .2 with ..:0n.
Link from_host(unsigned subnet) { return {station(subnet), station(0xf0 + subnet)}; }
Link to_host(unsigned subnet) { return from_host(subnet).reversed(); }

/// Each story runs over IPv4 and IPv6, on one shard and on two.
class Routing : public testing::TestWithParam<std::tuple<int, std::size_t>> {
 protected:
  static bool ipv6() { return std::get<0>(GetParam()) == 6; }

  static std::string address(unsigned subnet, unsigned host = 2) {
    const std::string middle = std::to_string(subnet);
    return (ipv6() ? "2001:db8:" + middle + "::" : "10.0." + middle + ".") + std::to_string(host);
  }

  /// What the router tells the host on subnet 1 about a packet of its.
  static Output complaint(const Icmp& over_ipv4, const Icmp& over_ipv6, const Octets& packet) {
    const Ip back{address(1, 1), address(1)};
    const Octets error =
        ipv6() ? icmp(back, over_ipv6, packet.slice(0, 1232)) : icmp(back, over_ipv4, packet.slice(0, 548));
    return {{"west", {to_host(1).carrying(error)}}};
  }

  Bench bench{router, {.deployment = {.shards = std::get<1>(GetParam())}}};
};

INSTANTIATE_TEST_SUITE_P(VersionAndShards, Routing, testing::Combine(testing::Values(4, 6), one_and_two()));

TEST_P(Routing, RewritesTheLinkHeaderAndTheHopLimitAlone) {
  const Ip ip{address(1), address(2), 26, ect0, 2, 77};
  for (const std::size_t size : {48, 1500, 9500}) {
    EXPECT_EQ(bench.offer("west", from_host(1).carrying(datagram(ip, size))),
              (Output{{"east", {to_host(2).carrying(datagram(ip.one_hop_on(), size))}}}));
  }
  // What follows the packet in its frame is not passed on.
  EXPECT_EQ(bench.offer("west", from_host(1).carrying(datagram(ip)) + filler(9)),
            (Output{{"east", {to_host(2).carrying(datagram(ip.one_hop_on()))}}}));
}

TEST_P(Routing, TheLongestPrefixWins) {
  for (unsigned flow = 0; flow < 20; ++flow) {
    EXPECT_THAT(bench.offer("west", from_host(1).carrying(datagram({address(1), address(9)}, 100, flow))),
                ElementsAre(Key("north")));
  }
}

TEST_P(Routing, EcmpSpreadsFlowsKeepsEachOnOnePathAndAvoidsADeadLink) {
  const auto send_flows = [&] {
    std::vector<Departure> frames;
    frames.reserve(800);
    for (unsigned i = 0; i < 800; ++i) {
      frames.push_back({bench.now(), from_host(1).carrying(datagram({address(1), address(8)}, 60 + i / 400, i % 400))});
    }
    bench.play("west", frames);
    bench.run_for(1ms);
    std::map<std::string, std::set<unsigned>> flows;
    for (const auto& [port, sent] : bench.take()) {
      for (const Octets& frame : sent) flows[port].insert(frame.word_at(ipv6() ? 54 : 34));
    }
    return flows;
  };

  auto flows = send_flows();
  EXPECT_NEAR(flows["east"].size(), 200, 35);
  EXPECT_EQ(flows["east"].size() + flows["north"].size(), 400U);

  bench.set_link("east", false);
  EXPECT_EQ(send_flows()["north"].size(), 400U);
  bench.set_link("east", true);
  EXPECT_EQ(send_flows(), flows);
}

TEST_P(Routing, AnswersForItsOwnAddressAndLearnsTheAsker) {
  EXPECT_THAT(bench.offer("west", who_has(station(1), {address(1), address(1, 7)})), IsEmpty());
  EXPECT_EQ(bench.offer("west", who_has(station(1), {address(1), address(1, 1)})),
            (Output{{"west", {is_at(to_host(1), {address(1, 1), address(1)})}}}));

  const Ip ip{address(2), address(1)};
  EXPECT_EQ(bench.offer("east", from_host(2).carrying(datagram(ip))),
            (Output{{"west", {to_host(1).carrying(datagram(ip.one_hop_on()))}}}));
}

TEST_P(Routing, HoldsFramesForANeighbourAndSendsThemInOrder) {
  const Ip ip{address(2), address(1)};
  EXPECT_EQ(bench.offer("east", from_host(2).carrying(datagram(ip, 100))),
            (Output{{"west", {who_has(station(0xf1), {address(1, 1), address(1)})}}}));
  EXPECT_THAT(bench.offer("east", from_host(2).carrying(datagram(ip, 101))), IsEmpty());

  EXPECT_THAT(bench.offer("west", is_at(from_host(1), {address(1), address(1, 1)}))["west"],
              ElementsAre(to_host(1).carrying(datagram(ip.one_hop_on(), 100)),
                          to_host(1).carrying(datagram(ip.one_hop_on(), 101))));
  EXPECT_THAT(bench.drops(), IsEmpty());
}

TEST_P(Routing, AsksThreeTimesThenReportsTheHostUnreachable) {
  const Octets packet = datagram({address(1), address(2, 7)});
  bench.stream("west", from_host(1).carrying(packet), 1);
  bench.run_until(10s);

  Output expected = complaint({3, 1}, {1, 3}, packet);
  expected["east"].assign(3, who_has(station(0xf2), {address(2, 1), address(2, 7)}));
  EXPECT_EQ(bench.take(), expected);
  EXPECT_EQ(bench.departures("east").back().time, 2s);
  EXPECT_EQ(bench.drops(), (Drops{{"neighbor_unresolved", 1}}));
}

TEST_P(Routing, HoldsOnlyAFewFramesForOneNeighbour) {
  bench.stream("east", from_host(2).carrying(datagram({address(2), address(1)})), 40);
  bench.run_for(1ms);
  bench.take();

  EXPECT_THAT(bench.offer("west", is_at(from_host(1), {address(1), address(1, 1)}))["west"], SizeIs(32));
  EXPECT_EQ(bench.drops(), (Drops{{"neighbor_queue_full", 8}}));
}

TEST_P(Routing, FollowsANeighbourToANewMacAndForgetsOneThatFallsSilent) {
  const Ip ip{address(2), address(1)};
  const Octets frame = from_host(2).carrying(datagram(ip));
  bench.offer("west", who_has(station(1), {address(1), address(1, 1)}));
  bench.offer("west", is_at({station(0x11), station(0xf1)}, {address(1), address(1, 1)}));
  EXPECT_THAT(bench.offer("east", frame)["west"],
              ElementsAre(Link{station(0xf1), station(0x11)}.carrying(datagram(ip.one_hop_on()))));

  const Octets request = who_has(station(0xf1), {address(1, 1), address(1)});
  bench.run_for(6min);
  EXPECT_THAT(bench.take()["west"], ElementsAre(request, request, request));
  EXPECT_THAT(bench.offer("east", frame)["west"], ElementsAre(request));
}

TEST_P(Routing, AStaticNeighbourIsNotOverwritten) {
  bench.offer("east", is_at({station(0x66), station(0xf2)}, {address(2), address(2, 1)}));
  const Ip ip{address(1), address(2)};
  EXPECT_THAT(bench.offer("west", from_host(1).carrying(datagram(ip)))["east"],
              ElementsAre(to_host(2).carrying(datagram(ip.one_hop_on()))));
}

TEST_P(Routing, AnswersPingOnEveryAddressItHas) {
  const std::string loopback = ipv6() ? "2001:db8:ff::1" : "10.255.0.1";
  for (const std::string& own : {address(1, 1), address(2, 1), address(4, 1), loopback}) {
    const Ip ip{address(1), own};
    EXPECT_EQ(bench.offer("west", from_host(1).carrying(echo_request(ip, 9001))),
              (Output{{"west", {to_host(1).carrying(echo_reply(ip.reversed(), 9001))}}}));
  }
}

TEST_P(Routing, ExplainsAnExpiredPacket) {
  for (const std::size_t size : {61, 2000}) {
    const Octets packet = datagram({.from = address(1), .to = address(2), .ttl = 1}, size);
    EXPECT_EQ(bench.offer("west", from_host(1).carrying(packet)), complaint({11}, {3}, packet));
  }
  EXPECT_EQ(bench.drops(), (Drops{{"ttl_expired", 2}}));
}

TEST_P(Routing, ExplainsAPacketThatIsTooBig) {
  EXPECT_THAT(bench.offer("west", from_host(1).carrying(datagram({address(1), address(3)}, 1500))),
              ElementsAre(Key("north")));
  const Octets packet = datagram({address(1), address(3)}, 1501);
  EXPECT_EQ(bench.offer("west", from_host(1).carrying(packet)), complaint({3, 4, 1500}, {2, 0, 1500}, packet));
  EXPECT_EQ(bench.drops(), (Drops{{"mtu_exceeded", 1}}));
}

TEST_P(Routing, ExplainsAPacketWithNoRoute) {
  const Octets packet = datagram({address(1), address(77)});
  EXPECT_EQ(bench.offer("west", from_host(1).carrying(packet)), complaint({3, 0}, {1, 0}, packet));
  EXPECT_EQ(bench.drops(), (Drops{{"no_route", 1}}));
}

TEST_P(Routing, SendsNoErrorAboutAnError) {
  const Octets error = icmp({address(1), address(77)}, {3}, filler(48));
  EXPECT_THAT(bench.offer("west", from_host(1).carrying(error)), IsEmpty());
  EXPECT_EQ(bench.drops(), (Drops{{"no_route", 1}}));
}

TEST_P(Routing, AFloodOfErrorsIsLimitedAndDoesNotStarveResolution) {
  bench.stream("west", from_host(1).carrying(datagram({address(1), address(77)})), 500);
  bench.stream("west", who_has(station(1), {address(1), address(1, 1)}), 1);
  bench.run_for(1ms);

  const std::vector<Octets> answers = bench.take()["west"];
  ASSERT_THAT(answers, SizeIs(51));
  EXPECT_EQ(answers.back(), is_at(to_host(1), {address(1, 1), address(1)}));
}

TEST_P(Routing, NamesEachPacketThatItCannotRoute) {
  const Octets good = from_host(1).carrying(datagram({address(1), address(2)}));
  Octets damaged_ping = from_host(1).carrying(echo_request({address(1), address(1, 1)}));
  damaged_ping.back() ^= 1;
  const Octets request = who_has(station(1), {address(1), address(1, 1)});
  std::vector<std::pair<std::string, Octets>> cases{
      {"not_for_router", Link{station(1), station(9)}.carrying(good.slice(14))},
      {"not_ip", from_host(1).carrying(0x88b5, filler(50))},
      {"ip_malformed", good.slice(0, 30)},
      {"ip_malformed", good.slice(0, good.size() - 1)},
      {"ip_not_routable", from_host(1).carrying(datagram({address(1), ipv6() ? "ff05::1" : "224.1.1.1"}))},
      {"ip_not_routable", from_host(1).carrying(datagram({ipv6() ? "fe80::2" : "127.0.0.1", address(2)}))},
      {"control_unsupported", from_host(1).carrying(echo_reply({address(1), address(1, 1)}))},
      {"icmp_error", from_host(1).carrying(icmp({address(1), address(1, 1)}, {3}, good.slice(14)))},
      {"ip_fragment", from_host(1).carrying(ip_packet({.from = address(1), .to = address(1, 1), .fragment = 0x2000},
                                                      ipv6() ? 44 : 17, filler(64)))},
      {"control_malformed", damaged_ping},
      {"control_malformed", request.slice(0, ipv6() ? 70 : 41)},
      {"vlan_not_allowed", tagged(good, 4)},
  };
  if (!ipv6()) ++cases.emplace_back("ip_bad_checksum", good).second[25];

  Drops expected;
  for (const auto& [reason, frame] : cases) {
    EXPECT_THAT(bench.offer("west", frame), IsEmpty()) << reason;
    ++expected[reason];
    ASSERT_EQ(bench.drops(), expected);
  }
}

TEST_P(Routing, AProbeForTheSwitchItselfIsRefusedSoThatATracerouteEnds) {
  const Ip inward{.from = address(1), .to = address(2, 1), .ttl = 1};
  const auto refusal = [&](const Icmp& over_ipv4, const Icmp& over_ipv6, const Octets& packet) {
    return Output{{"west", {to_host(1).carrying(icmp(inward.reversed(), ipv6() ? over_ipv6 : over_ipv4, packet))}}};
  };
  const Octets probe = udp(inward, 40'000, 33'434, filler(32));
  EXPECT_EQ(bench.offer("west", from_host(1).carrying(probe)), refusal({3, 3}, {1, 4}, probe));
  const Octets experimental = ip_packet(inward, 253, filler(32));
  EXPECT_EQ(bench.offer("west", from_host(1).carrying(experimental)), refusal({3, 2}, {4, 1, 6}, experimental));

  constexpr unsigned syn = 2;
  constexpr unsigned reset = 4;
  const Octets opening = tcp(inward, 77, syn, {});
  const Octets answer = bench.offer("west", from_host(1).carrying(opening))["west"].at(0);
  const Octets segment = answer.slice(14 + inward.header_size(), 20);
  EXPECT_EQ(segment.slice(0, 14), opening.slice(inward.header_size() + 2, 2) + opening.slice(inward.header_size(), 2) +
                                      be32(0) + be32(78) + be16(0x5000 | reset | tcp_ack));
  EXPECT_EQ(internet_checksum(pseudo_header(inward.reversed(), 6, 20) + segment), 0);
  EXPECT_THAT(bench.offer("west", from_host(1).carrying(tcp(inward, 77, reset, {}))), IsEmpty());
}

TEST_P(Routing, EcmpAvoidsANextHopWhileItDoesNotAnswer) {
  Bench unpinned{router,
                 {.settings = {"neighbors=", "neighbors={'" + address(2) + "': '" + station(2) + "'}"},
                  .deployment = {std::get<1>(GetParam())}}};
  const auto share_of = [&](const char* port) {
    unpinned.take();
    for (unsigned flow = 0; flow < 40; ++flow)
      unpinned.burst("west", {from_host(1).carrying(datagram({address(1), address(8)}, 200, flow))});
    unpinned.run_for(2500ms);
    return std::ranges::count(unpinned.take()[port], 214, &Octets::size);
  };
  EXPECT_EQ(share_of("east"), 40) << "those that waited for it take the other";
  unpinned.run_for(20min);
  EXPECT_EQ(share_of("east"), 40);

  unpinned.offer("north", is_at(from_host(3), {address(3), address(3, 1)}));
  EXPECT_NEAR(share_of("north"), 20, 10);
  unpinned.run_for(6s);
  EXPECT_EQ(share_of("east"), 40) << "it has gone quiet, with its link up";
  EXPECT_THAT(unpinned.drops(), IsEmpty());

  // A capture may last for years, and has nobody to answer.
  unpinned.take();
  unpinned.run_for(24h * 365);
  EXPECT_LT(unpinned.take()["north"].size(), 1000U) << "for the next hops of both families";
}

TEST_P(Routing, AFrameThatWaitsIsNotLostAmongSeveralSilentNextHops) {
  const std::string hops = "['" + address(2) + "', '" + address(3, 7) + "', '" + address(3, 8) + "']";
  for (unsigned flow = 0; flow < 10; ++flow) {
    Bench fresh{router, {.settings = {"routes={'" + address(8) + "': " + hops + "}"}}};
    fresh.burst("west", {from_host(1).carrying(datagram({address(1), address(8)}, 200, flow))});
    fresh.run_for(4s);
    EXPECT_THAT(fresh.take()["east"], SizeIs(1)) << flow;
  }
}

TEST_P(Routing, AGatewayRoutesBetweenVlans) {
  const Octets request = who_has(station(4), {address(4), address(4, 1)});
  Output output = bench.offer("access", request);
  EXPECT_THAT(output["access"], ElementsAre(is_at(to_host(4), {address(4, 1), address(4)})));
  EXPECT_THAT(output["trunk"], ElementsAre(tagged(request, 4, ipv6() ? 6 : 0)));

  const Ip ip{address(4), address(5)};
  EXPECT_EQ(
      bench.offer("access", from_host(4).carrying(datagram(ip))),
      (Output{
          {"trunk",
           {padded(tagged(who_has(station(0xf5), {address(5, 1), address(5)}).slice(0, ipv6() ? 86 : 42), 5, 7))}}}));
  EXPECT_EQ(bench.offer("trunk", tagged(is_at(from_host(5), {address(5), address(5, 1)}), 5)),
            (Output{{"trunk", {tagged(to_host(5).carrying(datagram(ip.one_hop_on())), 5)}}}));
  EXPECT_EQ(bench.offer("trunk", tagged(from_host(5).carrying(datagram(ip.reversed())), 5)),
            (Output{{"access", {to_host(4).carrying(datagram(ip.reversed().one_hop_on()))}}}));
  EXPECT_THAT(bench.drops(), IsEmpty());
}

TEST_P(Routing, ALongerPrefixWinsOverAKnownHostAmongFewNeighboursOrMany) {
  // The host table of 2,500 is built some time after the FIB, and must not be used meanwhile.
  for (const unsigned others : {0, 2500}) {
    std::string neighbors = "neighbors={'" + address(5) + "': '" + station(5) + "'";
    for (unsigned host = 0; host < others; ++host)
      neighbors += ", '2001:db8:4::1:" + std::to_string(host) + "': '" + station(9) + "'";
    std::vector<std::string> settings{neighbors + "}", "vlans.5.macs={'" + station(5) + "': trunk}"};
    Bench leaf{router, {.settings = settings}};
    leaf.run_for(10ms);
    const Ip ip{address(4), address(5)};
    const Octets frame = from_host(4).carrying(datagram(ip));
    const Octets routed = datagram(ip.one_hop_on());

    for (const bool is_diverted : {false, true, false}) {
      std::vector<std::string> changed = settings;
      if (is_diverted) changed.push_back("routes={'" + address(5) + (ipv6() ? "/128" : "/32") + "': 10.0.2.2}");
      reconfigure(leaf.node(), router, changed, Time{leaf.now()});
      const Output expected = is_diverted ? Output{{"east", {to_host(2).carrying(routed)}}}
                                          : Output{{"trunk", {tagged(to_host(5).carrying(routed), 5)}}};
      EXPECT_EQ(leaf.offer("access", frame), expected) << others;
      if (!is_diverted) leaf.run_for(5ms);
      EXPECT_EQ(leaf.offer("access", frame), expected) << others;
      EXPECT_EQ(leaf.node().controller().tables().hosts != nullptr, !ipv6() && !is_diverted) << others;
    }
  }
}

TEST_P(Routing, AGatewayRoutesToAndFromRoutedPorts) {
  bench.offer("access", who_has(station(4), {address(4), address(4, 1)}));
  const Ip ip{address(4), address(2)};
  EXPECT_EQ(bench.offer("access", from_host(4).carrying(datagram(ip))),
            (Output{{"east", {to_host(2).carrying(datagram(ip.one_hop_on()))}}}));
  EXPECT_EQ(bench.offer("east", from_host(2).carrying(datagram(ip.reversed()))),
            (Output{{"access", {to_host(4).carrying(datagram(ip.reversed().one_hop_on()))}}}));
}

TEST_P(Routing, AGatewayAsksAgainForAHostWhoseLinkWentDown) {
  bench.offer("access", who_has(station(4), {address(4), address(4, 1)}));
  bench.set_link("access", false);
  bench.set_link("access", true);
  const Ip ip{address(2), address(4)};
  EXPECT_THAT(bench.offer("east", from_host(2).carrying(datagram(ip)))["access"],
              ElementsAre(who_has(station(0xf4), {address(4, 1), address(4)})));
}

TEST_P(Routing, AFloodOfPingsIsLimitedAndLeavesRoomForResolution) {
  bench.stream("west", from_host(1).carrying(echo_request({address(1), address(1, 1)})), 1500);
  bench.run_until(0ns);
  // 50 ms of credit, at 20,000 a second.
  EXPECT_EQ(bench.drops(), (Drops{{"control_rate_limit", 500}}));
  bench.take();
  EXPECT_THAT(bench.offer("west", who_has(station(1), {address(1), address(1, 1)}))["west"],
              ElementsAre(is_at(to_host(1), {address(1, 1), address(1)})));
}

TEST(NeighbourDiscovery, DefendsItsAddressAgainstADuplicate) {
  Bench bench{router};
  EXPECT_THAT(bench.offer("west", solicitation(station(1), {"::", "2001:db8:1::1"}))["west"],
              ElementsAre(advertisement({station(0xf1), "33:33:00:00:00:01"}, {"2001:db8:1::1", "ff02::1"}, 0xa0)));
}

TEST(NeighbourDiscovery, RefusesAMessageThatHasCrossedARouter) {
  Bench bench{router};
  Octets frame = solicitation(station(1), {"2001:db8:1::2", "2001:db8:1::1"});
  frame[21] = 254;
  EXPECT_THAT(bench.offer("west", frame), IsEmpty());
  EXPECT_EQ(bench.drops(), (Drops{{"control_malformed", 1}}));
}

TEST(NeighbourDiscovery, ResolvesALinkLocalNextHopForAnIpv4Route) {
  Bench bench{router, {.settings = {"routes[10.7.0.0/16]=['fe80::2%west']"}}};
  const std::string own = "fe80::ff:fe00:f1";
  const Ip ip{"10.0.2.2", "10.7.0.1"};
  EXPECT_THAT(bench.offer("east", from_host(2).carrying(datagram(ip)))["west"],
              ElementsAre(solicitation(station(0xf1), {own, "fe80::2"})));
  EXPECT_THAT(bench.offer("west", is_at(from_host(1), {"fe80::2", own}))["west"],
              ElementsAre(to_host(1).carrying(datagram(ip.one_hop_on()))));
}

}  // namespace
}  // namespace weft::test
