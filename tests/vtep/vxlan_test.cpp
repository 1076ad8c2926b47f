#include <fmt/format.h>

#include <array>
#include <set>

#include "tests/support/bench.hpp"
#include "tests/support/dice.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

constexpr const char* vxlan_leaf = R"(
loopback: [10.255.0.1, "2001:db8:ff::1"]
ports:
  host: {vlan: 10, mtu: 9500}
  up: {address: [10.0.0.1/31, "2001:db8::1/64"], mac: "02:00:00:00:00:f1", mtu: 9500}
  other: {trunk: [10, 20]}
vlans:
  10: {vni: 10010}
  20: {vni: 16777215}
routes:
  10.255.0.0/24: [10.0.0.0]
  "2001:db8:ff::/64": ["2001:db8::2"]
neighbors:
  10.0.0.0: "02:00:00:00:00:f0"
  "2001:db8::2": "02:00:00:00:00:f0"
)";

const Link to_spine{station(0xf1), station(0xf0)};
const Ip inside{"192.168.0.1", "192.168.0.2"};

Octets between(unsigned from, unsigned to, const Ip& ip = inside, std::size_t size = 100, unsigned flow = 1) {
  return Link{station(from), station(to)}.carrying(datagram(ip, size, flow));
}

/// Each story runs over an IPv4 and an IPv6 underlay, on one shard and on two.
class Vtep : public testing::TestWithParam<std::tuple<int, std::size_t>> {
 protected:
  static bool ipv6() { return std::get<0>(GetParam()) == 6; }
  static std::size_t overhead() { return ipv6() ? 70 : 50; }
  static std::string vtep(unsigned number) { return (ipv6() ? "2001:db8:ff::" : "10.255.0.") + std::to_string(number); }
  static unsigned source_port_of(const Octets& frame) { return frame.word_at(overhead() - 16); }

  /// VLAN 10 floods to VTEPs 2 and 3, and station 2 is known to be behind VTEP 2.
  static Bench make(std::vector<std::string> settings = {}) {
    settings.push_back("vlans.10={flood: ['" + vtep(2) + "', '" + vtep(3) + "'], macs: {'" + station(2) + "': '" +
                       vtep(2) + "'}}");
    return Bench{vxlan_leaf, {.settings = settings, .deployment = {.shards = std::get<1>(GetParam())}}};
  }

  static Octets arriving(const Ip& outer, const Octets& inner, unsigned vni = 10010) {
    return to_spine.reversed().carrying(vxlan(outer, vni, inner));
  }
  static Octets from_vtep(unsigned number, const Octets& inner, unsigned vni = 10010) {
    return arriving({vtep(number), vtep(1)}, inner, vni);
  }

  /// The source port is the switch's choice, so it is taken from the frame under test.
  static void expect_wrapped(const Octets& frame, const Ip& outer, const Octets& inner) {
    EXPECT_EQ(frame, to_spine.carrying(vxlan(outer, 10010, inner, source_port_of(frame),
                                             ipv6() ? UdpChecksum::present : UdpChecksum::zero)));
  }
};

INSTANTIATE_TEST_SUITE_P(VersionAndShards, Vtep, testing::Combine(testing::Values(4, 6), one_and_two()));

TEST_P(Vtep, WrapsAFrameForAStaticAddress) {
  Bench bench = make();
  for (const std::size_t size : {std::size_t{28}, std::size_t{101}, 9500 - overhead()}) {
    const Octets inner = between(1, 2, inside, size);
    Output output = bench.offer("host", inner);
    ASSERT_THAT(output, ElementsAre(testing::Pair("up", SizeIs(1))));
    expect_wrapped(output["up"][0], {vtep(1), vtep(2)}, inner);
  }
}

TEST_P(Vtep, TakesFramesOnlyFromTheVtepsThatTheirVniLists) {
  Bench bench = make();
  const Octets inner = between(5, 1);
  EXPECT_THAT(bench.offer("up", from_vtep(7, inner)), IsEmpty());
  EXPECT_THAT(bench.offer("up", from_vtep(2, inner, 0xffffff)), IsEmpty()) << "it is listed for another VNI";
  EXPECT_EQ(bench.drops(), (Drops{{"vxlan_unknown_vtep", 2}}));
  EXPECT_THAT(bench.offer("host", between(1, 5))["up"], SizeIs(2)) << "nothing was learned";
  EXPECT_THAT(bench.offer("up", from_vtep(3, inner)), ElementsAre(Key("host")));
}

TEST_P(Vtep, ForgetsWhatAStrangerTaughtOnceStrangersAreRefused) {
  const std::string listed = "vlans.10.flood='" + vtep(2) + "'";
  Bench bench{vxlan_leaf, {.settings = {listed, "overlay.accept=any"}}};
  bench.offer("up", from_vtep(7, between(5, 1)));
  reconfigure(bench.node(), vxlan_leaf, {listed}, Time{bench.now()});
  expect_wrapped(bench.offer("host", between(1, 5))["up"].at(0), {vtep(1), vtep(2)}, between(1, 5));
}

TEST_P(Vtep, UnwrapsIntoTheVlanOfTheVni) {
  Bench bench = make({"vlans.20.flood='" + vtep(2) + "'"});
  const Octets inner = between(2, 1);
  EXPECT_EQ(bench.offer("up", from_vtep(2, inner, 0xffffff)), (Output{{"other", {tagged(inner, 20)}}}));
  // Bytes after the outer packet are no part of the inner frame.
  EXPECT_EQ(bench.offer("up", from_vtep(2, inner) + filler(4)),
            (Output{{"host", {inner}}, {"other", {tagged(inner, 10)}}}));
}

/// Every header bit flipped, with and without a right IPv4 checksum, and the frame cut, grown and tagged.
std::vector<Octets> variations_of(const Octets& frame) {
  std::vector<Octets> varied{frame,
                             frame.slice(0, 63),
                             frame.slice(0, 100),
                             frame + filler(4),
                             frame + filler(9500),
                             frame.slice(0, 20),
                             tagged(frame, 0, 5)};
  for (std::size_t bit = 0; bit < std::size_t{8} * 88; ++bit) {
    Octets changed = frame;
    changed[bit / 8] ^= 1U << bit % 8;
    varied.push_back(changed);
    changed.set_word(24, 0);
    changed.set_word(24, internet_checksum(changed.slice(14, 20)));
    varied.push_back(changed);
  }
  return varied;
}

/// Later frames of a burst may reuse what was found out about the first.
void expect_same_together_as_apart(Bench& together, Bench& apart, const std::string& port, const Octets& leader) {
  for (const Octets& follower : variations_of(leader)) {
    together.burst(port, {leader, follower, follower});
    for (const Octets& frame : {leader, follower, follower}) apart.burst(port, {frame});
    for (Bench* bench : {&together, &apart}) bench->run_for(1ms);
    ASSERT_EQ(together.take(), apart.take()) << testing::PrintToString(follower);
    ASSERT_EQ(together.drops(), apart.drops()) << testing::PrintToString(follower);
  }
}

TEST_P(Vtep, APacketFaresTheSameBehindAnotherOfItsTunnelAsAlone) {
  const Octets inner = between(2, 1, {"192.168.0.1", "192.168.0.2", 0, ect0});
  for (const UdpChecksum checksum : {UdpChecksum::zero, UdpChecksum::present}) {
    Bench together = make();
    Bench apart = make();
    const Octets packet = vxlan({vtep(2), vtep(1), 26, ect0}, 10010, inner, 50'000, checksum);
    expect_same_together_as_apart(together, apart, "up", to_spine.reversed().carrying(packet));
    EXPECT_GT(together.counters("host", 3).tx_frames, 1000U);
  }
}

TEST_P(Vtep, AFrameFaresTheSameInATrainAsAlone) {
  const Octets frame = between(1, 14, {"192.168.0.1", "192.168.0.2", 26, ect0});
  for (const Octets& leader : {frame, tagged(frame, 10)}) {
    Bench together = make();
    Bench apart = make();
    expect_same_together_as_apart(together, apart, "host", leader);
    EXPECT_GT(together.counters("other", 3).tx_frames, 1000U);
  }
}

TEST_P(Vtep, AMixedBurstKeepsItsOrderAndFaresAsItsFramesDoOneByOne) {
  // Hosts 1 to 5 are in VLAN 10, and 11 to 15 in VLAN 20. Of each five, the first is on the trunk, the next three are
  // behind VTEPs 2 to 4, and the last is not in the FDB.
  const auto vlan_of = [](unsigned host) { return host < 10 ? 10U : 20U; };
  const auto address_of = [&](unsigned host) {
    return "192.168." + std::to_string(vlan_of(host)) + "." + std::to_string(host);
  };
  std::vector<std::string> settings;
  for (const unsigned host : {1, 2, 3, 4, 5, 11, 12, 13, 14, 15}) {
    const std::string vlan = std::to_string(vlan_of(host));
    settings.push_back(
        fmt::format("vlans.{0}={{gateway: 192.168.{0}.254/24, gateway_mac: '{1}'}}", vlan, station(0xfe)));
    settings.push_back("neighbors={" + address_of(host) + ": '" + station(host) + "'}");
    const std::string place = host % 10 == 1 ? "other" : vtep(host % 10);
    if (host % 10 != 5) settings.push_back(fmt::format("vlans.{}.macs={{'{}': '{}'}}", vlan, station(host), place));
  }
  // A burst is wrapped in a pass of its own only where there are many VTEPs.
  for (unsigned idle = 20; idle < 60; ++idle)
    settings.push_back("vlans.20.macs={'" + station(idle) + "': '" + vtep(idle) + "'}");
  settings.emplace_back("ports.up.mtu=1300");
  Bench together = make(settings);
  Bench apart = make(settings);

  Dice dice{1};
  for (int round = 0; round < 200; ++round) {
    const bool is_from_trunk = dice.one_in(2);
    std::vector<Octets> frames;
    while (frames.size() < Burst::capacity) {
      const unsigned from = dice.among({0U, 10U}) + (is_from_trunk ? 1 : 2 + dice.below(3));
      const unsigned to = dice.among({0U, 10U}) + 1 + dice.below(5);
      const Ip ip{address_of(from), address_of(to), dice.among({0U, 26U}), ect0, 64, 0, 0};
      const std::size_t size = dice.one_in(20) ? 1400 : 46 + dice.below(100);  // the first goes on in fragments
      Octets frame = between(from, vlan_of(from) == vlan_of(to) ? to : 0xfe, ip, size, dice.below(50));
      if (size < 1400 && dice.one_in(20)) frame[24] ^= 1;  // only the router minds a bad checksum
      const unsigned vni = dice.one_in(20) ? 7 : vlan_of(from) == 10 ? 10010 : Vni::highest;
      frame = is_from_trunk ? tagged(frame, vlan_of(from)) : arriving({vtep(from % 10), vtep(1), ip.dscp}, frame, vni);
      frames.insert(frames.end(), std::min<std::size_t>(dice.among({1, 1, 3}), Burst::capacity - frames.size()), frame);
    }
    const std::string port = is_from_trunk ? "other" : "up";
    together.burst(port, frames);
    for (const Octets& frame : frames) apart.burst(port, {frame});
    std::array<Output, 2> outputs;
    for (Bench* bench : {&together, &apart}) {
      bench->run_for(1ms);
      // A frame may overtake those of another priority.
      for (auto& [exit, sent] : outputs[bench == &apart ? 1 : 0] = bench->take()) {
        std::ranges::stable_sort(sent, {}, [](const Octets& frame) {
          return traffic_class_of(frame.word_at(12) == 0x8100 ? frame.slice(4) : frame) >> 2;
        });
      }
    }
    ASSERT_EQ(outputs[0], outputs[1]) << round;
    ASSERT_EQ(together.drops(), apart.drops()) << round;
  }
  for (const char* port : {"up", "other", "host"}) EXPECT_GT(together.counters(port, 3).tx_frames, 100U) << port;
  EXPECT_THAT(together.drops(), testing::IsSupersetOf({Key("ip_bad_checksum"), Key("vxlan_unknown_vni")}));
}

TEST_P(Vtep, TheWatchdogDropsItsPriorityBehindATunnelPacketOfAnother) {
  Bench bench = make({"ports.up.speed=1G", "qos.watchdog={detect: 10us, restore: 1s}"});
  bench.offer("up", pause_frame(station(0xf0), priority_3, longest_pause));
  bench.offer("host", between(1, 2, {"192.168.0.1", "192.168.0.2", 26}));
  ASSERT_EQ(bench.drops(), (Drops{{"pfc_watchdog", 1}}));

  const Octets inner = between(2, 1);
  bench.burst("up", {arriving({vtep(2), vtep(1), 0}, inner), arriving({vtep(2), vtep(1), 26}, inner)});
  bench.run_for(1ms);
  EXPECT_EQ(bench.take(), (Output{{"host", {inner}}}));
  EXPECT_EQ(bench.drops(), (Drops{{"pfc_watchdog", 2}}));
}

TEST_P(Vtep, FloodsOneCopyToEachVtep) {
  Bench bench = make();
  // Long frames share their tails, and an odd length tries the checksum over two pieces.
  for (const std::size_t size : {100, 243, 1001}) {
    const Octets inner = between(1, 9, inside, size);
    Output output = bench.offer("other", tagged(inner, 10));
    EXPECT_THAT(output["host"], ElementsAre(inner));
    ASSERT_THAT(output["up"], SizeIs(2));
    expect_wrapped(output["up"][0], {vtep(1), vtep(2)}, inner);
    expect_wrapped(output["up"][1], {vtep(1), vtep(3)}, inner);
  }
}

TEST_P(Vtep, NeverSendsFromOneTunnelIntoAnother) {
  Bench bench = make({"overlay.accept=any"});
  EXPECT_THAT(bench.offer("up", from_vtep(3, between(3, 9))), ElementsAre(Key("host"), Key("other")));
  EXPECT_THAT(bench.offer("up", from_vtep(3, between(3, 2))), IsEmpty());
  EXPECT_THAT(bench.offer("up", from_vtep(7, between(7, 2))), IsEmpty());
  EXPECT_EQ(bench.drops(), (Drops{{"split_horizon", 2}}));
}

TEST_P(Vtep, LearnsRemoteAddressesFollowsThemAndAgesThem) {
  Bench bench = make({"overlay.accept=any"});
  // VTEP 7 is on no flood list.
  for (const unsigned remote : {3, 7, 2, 7}) {
    bench.offer("up", from_vtep(remote, between(5, 1)));
    const std::vector<Octets> sent = bench.offer("host", between(1, 5))["up"];
    ASSERT_THAT(sent, SizeIs(1));
    expect_wrapped(sent[0], {vtep(1), vtep(remote)}, between(1, 5));
  }
  bench.run_for(6min);
  EXPECT_THAT(bench.node().controller().vteps().ids(), SizeIs(2));
  EXPECT_THAT(bench.offer("host", between(1, 5))["up"], SizeIs(2));

  bench.offer("other", tagged(between(5, 1), 10));
  EXPECT_THAT(bench.offer("host", between(1, 5)), ElementsAre(Key("other")));
}

TEST_P(Vtep, TheInnerFlowChoosesTheSourcePortAndThePath) {
  Bench bench =
      make({"ports.up2={address: [10.0.1.1/31, '2001:db8:1::1/64']}",
            "neighbors={10.0.1.0: '02:00:00:00:00:e0', '2001:db8:1::2': '02:00:00:00:00:e0'}",
            "routes={10.255.0.0/24: [10.0.0.0, 10.0.1.0], '2001:db8:ff::/64': ['2001:db8::2', '2001:db8:1::2']}"});
  std::set<unsigned> source_ports;
  std::map<std::string, int> flows;
  for (unsigned flow = 0; flow < 200; ++flow) {
    const auto [port, frames] = *bench.offer("host", between(1, 2, inside, 100, flow)).begin();
    const Octets later = bench.offer("host", between(1, 2, {inside.from, inside.to, 26, ce}, 200, flow))[port].at(0);
    EXPECT_EQ(source_port_of(later), source_port_of(frames.at(0)));
    source_ports.insert(source_port_of(later));
    ++flows[port];
  }
  EXPECT_GE(source_ports.size(), 195U);
  EXPECT_GE(*source_ports.begin(), 49'152U);
  EXPECT_NEAR(flows["up2"], 100, 25);
}

TEST_P(Vtep, CopiesDscpAndEcnOutward) {
  Bench bench = make();
  for (const Ip& addresses : {inside, Ip{"2001:db8:10::1", "2001:db8:10::2"}}) {
    for (const unsigned ecn : {not_ect, ect1, ect0, ce}) {
      const Octets inner = between(1, 2, {addresses.from, addresses.to, 26, ecn});
      expect_wrapped(bench.offer("host", inner)["up"].at(0), {vtep(1), vtep(2), 26, ecn}, inner);
    }
  }
  EXPECT_EQ(bench.counters("up", 3).tx_frames, 8U);
}

TEST_P(Vtep, MergesAllSixteenEcnPairsAsRfc6040Says) {
  constexpr unsigned dropped = 4;
  constexpr std::array order{not_ect, ect0, ect1, ce};
  // Figure 4 of the RFC: a row for each inner value, a column for each outer one.
  constexpr std::array<std::array<unsigned, 4>, 4> figure{
      {{not_ect, not_ect, not_ect, dropped}, {ect0, ect0, ect1, ce}, {ect1, ect1, ect1, ce}, {ce, ce, ce, ce}}};
  for (const Ip& addresses : {inside, Ip{"2001:db8:10::1", "2001:db8:10::2"}}) {
    Bench bench = make();
    const auto inner = [&](unsigned ecn) { return between(2, 1, {addresses.from, addresses.to, 26, ecn}); };
    for (std::size_t row = 0; row < 4; ++row) {
      for (std::size_t column = 0; column < 4; ++column) {
        const unsigned result = figure[row][column];
        EXPECT_EQ(bench.offer("up", arriving({vtep(2), vtep(1), 8, order[column]}, inner(order[row])))["host"],
                  result == dropped ? std::vector<Octets>{} : std::vector<Octets>{inner(result)})
            << "row " << row << ", column " << column;
      }
    }
    EXPECT_EQ(bench.drops(), (Drops{{"ce_on_not_ect", 1}}));
    EXPECT_EQ(bench.report().ecn_unexpected, 5U);
  }
}

TEST_P(Vtep, ACongestedUplinkMarksTheOuterHeader) {
  Bench bench = make({"ports.up.speed=1G", "qos.priorities.3.ecn={min: 0, max: 0}"});
  const Octets inner = between(1, 2, {inside.from, inside.to, 26, ect0});
  bench.stream("host", inner, 3);
  bench.run_until_idle();
  expect_wrapped(bench.departures("up").at(1).frame, {vtep(1), vtep(2), 26, ce}, inner);
}

TEST_P(Vtep, PausesReachAcrossTheTunnelEndInBothDirections) {
  const Ip roce{inside.from, inside.to, 26, ect0};
  Bench outward = make({"ports.host.speed=10G", "ports.up.speed=1G", "qos.priorities.3.xoff=20KB"});
  outward.stream("host", between(1, 2, roce, 115), 500);
  outward.run_until_idle();
  EXPECT_GT(outward.counters("host", 3).pauses_sent, 0U);
  EXPECT_EQ(outward.counters("up", 3).tx_frames, 500U);

  Bench inward = make({"ports.host.speed=1G", "ports.up.speed=10G", "qos.priorities.3.xoff=20KB"});
  inward.stream("up", arriving({vtep(2), vtep(1), 26, ect0}, between(2, 1, roce)), 500);
  inward.run_until_idle();
  EXPECT_GT(inward.counters("up", 3).pauses_sent, 0U);
  EXPECT_EQ(inward.counters("host", 3).tx_frames, 500U);
}

TEST_P(Vtep, HoldsFloodedFramesUntilTheUnderlayResolves) {
  Bench bench = make({"neighbors=null"});
  const Ip underlay = ipv6() ? Ip{"2001:db8::1", "2001:db8::2"} : Ip{"10.0.0.1", "10.0.0.0"};
  const Octets inner = between(1, 9, inside, 1000);
  EXPECT_THAT(bench.offer("host", inner)["up"], ElementsAre(who_has(station(0xf1), underlay)));

  const std::vector<Octets> sent = bench.offer("up", is_at(to_spine.reversed(), underlay.reversed()))["up"];
  ASSERT_THAT(sent, SizeIs(2));
  expect_wrapped(sent[0], {vtep(1), vtep(2)}, inner);
  expect_wrapped(sent[1], {vtep(1), vtep(3)}, inner);
}

TEST_P(Vtep, TellsAHostWhatFitsTheTunnel) {
  Bench bench = make({"ports.up.mtu=1500"});
  const auto fits = static_cast<unsigned>(1500 - overhead());
  EXPECT_THAT(bench.offer("host", between(1, 2, inside, fits))["up"], ElementsAre(SizeIs(1514)));

  const Octets packet = datagram(inside, fits + 1);
  const Link link{station(1), station(2)};
  EXPECT_EQ(
      bench.offer("host", link.carrying(packet)),
      (Output{{"host", {link.reversed().carrying(icmp(inside.reversed(), {3, 4, fits}, packet.slice(0, 548)))}}}));
  EXPECT_EQ(bench.drops(), (Drops{{"mtu_exceeded", 1}}));
}

TEST_P(Vtep, AGatewayServesHostsBehindATunnel) {
  Bench bench = make({"vlans.10={gateway: 192.168.0.254/24, gateway_mac: '02:00:00:00:00:fe'}"});
  const Ip ip{"192.168.0.2", "192.168.0.254"};
  const Link link{station(2), station(0xfe)};
  expect_wrapped(bench.offer("up", from_vtep(2, link.carrying(echo_request(ip))))["up"].at(0), {vtep(1), vtep(2)},
                 link.reversed().carrying(echo_reply(ip.reversed())));
}

TEST_P(Vtep, NamesEachTunnelFrameThatItRefuses) {
  const Ip outer{vtep(2), vtep(1)};
  const Octets inner = between(2, 1);
  Octets damaged = from_vtep(2, inner);
  damaged.back() ^= 1;
  const std::vector<std::pair<std::string, Octets>> cases{
      {"vxlan_unknown_vni", from_vtep(2, inner, 99)},
      {"vxlan_unknown_vni", from_vtep(2, inner, 0)},
      {"vxlan_bad_checksum", damaged},
      {"vxlan_malformed", from_vtep(2, inner.slice(0, 13))},
      {"vxlan_malformed", to_spine.reversed().carrying(udp(outer, 1, 4789, be32(0) + be32(10010 << 8) + inner))},
      {"vxlan_inner_vlan", from_vtep(2, tagged(inner, 20))},
      {"unsupported_mac_control", from_vtep(2, pause_frame(station(2), 8, 100))},
      {"ce_on_not_ect", arriving({vtep(2), vtep(1), 0, ce}, arp_request(station(2), inside))},
  };
  Bench bench = make();
  Drops expected;
  for (const auto& [reason, frame] : cases) {
    EXPECT_THAT(bench.offer("up", frame), IsEmpty()) << reason;
    ++expected[reason];
    ASSERT_EQ(bench.drops(), expected);
  }

  bench.set_link("up", false);
  EXPECT_THAT(bench.offer("host", between(1, 2)), IsEmpty());
  EXPECT_EQ(bench.drops()["vxlan_no_route"], 1U);
}

/// Takes the place of end B in the captures, or of end A.
std::string linux_end(unsigned own, bool ipv6) {
  const std::string subnet = ipv6 ? "2001:db8::" : "10.0.0.";
  const std::string local = subnet + std::to_string(own);
  const std::string remote = subnet + std::to_string(3 - own);
  return "loopback: '" + local + "'\nports:\n  host: {vlan: 10}\n  up: {address: '" + local + (ipv6 ? "/64" : "/24") +
         "', mac: '" + station(0xf100 + own) + "'}\nvlans: {10: {vni: 100, flood: ['" + remote + "']}}\nneighbors: {'" +
         remote + "': '" + station(0xf103 - own) + "'}\n";
}

/// Clears what each sender chooses for itself, and the outer traffic class, which Linux sets as it is configured.
Octets without_free_fields(Octets frame, bool ipv6) {
  if (ipv6) {
    for (const std::size_t offset : {14, 16, 54, 60}) frame.set_word(offset, offset == 14 ? 0x6000 : 0);
  } else {
    for (const std::size_t offset : {14, 18, 20, 24, 34, 40}) frame.set_word(offset, offset == 14 ? 0x4500 : 0);
  }
  return frame;
}

TEST(LinuxCaptures, WeftCanStandInForEitherEnd) {
  for (const auto& [name, count] :
       {std::pair{"ipv4-underlay", 21}, {"ipv6-underlay", 21}, {"ipv4-dscp-ecn", 16}, {"ipv6-dscp-ecn", 16}}) {
    const bool ipv6 = name[3] == '6';
    const std::vector<Octets> frames = frames_in(fixture("vxlan/" + std::string{name} + ".pcap"));
    ASSERT_THAT(frames, SizeIs(count));
    Bench a{linux_end(1, ipv6)};
    Bench b{linux_end(2, ipv6)};

    for (std::size_t i = 0; i < frames.size(); ++i) {
      SCOPED_TRACE(std::string{name} + ", frame " + std::to_string(i + 1));
      const bool from_a = frames[i][11] == 1;
      const Octets inner = frames[i].slice(ipv6 ? 70 : 50);
      EXPECT_EQ((from_a ? b : a).offer("up", frames[i]), (Output{{"host", {padded(inner)}}}));

      const std::vector<Octets> wrapped = (from_a ? a : b).offer("host", inner)["up"];
      ASSERT_THAT(wrapped, SizeIs(1));
      EXPECT_EQ(without_free_fields(wrapped[0], ipv6), without_free_fields(frames[i], ipv6));
    }
  }
}

TEST(LinuxCaptures, EveryEcnPairComesOutAsItDidFromLinux) {
  Bench bench{linux_end(2, false)};
  for (const Octets& frame : frames_in(fixture("vxlan/ecn-decap-in.pcap"))) bench.stream("up", frame, 1);
  bench.run_until_idle();

  std::vector<Octets> expected = frames_in(fixture("vxlan/ecn-decap-out.pcap"));
  ASSERT_THAT(expected, SizeIs(15));
  for (Octets& frame : expected) frame = padded(frame);
  EXPECT_EQ(bench.take(), (Output{{"host", expected}}));
  EXPECT_EQ(bench.drops(), (Drops{{"ce_on_not_ect", 1}}));
}

}  // namespace
}  // namespace weft::test
