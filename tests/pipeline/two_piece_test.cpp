#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

constexpr const char* tunnel_leaf = R"(
loopback: [10.255.0.1, "2001:db8:ff::1"]
ports:
  host: {vlan: 10}
  up: {address: [10.0.0.1/31, "2001:db8::1/64"], mac: "02:00:00:00:00:f1"}
  other: {trunk: [10]}
vlans:
  10: {vni: 10010, flood: [10.255.0.2, "2001:db8:ff::3"]}
routes:
  10.255.0.0/24: [10.0.0.0]
  "2001:db8:ff::/64": ["2001:db8::2"]
neighbors:
  10.0.0.0: "02:00:00:00:00:f0"
  "2001:db8::2": "02:00:00:00:00:f0"
)";

constexpr PortId host = 0;
constexpr PortId up = 1;
const Link from_spine{station(0xf0), station(0xf1)};
const Octets inner = Link{station(1), station(2)}.carrying(datagram({"2001:db8:1::1", "2001:db8:1::2"}, 1001));

/// What a new switch sends, from all of its ports, for one frame.
std::vector<Octets> answer_to(PortId port, const Octets& frame, bool two_pieces) {
  HeapPool pool;
  VirtualSwitch node{plan_of(tunnel_leaf), pool};
  Packet packet = pool.copy_of(frame);
  if (two_pieces) packet = packet.share(pool);
  EXPECT_EQ(packet.is_one_piece(), !two_pieces);
  node.receive(port, std::move(packet), Time{});
  std::vector<Octets> sent;
  for (PortId exit = 0; exit < 3; ++exit) {
    Burst burst;
    node.transmit(exit, Time{}, burst);
    burst.drain([&](Packet out) { out.copy_to(sent.emplace_back(out.size()).data()); });
  }
  EXPECT_EQ(pool.outstanding(), 0);
  return sent;
}

void expect_as_in_one_piece(PortId port, const Octets& frame, std::size_t frames_out) {
  const std::vector<Octets> sent = answer_to(port, frame, true);
  EXPECT_EQ(sent.size(), frames_out);
  EXPECT_EQ(sent, answer_to(port, frame, false));
}

TEST(TwoPieces, AreBridgedAndWrapped) { expect_as_in_one_piece(host, inner, 3); }

TEST(TwoPieces, AreRoutedAndLoseTheirTrailer) {
  const Ip ip{"10.9.0.1", "10.255.0.7"};
  expect_as_in_one_piece(up, from_spine.carrying(datagram(ip, 1000)), 1);
  expect_as_in_one_piece(up, from_spine.carrying(datagram(ip, 1000)) + filler(7), 1);
  expect_as_in_one_piece(up, from_spine.carrying(datagram(ip, 30)) + filler(400), 1);
  expect_as_in_one_piece(up, from_spine.carrying(datagram(ip, 1000)).slice(0, 900), 0);
}

TEST(TwoPieces, AreUnwrappedWithTheirChecksumChecked) {
  for (const Ip& outer : {Ip{"10.255.0.2", "10.255.0.1"}, Ip{"2001:db8:ff::3", "2001:db8:ff::1"}}) {
    Octets frame = from_spine.carrying(vxlan(outer, 10010, inner));
    expect_as_in_one_piece(up, frame + filler(3), 2);
    frame.back() ^= 1;
    expect_as_in_one_piece(up, frame, 0);
  }
}

TEST(TwoPieces, ReachTheControlSideWhole) {
  expect_as_in_one_piece(up, from_spine.carrying(echo_request({"10.0.0.0", "10.0.0.1"}, 900)), 1);
}

TEST(PortSpeed, ChangesFromTheNextFrame) {
  Bench bench{star(2, "speed: 100G")};
  const Octets frame = frame_of({.from = 1, .to = 2, .size = 1226});  // 10,000 bits on the wire
  bench.burst("p1", {frame, frame, frame});
  bench.node().set_speed(1, gbps(10));
  bench.run_until_idle();
  std::vector<Duration> times;
  for (const Departure& departure : bench.departures("p2")) times.push_back(departure.time);
  EXPECT_THAT(times, testing::ElementsAre(0ns, 100ns, 1100ns));
}

}  // namespace
}  // namespace weft::test
