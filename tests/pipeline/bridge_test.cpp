#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

constexpr const char* two_vlans = R"(
ports:
  a: {vlan: 10, mtu: 1500}
  b: {vlan: 10}
  c: {vlan: 20}
  trunk: {trunk: [10, 20]}
  hybrid: {vlan: 20, trunk: [30]}
)";

constexpr const char* three_ports = "ports: {a: {vlan: 10}, b: {vlan: 10}, c: {vlan: 10}}\nageing: 80s\n";

Octets between(const std::string& from, const std::string& to, std::size_t size = 100) {
  return Link{from, to}.carrying(0x88b5, filler(size - 14));
}

Octets between(unsigned from, unsigned to, std::size_t size = 100) { return between(station(from), station(to), size); }

using Bridging = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Bridging, one_and_two());

TEST_P(Bridging, FloodsWithinTheVlanUntilItHasLearned) {
  Bench bench = bench_of(two_vlans);
  const Octets call = between(1, 2, 1000);
  const Octets answer = between(2, 1);

  EXPECT_EQ(bench.offer("a", call), (Output{{"b", {call}}, {"trunk", {tagged(call, 10)}}}));
  EXPECT_EQ(bench.offer("trunk", tagged(answer, 10)), (Output{{"a", {answer}}}));
  EXPECT_EQ(bench.offer("a", call), (Output{{"trunk", {tagged(call, 10)}}}));
  // Each VLAN learns for itself.
  EXPECT_EQ(bench.offer("c", call), (Output{{"trunk", {tagged(call, 20)}}, {"hybrid", {call}}}));
  EXPECT_THAT(bench.drops(), IsEmpty());
}

TEST_P(Bridging, TakesTheNativeVlanUntaggedPriorityTaggedOrTagged) {
  Bench bench = bench_of(two_vlans);
  const Octets frame = between(station(1), everyone);

  EXPECT_EQ(bench.offer("hybrid", frame), (Output{{"c", {frame}}, {"trunk", {tagged(frame, 20)}}}));
  for (const unsigned vlan : {0, 20}) {
    EXPECT_EQ(bench.offer("hybrid", tagged(frame, vlan, 5)),
              (Output{{"c", {frame}}, {"trunk", {tagged(frame, 20, 5)}}}));
  }
}

TEST_P(Bridging, RefusesVlansThatAPortDoesNotCarry) {
  Bench bench = bench_of(two_vlans);
  const Octets frame = between(1, 2);

  EXPECT_THAT(bench.offer("a", tagged(frame, 20)), IsEmpty());
  EXPECT_THAT(bench.offer("trunk", frame), IsEmpty());
  EXPECT_THAT(bench.offer("trunk", tagged(frame, 30)), IsEmpty());
  EXPECT_THAT(bench.offer("trunk", tagged(frame, 4095)), IsEmpty());
  EXPECT_THAT(bench.offer("c", tagged(tagged(frame, 30), 20)), IsEmpty());
  EXPECT_EQ(bench.drops(), (Drops{{"vlan_not_allowed", 5}}));
}

TEST_P(Bridging, ATagThatItAddsCarriesThePriority) {
  Bench bench = bench_of(two_vlans);
  const Octets frame = Link{station(1), station(2)}.carrying(datagram({"10.0.0.1", "10.0.0.2", 26}));
  EXPECT_THAT(bench.offer("a", frame)["trunk"], ElementsAre(tagged(frame, 10, 3)));
}

TEST_P(Bridging, PadsShortFrames) {
  Bench bench = bench_of(two_vlans);
  const Octets frame = between(1, 2, 14);
  EXPECT_EQ(bench.offer("a", frame), (Output{{"b", {padded(frame)}}, {"trunk", {padded(tagged(frame, 10))}}}));
}

TEST_P(Bridging, NamesEachFrameThatItCannotForward) {
  const Octets link_pause = padded(Link{station(1), "01:80:c2:00:00:01"}.carrying(0x8808, be16(1) + be16(0xffff)));
  const std::vector<std::pair<std::string, Octets>> cases{
      {"truncated", {}},
      {"truncated", between(1, 2).slice(0, 13)},
      {"truncated", tagged(between(1, 2), 10).slice(0, 17)},
      {"truncated", pause_frame(station(1), 8, 1).slice(0, 33)},
      {"oversize", between(1, 2, 1515)},
      {"bad_source_mac", between(everyone, station(2))},
      {"bad_source_mac", between("00:00:00:00:00:00", station(2))},
      {"link_local_protocol", between(station(1), "01:80:c2:00:00:0e")},
      {"unsupported_mac_control", link_pause},
      {"unsupported_mac_control", tagged(pause_frame(station(1), 8, 1), 10)},
      {"same_port", between(1, 1)},
  };
  for (const auto& [reason, frame] : cases) {
    Bench bench = bench_of(two_vlans);
    EXPECT_THAT(bench.offer("a", frame), IsEmpty()) << reason;
    EXPECT_EQ(bench.drops(), (Drops{{reason, 1}}));
  }
}

TEST_P(Bridging, HoldsEachPortToItsOwnMtu) {
  Bench bench = bench_of(two_vlans);
  EXPECT_THAT(bench.offer("trunk", tagged(between(1, 2, 1514), 10)), ElementsAre(Key("a"), Key("b")));
  EXPECT_THAT(bench.offer("trunk", tagged(between(1, 2, 1515), 10)), ElementsAre(Key("b")));
  EXPECT_EQ(bench.drops(), (Drops{{"mtu_exceeded", 1}}));
}

TEST_P(Bridging, FollowsAnAddressThatMoves) {
  Bench bench = bench_of(three_ports);
  for (const char* port : {"a", "b", "a"}) {
    bench.offer(port, between(1, 3));
    EXPECT_THAT(bench.offer("c", between(3, 1)), ElementsAre(Key(port)));
  }
  EXPECT_EQ(bench.node().controller().fdb().moves(), 2U);
}

TEST_P(Bridging, ForgetsASilentAddressAndKeepsABusyOne) {
  Bench bench = bench_of(three_ports);
  bench.offer("a", between(1, 9));
  bench.stream("b", between(2, 3), 6, 1s, 70s);

  bench.run_until(79s);
  bench.take();
  EXPECT_THAT(bench.offer("c", between(3, 1)), ElementsAre(Key("a")));

  // Ageing is exact to an eighth of its time.
  bench.run_until(90s);
  EXPECT_THAT(bench.offer("c", between(3, 1)), ElementsAre(Key("a"), Key("b")));

  bench.run_until(400s);
  bench.take();
  EXPECT_THAT(bench.offer("c", between(3, 2)), ElementsAre(Key("b")));
}

TEST_P(Bridging, AStaticAddressNeitherMovesNorAges) {
  Bench bench = bench_of(three_ports, {.settings = {"vlans.10.macs={'02:00:00:00:00:01': a}"}});
  bench.offer("b", between(1, 9));
  EXPECT_THAT(bench.offer("c", between(3, 1)), ElementsAre(Key("a")));
  bench.run_for(1h);
  EXPECT_THAT(bench.offer("c", between(3, 1)), ElementsAre(Key("a")));
}

TEST_P(Bridging, ItsTableGrowsWithoutForgetting) {
  constexpr unsigned hosts = 1500;
  Bench bench = bench_of(three_ports);
  bench.offer("b", between(0xffffff, 1));
  std::vector<Departure> answers;
  for (unsigned first = 1; first <= hosts; first += 30) {
    std::vector<Octets> calls;
    for (unsigned host = first; host < first + 30; ++host) {
      calls.push_back(between(host, 0xffffff));
      answers.push_back({1s, between(0xffffff, host)});
    }
    bench.burst("a", calls);
    bench.run_for(1us);
  }
  bench.take();
  bench.play("b", answers);
  bench.run_until_idle();

  Output output = bench.take();
  EXPECT_EQ(output["a"].size(), hosts);
  EXPECT_EQ(output["c"].size(), 0U);
}

TEST_P(Bridging, StormControlLimitsFloodsAndNothingElse) {
  Bench bench = bench_of(three_ports, {.settings = {"ports.a.storm_control=10M"}});
  bench.offer("c", between(3, 1));
  bench.take();
  // 100 ms at ten times the limit, in frames that cost 1 ms of it each. The bucket starts with 10 ms.
  bench.stream("a", between(station(1), everyone, 1226), 1000, 1s, 100us);
  bench.stream("a", between(1, 3, 1226), 1000, 1s, 100us);
  bench.run_until_idle();

  Output output = bench.take();
  EXPECT_EQ(output["b"].size(), 109U);
  EXPECT_EQ(output["c"].size(), 1109U);
  EXPECT_EQ(bench.drops(), (Drops{{"storm_control", 891}}));
}

TEST_P(Bridging, ALinkThatIsDownLosesItsAddressesAndItsFloods) {
  Bench bench = bench_of(three_ports);
  bench.offer("b", between(2, 1));

  bench.set_link("b", false);
  EXPECT_THAT(bench.offer("a", between(1, 2)), ElementsAre(Key("c")));
  bench.set_link("c", false);
  EXPECT_THAT(bench.offer("a", between(1, 2)), IsEmpty());
  EXPECT_EQ(bench.drops(), (Drops{{"nowhere_to_flood", 1}}));

  bench.set_link("b", true);
  EXPECT_THAT(bench.offer("a", between(1, 2))["b"], SizeIs(1));
}

TEST(Bpdus, PassWhereverTheyCouldShowALoop) {
  Bench bench{
      "ports: {a: {vlan: 10}, b: {vlan: 10}, c: {vlan: 20}, d: {trunk: [30]}, e: {trunk: [30, 40]}, "
      "f: {vlan: 50, trunk: [40]}, g: {address: 10.0.0.1/24}}"};
  const Link to_bridges{station(1), "01:80:c2:00:00:00"};
  const Octets bpdu = to_bridges.carrying(38, Octets{0x42, 0x42, 3} + Octets(43));
  EXPECT_EQ(bench.offer("a", bpdu), (Output{{"b", {bpdu}}}));
  EXPECT_EQ(bench.offer("d", bpdu), (Output{{"e", {bpdu}}}));
  EXPECT_EQ(bench.offer("e", bpdu), (Output{{"d", {bpdu}}, {"f", {bpdu}}}));
  EXPECT_EQ(bench.offer("f", bpdu), (Output{{"e", {bpdu}}}));
  EXPECT_EQ(bench.offer("g", bpdu), Output{});
  EXPECT_EQ(bench.offer("a", to_bridges.carrying(0x88cc, Octets(46))), Output{});
  EXPECT_EQ(bench.drops(), (Drops{{"link_local_protocol", 2}}));
}

}  // namespace
}  // namespace weft::test
