// Sessions, the best path, and what each peer is told.

#include <random>

#include "tests/control/bgp_rig.hpp"

namespace weft::test {
namespace {

using bgp::Attributes;
using bgp::Error;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* bgp_router = R"(
loopback: 10.255.0.1
ports:
  a: {address: 10.0.1.0/31}
  b: {address: 10.0.2.0/31}
  c: {address: 10.0.3.0/31}
  d: {address: 10.0.4.0/31}
bgp:
  asn: 65000
  peers: {10.0.1.1: {asn: external}, 10.0.2.1: {asn: external}, 10.0.3.1: {asn: internal}, 10.0.4.1: {asn: internal}}
)";
const bgp::RouteKey prefix = bgp::RouteKey::of(IpPrefix::parse("10.7.0.0/16"));

Attributes by(bgp::PeerId peer, std::vector<bgp::Asn> path, Attributes more = {}) {
  more.details.next_hop = IpAddress::parse("10.0." + std::to_string(peer + 1) + ".1");
  if (!path.empty()) more.as_path = {{false, std::move(path)}};
  return more;
}

void establish_all(BgpRig& rig) {
  for (bgp::PeerId peer = 0; peer < 4; ++peer) rig.establish(peer, peer < 2 ? 65001 + peer : 65000);
}

TEST(BgpSession, KeepalivesGoOutAndSilenceEndsIt) {
  BgpRig rig{bgp_router};
  rig.establish(0, 65001, 90);
  rig.announce(0, prefix, by(0, {65001}));
  rig.run_for(8999ms);
  EXPECT_EQ(rig.peers[0].keepalives, 3);
  EXPECT_THAT(rig.next_hops("10.7.0.0/16"), SizeIs(1));
  rig.run_for(2ms);
  EXPECT_THAT(rig.peers[0].notifications, ElementsAre(Error::hold_expired));
  EXPECT_THAT(rig.next_hops("10.7.0.0/16"), IsEmpty());
}

TEST(BgpSession, RefusalsAreTriedAgainLessAndLessOften) {
  BgpRig rig{bgp_router, {"bgp.peers[10.0.2.1].passive=true"}};
  while (rig.now < Time{60s}) {
    if (rig.peers[0].connection) rig.session(0).on_closed(*rig.peers[0].connection, "refused", rig.now);
    rig.run_for(10ms);
  }
  const std::vector<Time>& times = rig.peers[0].dialled_at;
  for (std::size_t index = 1; index < times.size(); ++index) {
    const Duration longest = std::min<Duration>(500ms * (1 << (index - 1)), 10s);
    EXPECT_LE(times[index] - times[index - 1], longest + 10ms);
    EXPECT_GE(times[index] - times[index - 1], 3 * longest / 4);
  }
  EXPECT_GE(times.size(), 10);
  EXPECT_THAT(rig.peers[1].dialled_at, IsEmpty());
}

TEST(BgpSession, OfTwoConnectionsTheHigherIdsIsKept) {
  for (const char* id : {"10.0.0.1", "11.0.0.1"}) {
    BgpRig rig{bgp_router};
    const bgp::ConnectionId ours = *rig.peers[0].connection;
    rig.session(0).on_connected(ours, IpAddress::parse("10.0.1.0"), rig.now);
    rig.connect(0);
    const bgp::ConnectionId theirs = *rig.peers[0].connection;
    for (const bgp::ConnectionId each : {theirs, ours}) rig.session(0).on_bytes(each, open_message(65001, id), rig.now);
    EXPECT_THAT(rig.peers[0].notifications, ElementsAre(Error::collision));
    rig.session(0).on_bytes(id[1] == '1' ? theirs : ours, bgp_message(4), rig.now);
    EXPECT_TRUE(rig.session(0).is_up());
    EXPECT_FALSE(rig.connect(0));
  }
}

TEST(BgpSession, ASecondConnectionMakesItTestTheFirst) {
  BgpRig rig{bgp_router};
  rig.establish(0, 65001);
  EXPECT_FALSE(rig.connect(0));
  EXPECT_EQ(rig.peers[0].keepalives, 2);
}

TEST(BgpSession, WithNoNetworkItHasNoTimers) {
  HeapPool pool;
  VirtualSwitch node{plan_of(bgp_router, {"bgp.peers.a={asn: 1}"}), pool};
  node.run_timers({});
  EXPECT_EQ(node.next_timer(), never);
}

TEST(BgpSession, ALinkThatGoesDownEndsItAtOnce) {
  BgpRig rig{bgp_router};
  establish_all(rig);
  rig.announce(0, prefix, by(0, {65001}));
  rig.node().set_link(0, false, rig.now);
  rig.run_for(1ns);
  EXPECT_EQ(rig.session(0).last_error(), "the link went down");
  EXPECT_FALSE(rig.peers[1].routes.contains(prefix));
}

TEST(BgpSession, PastMaxRoutesThePeerIsToldAndShunned) {
  BgpRig rig{bgp_router, {"bgp.peers[10.0.1.1].max_routes=1"}};
  rig.establish(0, 65001);
  rig.announce(0, prefix, by(0, {65001}));
  rig.announce(0, prefix, by(0, {65001, 1}));
  EXPECT_TRUE(rig.session(0).is_up());
  rig.announce(0, bgp::RouteKey::of(IpPrefix::parse("10.8.0.0/16")), by(0, {65001}));
  EXPECT_THAT(rig.peers[0].notifications, ElementsAre(Error::too_many_routes));
  rig.run_for(29s);
  EXPECT_FALSE(rig.connect(0));
  rig.run_for(2s);
  EXPECT_TRUE(rig.connect(0));
}

TEST(BgpSession, APeerThatDoesNotReadIsOwedOnlyTheLatest) {
  BgpRig rig{bgp_router};
  establish_all(rig);
  rig.peers[1].reads = false;
  const std::size_t before = rig.peers[1].updates;
  for (bgp::Asn asn = 1; asn <= 50; ++asn) rig.announce(0, prefix, by(0, {65001, asn}));
  EXPECT_EQ(bgp::to_text(rig.peers[2].routes.at(prefix).as_path), "65001 50");
  rig.peers[1].reads = true;
  rig.run_for(1ns);
  EXPECT_EQ(bgp::to_text(rig.peers[1].routes.at(prefix).as_path), "65000 65001 50");
  EXPECT_EQ(rig.peers[1].updates, before + 1);

  rig.peers[1].routes.clear();
  rig.say(1, bgp_message(5, {0, 1, 0, 1}));
  EXPECT_THAT(rig.peers[1].routes, SizeIs(2)) << "a refresh brings the loopback and the prefix again";
}

TEST(BestPath, EachStepDecidesInItsTurnWhicheverComesFirst) {
  struct Case {
    std::pair<bgp::PeerId, Attributes> better, worse;
    bool shares = false;
  };
  const std::vector<Case> cases{
      {{2, by(2, {1, 2, 3}, {.local_preference = 200})}, {0, by(0, {65001})}},
      {{2, by(2, {1}, {.origin = 2})}, {0, by(0, {65001, 2})}},
      {{1, by(1, {65002}, {.med = 9})}, {0, by(0, {65001}, {.origin = 1})}},
      {{2, by(2, {65001}, {.med = 1})}, {0, by(0, {65001}, {.med = 2})}},
      {{0, by(0, {65001}, {.med = 2})}, {2, by(2, {65009}, {.med = 1})}},
      {{0, by(0, {65001}, {.med = 2})}, {1, by(1, {65002}, {.med = 1})}, true},
      {{3, by(3, {1}, {.originator = 5})}, {2, by(2, {1}, {.originator = 6})}, true},
      {{3, by(3, {1}, {.originator = 5})}, {2, by(2, {1}, {.originator = 5, .clusters = {7}})}, true},
      {{2, by(2, {1}, {.originator = 5})}, {3, by(3, {1}, {.originator = 5})}, true},
  };
  for (std::size_t index = 0; index < 2 * cases.size(); ++index) {
    const auto& [better, worse, shares] = cases[index / 2];
    BgpRig rig{bgp_router};
    establish_all(rig);
    for (const auto* path : index % 2 == 0 ? std::array{&better, &worse} : std::array{&worse, &better}) {
      rig.announce(path->first, prefix, path->second);
    }
    EXPECT_EQ(rig.node().protocols()->speaker().unicast().at(prefix).best()->peer, better.first) << index;
    EXPECT_THAT(rig.next_hops("10.7.0.0/16"), SizeIs(shares ? 2 : 1)) << index;
    EXPECT_THAT(rig.reasons("bgp", "10.7.1.1"), ElementsAre("", shares ? "" : "lost best path")) << index;
  }
}

TEST(BestPath, ARouteOfAPeerThatIsShuttingDownIsTheLastResort) {
  BgpRig rig{bgp_router};
  establish_all(rig);
  rig.announce(0, prefix, by(0, {65001}, {.communities = {0xffff'0000}}));
  EXPECT_THAT(rig.next_hops("10.7.0.0/16"), ElementsAre("10.0.1.1"));
  EXPECT_THAT(rig.peers[1].routes.at(prefix).communities, ElementsAre(0xffff'0000));
  EXPECT_EQ(rig.peers[2].routes.at(prefix).local_preference, 0U);
  rig.announce(1, prefix, by(1, {65002, 7, 8}));
  EXPECT_THAT(rig.next_hops("10.7.0.0/16"), ElementsAre("10.0.2.1"));
  EXPECT_THAT(rig.reasons("bgp", "10.7.1.1"), ElementsAre("", "graceful shutdown"));
}

TEST(BestPath, ANextHopMayBeReachedByAnotherRouteButNotByItsOwn) {
  BgpRig rig{bgp_router};
  establish_all(rig);
  const Attributes far{.details = {IpAddress::parse("10.7.0.9")}, .as_path = {{false, {1}}}};
  rig.announce(2, prefix, far);
  EXPECT_THAT(rig.reasons("bgp", "10.7.1.1"), ElementsAre("unreachable next hop"));
  EXPECT_FALSE(rig.peers[0].routes.contains(prefix));

  const bgp::RouteKey host = bgp::RouteKey::of(IpPrefix::parse("10.7.0.9"));
  rig.announce(1, host, by(1, {65002}));
  EXPECT_THAT(rig.next_hops("10.7.0.0/16"), ElementsAre("10.0.2.1"));
  EXPECT_TRUE(rig.peers[0].routes.contains(prefix));
  const std::size_t updates = rig.peers[0].updates;
  rig.node().set_link(3, false, rig.now);
  rig.run_for(1ns);
  EXPECT_EQ(rig.peers[0].updates, updates) << "a link that it does not use changes nothing";
  rig.withdraw(host, 1);
  EXPECT_THAT(rig.next_hops("10.7.0.0/16"), IsEmpty());
  EXPECT_FALSE(rig.peers[0].routes.contains(prefix));
}

TEST(BestPath, RoutesAfterAnyChangesAreThoseOfASwitchThatHeardOnlyTheOutcome) {
  // The host routes cover the last two next hops, which are on no link.
  const std::array prefixes{"10.7.0.0/16", "10.7.0.9/32", "10.8.0.0/16", "10.8.0.9/32", "10.8.0.0/24", "0.0.0.0/0"};
  const std::array far_hops{"10.7.0.9", "10.8.0.9"};
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random{seed};
    BgpRig rig{bgp_router};
    establish_all(rig);
    std::map<std::pair<bgp::PeerId, bgp::RouteKey>, Attributes> standing;
    for (int step = 0; step < 40; ++step) {
      const auto peer = static_cast<bgp::PeerId>(random() % 4);
      const bgp::RouteKey key = bgp::RouteKey::of(IpPrefix::parse(prefixes.at(random() % prefixes.size())));
      if (random() % 3 == 0) {
        standing.erase({peer, key});
        rig.withdraw(key, peer);
        continue;
      }
      Attributes attributes = by(peer, std::vector<bgp::Asn>(1 + random() % 2, 65001 + peer));
      if (peer >= 2 && random() % 2 == 0) attributes.details.next_hop = IpAddress::parse(far_hops.at(random() % 2));
      rig.announce(peer, key, standing[{peer, key}] = attributes);
    }

    BgpRig fresh{bgp_router};
    establish_all(fresh);
    for (const auto& [route, attributes] : standing) fresh.announce(route.first, route.second, attributes);
    std::size_t routed = 0;
    for (const char* each : prefixes) {
      EXPECT_EQ(rig.next_hops(each), fresh.next_hops(each)) << "seed " << seed << ": " << each;
      routed += rig.next_hops(each).size();
    }
    EXPECT_GT(routed, 0U) << "seed " << seed;
  }
}

/// More routes than a sweep takes in one slice.
std::vector<bgp::RouteKey> many_hosts(std::uint8_t network) {
  std::vector<bgp::RouteKey> keys(12'000);
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const Ipv4Octets host{network, 0, static_cast<std::uint8_t>(index >> 8), static_cast<std::uint8_t>(index)};
    keys[index] = bgp::RouteKey::of(IpPrefix::host(host));
  }
  return keys;
}

TEST(BgpSweeps, ALargeTableIsToldAndWithdrawnOverSeveralTurns) {
  BgpRig rig{bgp_router};
  bgp::Speaker& speaker = rig.node().protocols()->speaker();
  const std::vector<bgp::RouteKey> hosts = many_hosts(20);
  rig.establish(0, 65001);
  rig.announce_all(0, hosts, by(0, {65001}));
  rig.establish(1, 65002);
  EXPECT_THAT(rig.peers[1].routes, SizeIs(hosts.size() + 1));

  rig.session(0).on_closed(*rig.peers[0].connection, "it went", rig.now);
  EXPECT_GT(speaker.route_counts(0).total_received(), 0U);
  EXPECT_LT(speaker.route_counts(0).total_received(), hosts.size());
  rig.run_for(100ms);
  EXPECT_EQ(speaker.route_counts(0).total_received(), 0U);
  EXPECT_THAT(speaker.unicast(), SizeIs(1));
  EXPECT_THAT(rig.peers[1].routes, SizeIs(1));
  EXPECT_THAT(rig.next_hops("20.0.9.9"), IsEmpty());
}

TEST(BgpSweeps, APeerThatIsBackBeforeItsRoutesHaveGoneStartsAfresh) {
  BgpRig rig{bgp_router};
  establish_all(rig);
  const std::vector<bgp::RouteKey> hosts = many_hosts(20);
  rig.announce_all(0, hosts, by(0, {65001}));
  rig.announce_all(1, many_hosts(21), by(1, {65002}));
  rig.announce_all(2, hosts, by(2, {1, 2}));
  rig.announce_all(3, many_hosts(22), by(3, {1}));

  for (const bgp::PeerId peer : {1, 0}) rig.session(peer).on_closed(*rig.peers[peer].connection, "it went", rig.now);
  rig.peers[0].routes.clear();
  rig.establish(0, 65001);
  rig.announce(0, hosts[1], by(0, {65001}));
  rig.run_for(100ms);
  EXPECT_EQ(rig.node().protocols()->speaker().route_counts(0).total_received(), 1U);
  EXPECT_THAT(rig.peers[0].routes, SizeIs(2 * hosts.size())) << "the others' routes and the loopback, less its own";
  EXPECT_THAT(rig.next_hops("20.0.0.1"), ElementsAre("10.0.1.1"));
  EXPECT_THAT(rig.next_hops("20.0.0.2"), ElementsAre("10.0.3.1"));
  EXPECT_THAT(rig.next_hops("21.0.0.2"), IsEmpty());
}

TEST(BgpSweeps, APeerThatKeepsAskingForTheTableHoldsUpNoWithdrawal) {
  BgpRig rig{bgp_router};
  establish_all(rig);
  for (const std::uint8_t network : {20, 21}) rig.announce_all(0, many_hosts(network), by(0, {65001}));
  bgp::Speaker& speaker = rig.node().protocols()->speaker();
  const auto ask_again = [&] {
    rig.session(1).on_bytes(*rig.peers[1].connection, bgp_message(5, {0, 1, 0, 1}), rig.now);
    speaker.advance(rig.now);
  };
  ask_again();
  ASSERT_TRUE(speaker.is_sweeping());
  rig.session(0).on_closed(*rig.peers[0].connection, "it went", rig.now);
  for (int turn = 0; turn < 6; ++turn) ask_again();
  EXPECT_EQ(speaker.route_counts(0).total_received(), 0U);
}

TEST(BgpSweeps, AChangeThatCutsOffANextHopPutsEveryRouteOnItsBackupAtOnce) {
  BgpRig rig{bgp_router, {"routes[10.7.0.0/16]=10.0.3.1"}};
  establish_all(rig);
  const std::vector<bgp::RouteKey> hosts = many_hosts(20);
  rig.announce_all(2, hosts, {.details = {IpAddress::parse("10.7.0.9")}});
  rig.announce_all(0, hosts, by(0, {65001}));
  rig.run_for(100ms);
  ASSERT_THAT(rig.next_hops("20.0.9.9"), ElementsAre("10.0.3.1"));
  const std::size_t routes = rig.node().controller().fib().prefixes.size();
  reconfigure(rig.node(), bgp_router, {}, rig.now);
  EXPECT_EQ(rig.node().controller().fib().prefixes.size(), routes - 1);
  EXPECT_THAT(rig.next_hops("20.0.9.9"), ElementsAre("10.0.1.1"));
}

TEST(BgpSession, StoppingTellsEachPeerAndWithdrawsNothing) {
  BgpRig rig{bgp_router};
  establish_all(rig);
  rig.announce(0, prefix, by(0, {65001}));
  rig.node().protocols()->speaker().stop(rig.now);
  rig.run_for(1s);
  for (const BgpRig::Peer& peer : rig.peers) EXPECT_THAT(peer.notifications, ElementsAre(Error::shutdown));
  EXPECT_THAT(rig.next_hops("10.7.0.0/16"), ElementsAre("10.0.1.1"));
}

TEST(BgpExport, OnlyAReflectorPassesInternalRoutesOnAndLoopsAreRefused) {
  for (const bool reflects : {false, true}) {
    BgpRig rig{bgp_router, {std::string{"bgp.peers[10.0.3.1].reflector_client="} + (reflects ? "true" : "false")}};
    establish_all(rig);
    rig.announce(2, prefix, by(2, {}, {.med = 5, .local_preference = 7}));
    EXPECT_TRUE(rig.peers[0].routes.at(prefix) == (Attributes{{IpAddress::parse("10.0.1.0")}, 0, {{false, {65000}}}}));
    EXPECT_FALSE(rig.peers[2].routes.contains(prefix));
    ASSERT_EQ(rig.peers[3].routes.contains(prefix), reflects);
    if (!reflects) continue;
    const Attributes reflected = rig.peers[3].routes.at(prefix);
    EXPECT_TRUE(reflected ==
                by(2, {}, {.med = 5, .local_preference = 7, .originator = 0x0afe'0003, .clusters = {0x0aff'0001}}));
    rig.announce(2, prefix, reflected);
    rig.announce(0, prefix, by(0, {65001, 65000}));
    EXPECT_THAT(rig.next_hops("10.7.0.0/16"), IsEmpty());
  }
}

TEST(BgpExport, AllowasInAndNoExportAreObeyed) {
  BgpRig rig{bgp_router, {"bgp.peers[10.0.1.1].allowas_in=1"}};
  establish_all(rig);
  rig.announce(0, prefix, by(0, {65001, 65000}, {.communities = {bgp::community::no_export}}));
  EXPECT_TRUE(rig.peers[2].routes.contains(prefix));
  EXPECT_FALSE(rig.peers[1].routes.contains(prefix));
}

TEST(BgpExport, ASpinePassesOnEveryEvpnRouteWithItsNextHopAndWhatItDoesNotKnow) {
  BgpRig rig{bgp_router, {"bgp.asn=64999"}};
  rig.establish(0, 65001);
  rig.establish(1, 65003);
  for (const bgp::RouteType type :
       {bgp::RouteType::auto_discovery, bgp::RouteType::mac_ip, bgp::RouteType::ip_prefix}) {
    const EvpnRoute route{
        .type = type, .mac = station(1), .ip = type == bgp::RouteType::auto_discovery ? "" : "fd00::1"};
    Attributes attributes = route.attributes();
    attributes.unknown = {0xc0, 99, 1, 42};
    rig.announce(0, route.key(), attributes);
    const Attributes& passed = rig.peers[1].routes.at(route.key());
    EXPECT_EQ(passed.details.next_hop, attributes.details.next_hop);
    EXPECT_EQ(passed.extended, attributes.extended);
    EXPECT_THAT(passed.unknown, ElementsAre(0xe0, 99, 1, 42));
  }
}

}  // namespace
}  // namespace weft::test
