// The switch's pool runs dry, wholly or now and then, and fills again.

#include <random>

#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

constexpr const char* flooding_leaf = R"(
loopback: 10.255.0.1
ports:
  a: {vlan: 1}
  b: {vlan: 1}
  c: {trunk: [1]}
  up: {address: 10.0.0.1/31}
vlans:
  1: {vni: 1, flood: [10.255.0.2, 10.255.0.3], gateway: 10.1.0.1/16, gateway_mac: "02:00:00:00:00:f1"}
routes: {10.255.0.0/24: 10.0.0.0}
neighbors: {10.0.0.0: "02:00:00:00:00:f0"}
)";
constexpr PortId leaf_ports = 4;

class EmptyPool : public testing::Test, private PacketPool {
 protected:
  /// Returns how many frames left. What a port receives comes from its own ring, and so never fails.
  std::size_t offer(const Octets& frame) {
    node_.receive(0, heap_.copy_of(frame), now_);
    std::size_t sent = 0;
    for (const Time end = now_ + 50us; now_ < end; now_ += 5us) {
      node_.run_timers(now_);
      node_.advance(now_);
      for (PortId port = 0; port < leaf_ports; ++port) {
        Burst leaving;
        if (node_.next_deadline(port) <= now_) node_.transmit(port, now_, leaving);
        leaving.drain([&](Packet /*packet*/) { ++sent; });
      }
    }
    return sent;
  }

  SwitchReport settle() {
    for (int second = 0; second < 5; ++second) {
      now_ += 1s;
      offer(unicast);
    }
    return node_.report(now_);
  }

  void TearDown() override {
    const SwitchTotals totals = settle().totals;
    EXPECT_EQ(totals.received + totals.generated + totals.copied, totals.sent + totals.consumed + totals.dropped);
    EXPECT_EQ(heap_.outstanding(), 0);
  }

  const Octets unicast = Link{station(1), station(1)}.carrying(datagram({"10.1.0.2", "10.1.0.3"}));
  const Octets flooded = Link{station(1), station(9)}.carrying(datagram({"10.1.0.2", "10.1.0.9"}, 1000));
  const Octets ping = Link{station(1), station(0xf1)}.carrying(echo_request({"10.1.0.2", "10.1.0.1"}));
  unsigned percent_refused = 0;

 private:
  Packet allocate(std::size_t size) override {
    return chance_() % 100 < percent_refused ? Packet{} : heap_.allocate(size);
  }
  void compact(Packet& /*packet*/) override {}

  std::mt19937 chance_{1};
  HeapPool heap_;
  VirtualSwitch node_{plan_of(flooding_leaf), *this};
  Time now_{};
};

TEST_F(EmptyPool, CopiesAreNamedDropsUntilItFillsAgain) {
  percent_refused = 100;
  EXPECT_EQ(offer(flooded), 1) << "the last exit takes the frame itself";
  EXPECT_EQ(offer(ping), 0);
  EXPECT_EQ(settle().drops[Drop::no_packet_memory], 4) << "three copies, and the answer to the ping";

  percent_refused = 0;
  EXPECT_EQ(offer(flooded), 4);
  EXPECT_EQ(offer(ping), 1);
}

TEST_F(EmptyPool, NoFrameGoesUncountedWhicheverAllocationFails) {
  percent_refused = 30;
  for (unsigned host = 0; host < 200; ++host) {
    const Ip to_stranger{"10.1.0.2", "10.1.1." + std::to_string(host)};
    offer(flooded);
    offer(ping);
    offer(arp_request(station(1), {"10.1.0.2", "10.1.0.1"}));
    offer(Link{station(1), station(0xf1)}.carrying(datagram(to_stranger)));
    offer(Link{station(1), station(0xf1)}.carrying(datagram({"10.1.0.2", "192.0.2.1"})));
  }
  EXPECT_GT(settle().drops[Drop::no_packet_memory], 200);
}

}  // namespace
}  // namespace weft::test
