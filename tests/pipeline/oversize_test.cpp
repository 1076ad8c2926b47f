// Packets that are too long for the way that they really take.

#include <random>

#include "mgmt/trace/trace.hpp"
#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

/// Host n of VLAN 20 has 10.2.0.n and station(n). Host 4 is behind the VTEP.
constexpr const char* uneven_leaf = R"(
loopback: 10.255.0.1
ports:
  in: {vlan: 10, mtu: 9000}
  wide: {vlan: 20, mtu: 9000}
  narrow: {vlan: 20, mtu: 1500}
  up: {address: 10.0.0.1/31, mac: "02:00:00:00:00:f1", mtu: 4000}
  other: {address: 10.3.0.1/24, mac: "02:00:00:00:00:f3", mtu: 1000}
vlans:
  10: {gateway: 10.1.0.1/24, gateway_mac: "02:00:00:00:00:fa"}
  20:
    gateway: 10.2.0.1/24
    gateway_mac: "02:00:00:00:00:fb"
    vni: 20
    macs: {"02:00:00:00:00:02": wide, "02:00:00:00:00:03": narrow, "02:00:00:00:00:04": 10.255.0.2}
routes: {10.255.0.0/24: 10.0.0.0}
neighbors:
  10.0.0.0: "02:00:00:00:00:f0"
  10.2.0.2: "02:00:00:00:00:02"
  10.2.0.3: "02:00:00:00:00:03"
  10.2.0.4: "02:00:00:00:00:04"
  10.3.0.2: "02:00:00:00:00:05"
)";
const Link to_gateway{station(1), station(0xfa)};
constexpr std::size_t tunnel_headers = 50;

struct Way {
  std::string destination;
  std::string port;
  std::size_t mtu;
};
const std::vector<Way> narrow_ways{{"10.2.0.3", "narrow", 1500}, {"10.2.0.4", "up", 3950}, {"10.3.0.2", "other", 1000}};

Output too_big(std::size_t mtu, const Octets& packet) {
  const Octets error = icmp({"10.1.0.1", "10.1.0.2"}, {3, 4, static_cast<unsigned>(mtu)}, packet.slice(0, 548));
  return {{"in", {to_gateway.reversed().carrying(error)}}};
}

/// The data of the fragments that left by a way, each of which must follow the one before.
Octets reassembled(const std::vector<Octets>& frames, const Way& way, unsigned last_flags = 0, std::size_t start = 0) {
  Octets data;
  for (const Octets& frame : frames) {
    const Octets packet = frame.slice(14 + (way.port == "up" ? tunnel_headers : 0));
    const std::size_t header = std::size_t{4} * (packet[0] & 0xf);
    EXPECT_LE(packet.word_at(2), way.mtu);
    EXPECT_EQ(internet_checksum(packet.slice(0, header)), 0);
    EXPECT_EQ(packet.word_at(6), (&frame == &frames.back() ? last_flags : 0x2000) | (start + data.size() / 8));
    data = data + packet.slice(header, packet.word_at(2) - header);
  }
  return data;
}

using Oversize = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Oversize, one_and_two());

TEST_P(Oversize, TheRoutedMtuIsThatOfTheWayThatIsTaken) {
  Bench bench = bench_of(uneven_leaf);
  EXPECT_THAT(bench.offer("in", to_gateway.carrying(datagram({"10.1.0.2", "10.2.0.2"}, 9000))),
              ElementsAre(Key("wide")));
  for (const auto& [destination, port, mtu] : narrow_ways) {
    const Ip ip{"10.1.0.2", destination};
    EXPECT_THAT(bench.offer("in", to_gateway.carrying(datagram(ip, mtu))), ElementsAre(Key(port)));
    const Octets frame = to_gateway.carrying(datagram(ip, mtu + 1));
    EXPECT_EQ(bench.offer("in", frame), too_big(mtu, datagram(port == "other" ? ip : ip.one_hop_on(), mtu + 1)));
    EXPECT_THAT(
        trace_frame(bench.node().controller(), bench.report(), 0, frame).decisions,
        Contains(Field(&Trace::Decision::text,
                       testing::AllOf(HasSubstr(" " + port), testing::EndsWith(" is " + std::to_string(mtu))))));
  }
  EXPECT_EQ(bench.drops(), (Drops{{"mtu_exceeded", 3}}));
}

TEST_P(Oversize, APacketWithoutDfGoesOnInFragments) {
  Bench bench = bench_of(uneven_leaf);
  std::mt19937 random{GetParam()};
  for (int round = 0; round < 60; ++round) {
    const Way& way = narrow_ways[random() % narrow_ways.size()];
    const unsigned flags = random() % 2 == 0 ? 0x2000 : 0;
    const unsigned start = random() % 2 == 0 ? 0 : 1 + random() % 1000;
    const Octets data = filler(way.mtu + random() % (8980 - way.mtu));
    const Octets frame = to_gateway.carrying(
        ip_packet({.from = "10.1.0.2", .to = way.destination, .id = 7, .fragment = flags | start}, 253, data));
    const Trace trace = trace_frame(bench.node().controller(), bench.report(), 0, frame);
    Output output = bench.offer("in", frame);
    ASSERT_THAT(output, ElementsAre(Key(way.port)));
    EXPECT_EQ(reassembled(output[way.port], way, flags, start), data);
    EXPECT_EQ(Octets(trace.frame.begin(), trace.frame.end()), output[way.port].front());
  }
  EXPECT_THAT(bench.drops(), IsEmpty());
}

TEST_P(Oversize, OnlyOptionsThatAskToBeCopiedAreInLaterFragments) {
  Bench bench = bench_of(uneven_leaf);
  const Octets record_route{7, 7, 4, 0, 0, 0, 0, 1};
  const Octets router_alert{0x94, 4, 0, 0};
  Octets packet =
      ip_packet({.from = "10.1.0.2", .to = "10.3.0.2", .fragment = 0}, 253, record_route + router_alert + filler(1500));
  packet[0] = 0x48;
  packet.set_word(10, 0);
  packet.set_word(10, internet_checksum(packet.slice(0, 32)));
  const std::vector<Octets> sent = bench.offer("in", to_gateway.carrying(packet))["other"];
  ASSERT_THAT(sent, SizeIs(2));
  EXPECT_EQ(sent[0].slice(34, 12), record_route + router_alert);
  EXPECT_EQ(sent[1].slice(34, 12), Octets(8, 1) + router_alert);
  EXPECT_EQ(reassembled(sent, narrow_ways[2]), filler(1500));
}

TEST_P(Oversize, FragmentsDoNotGetPastAPartitionKey) {
  Bench bench = bench_of(uneven_leaf, {.settings = {"ports.other.pkeys=0x8002"}});
  const auto roce = [](unsigned key, unsigned fragment, std::size_t size) {
    const Octets message = Octets{4, 0} + be16(key) + filler(size);
    return to_gateway.carrying(udp({.from = "10.1.0.2", .to = "10.3.0.2", .fragment = fragment}, 7, 4791, message));
  };
  EXPECT_THAT(bench.offer("in", roce(0x8002, 0, 2500))["other"], SizeIs(3));
  EXPECT_THAT(bench.offer("in", roce(0x8001, 0, 2500)), IsEmpty());
  EXPECT_THAT(bench.offer("in", roce(0x8001, 0x2000, 100)), IsEmpty()) << "a host's own first fragment";
  EXPECT_EQ(bench.drops(), (Drops{{"partition_violation", 2}}));
}

TEST_P(Oversize, ATunnelFragmentsABridgedPacketAndAPortDoesNot) {
  Bench bench = bench_of(uneven_leaf, {.settings = {"vlans.20.flood=10.255.0.2"}});
  const Octets packet = ip_packet({.from = "10.2.0.2", .to = "10.2.0.4", .fragment = 0}, 253, filler(8000));
  for (const std::string& to : {station(4), std::string{everyone}}) {
    Output output = bench.offer("wide", Link{station(2), to}.carrying(packet));
    ASSERT_THAT(output, ElementsAre(Key("up")));
    EXPECT_EQ(reassembled(output["up"], narrow_ways[1]), filler(8000));
  }
  EXPECT_EQ(bench.drops(), (Drops{{"mtu_exceeded", 1}})) << "the flood's copy for the narrow port";
}

TEST_P(Oversize, TheUnderlaysWordOfATunnelReachesItsHostsForTenMinutes) {
  Bench bench = bench_of(uneven_leaf);
  const Ip ip{"10.1.0.2", "10.2.0.4"};
  const Octets frame = to_gateway.carrying(datagram(ip, 3000));
  const Octets wrapped = bench.offer("in", frame)["up"].at(0);
  const Octets error = icmp({"10.0.0.0", "10.255.0.1"}, {3, 4, 1500}, wrapped.slice(14, 548));

  bench.offer("in", to_gateway.carrying(error));
  EXPECT_THAT(bench.offer("in", frame), ElementsAre(Key("up"))) << "a tenant cannot speak for the underlay";
  bench.offer("up", Link{station(0xf0), station(0xf1)}.carrying(error));
  EXPECT_EQ(bench.offer("in", frame), too_big(1450, datagram(ip.one_hop_on(), 3000)));
  const Octets bridged = datagram({"10.2.0.2", "10.2.0.4"}, 1451);
  EXPECT_THAT(bench.offer("wide", Link{station(2), station(4)}.carrying(bridged))["wide"],
              ElementsAre(Link{station(4), station(2)}.carrying(
                  icmp({"10.2.0.4", "10.2.0.2"}, {3, 4, 1450}, bridged.slice(0, 548)))));
  bench.run_for(10min);
  EXPECT_THAT(bench.offer("in", frame), ElementsAre(Key("up")));
}

}  // namespace
}  // namespace weft::test
