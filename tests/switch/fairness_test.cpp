// One tenant floods a table or the control side, and another goes on.

#include "control/evpn/mac_ip_table.hpp"
#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::SizeIs;

constexpr const char* two_tenants = R"(
ports:
  noisy: {vlan: 1, speed: 10G}
  quiet: {vlan: 2, speed: 10G}
vlans:
  1: {gateway: 10.1.0.1/16, gateway_mac: "02:00:00:00:00:f1"}
  2: {gateway: 10.2.0.1/16, gateway_mac: "02:00:00:00:00:f2"}
)";
constexpr VlanId noisy = 1;
constexpr VlanId quiet = 2;

MacAddress mac_numbered(std::uint32_t number) {
  MacAddress mac = MacAddress::parse("06:00:00:00:00:00");
  store(&mac.octets[2], number);
  return mac;
}

TEST(Tenants, AFullMacTableKeepsAShareForEachAndEmptiesAgain) {
  struct NoShards final : UpdateSink {
    void send(ShardId /*shard*/, Update /*update*/) override {}
  } shards;
  SwitchPlan plan = plan_of(two_tenants);
  HeapPool pool;
  Controller controller{plan, pool, shards};
  const auto refusals_after = [&](VlanId vlan, std::uint32_t count, Time now) {
    for (std::uint32_t number = 0; number < count; ++number)
      controller.on_event(MacSeen{{vlan, mac_numbered(number)}, Location::port(vlan - 1), {}}, now);
    return controller.fdb().refused();
  };
  // The two gateways have an entry each.
  EXPECT_EQ(refusals_after(noisy, 1'048'576, Time{}), 2);
  EXPECT_EQ(refusals_after(quiet, 131'072, Time{}), 2 + 1);

  controller.advance(Time{1h});
  EXPECT_THAT(controller.fdb().records(), SizeIs(2));
  EXPECT_EQ(refusals_after(quiet, 140'000, Time{1h}), 2 + 1);
}

TEST(Tenants, AScanOfOneSubnetLeavesAnotherAbleToResolveAndLoseNothing) {
  Bench bench{two_tenants};
  const auto scan = [&](unsigned count) {
    std::vector<Departure> frames;
    for (unsigned host = 0; host < count; ++host) {
      const Ip ip{"10.1.0.2", "10.1." + std::to_string(1 + host / 250) + "." + std::to_string(1 + host % 250)};
      frames.push_back({bench.now(), Link{station(1), station(0xf1)}.carrying(datagram(ip))});
    }
    bench.play("noisy", frames);
    bench.run_for(100ms);
    bench.take();
  };
  const NeighborCache& neighbors = bench.node().controller().neighbors();
  scan(17'000);
  EXPECT_EQ(neighbors.refused(), 17'000 - 16'384);
  EXPECT_EQ(bench.drops().at("neighbor_queue_full"), 17'000 - 256);

  const Ip ip{"10.2.0.2", "10.2.0.3"};
  EXPECT_THAT(bench.offer("quiet", Link{station(2), station(0xf2)}.carrying(datagram(ip)))["quiet"],
              ElementsAre(arp_request(station(0xf2), {"10.2.0.1", "10.2.0.3"})));
  EXPECT_THAT(bench.offer("quiet", arp_reply({station(3), station(0xf2)}, {"10.2.0.3", "10.2.0.1"}))["quiet"],
              ElementsAre(Link{station(0xf2), station(3)}.carrying(datagram(ip.one_hop_on()))));

  bench.run_for(5s);
  EXPECT_THAT(neighbors.entries(), SizeIs(1));
  scan(10'000);
  EXPECT_EQ(neighbors.refused(), 17'000 - 16'384);
}

TEST(Tenants, AScanThatIsAskedOfManyVtepsDoesNotHoldUpAnothersLosslessFrames) {
  Bench bench{two_tenants,
              {{"loopback=10.255.0.1", "ports.up={address: 10.0.0.1/31, speed: 100M}", "vlans.1.vni=1", "vlans.2.vni=2",
                "vlans.1.flood=[10.255.0.2, 10.255.0.3, 10.255.0.4, 10.255.0.5]", "vlans.2.flood=[10.255.0.2]",
                "routes[10.255.0.0/24]=10.0.0.0", "neighbors[10.0.0.0]=02:00:00:00:00:f0"}}};
  std::vector<Departure> scan;
  for (unsigned host = 0; host < 1000; ++host) {
    const Ip ip{"10.1.0.2", "10.1." + std::to_string(1 + host / 250) + "." + std::to_string(1 + host % 250)};
    scan.push_back({{}, Link{station(1), station(0xf1)}.carrying(datagram(ip))});
  }
  bench.play("noisy", scan);
  bench.run_for(1ms);
  bench.stream("quiet", Link{station(2), station(3)}.carrying(datagram({"10.2.0.2", "10.2.0.3", 26}, 1000)), 1, 1ms);
  bench.run_for(1ms);
  EXPECT_EQ(bench.counters("up", 3).tx_frames, 1);
  EXPECT_GT(bench.state("up", 0).queue, kilobytes(100));
  EXPECT_EQ(bench.counters("up", control_priority).tx_frames, 0);
  EXPECT_THAT(bench.departures("noisy"), SizeIs(1000));
}

TEST(Tenants, AFloodOfArpOrPingsIsCutToItsRateAndAnotherIsAnsweredEachTime) {
  const auto arp = [](unsigned vlan) {
    const std::string subnet = "10." + std::to_string(vlan) + ".0.";
    return arp_request(station(vlan), {subnet + "2", subnet + "1"});
  };
  const auto ping = [](unsigned vlan) {
    const std::string subnet = "10." + std::to_string(vlan) + ".0.";
    return Link{station(vlan), station(0xf0 + vlan)}.carrying(echo_request({subnet + "2", subnet + "1"}));
  };
  for (const auto request : {+arp, +ping}) {
    Bench bench{two_tenants};
    bench.stream("noisy", request(noisy), 50'000, {}, 2us);
    bench.stream("quiet", request(quiet), 90, 10'013us, 1ms);
    bench.run_until_idle();
    EXPECT_THAT(bench.departures("quiet"), SizeIs(90));
    // A burst of 1,000, and then 20,000 a second for a tenth of one.
    EXPECT_NEAR(static_cast<double>(bench.departures("noisy").size()), 3000 - 90, 2);
  }
}

TEST(Tenants, AControlSideThatIsBehindStillHearsOfEachOnesAddresses) {
  struct Crowded final : EventSink {
    bool post(Event event) override {
      ++heard[std::get<MacSeen>(event).key.vlan()];
      return true;
    }
    bool is_crowded() const override { return true; }
    std::map<VlanId, unsigned> heard;
  } events;
  const SwitchPlan plan = plan_of(two_tenants);
  HeapPool pool;
  Copp copp{plan.layout};
  Bridge bridge{plan.layout, events, copp};
  FdbTable table{4096};
  bridge.swap_table(table);
  Frame frame;
  frame.packet = pool.copy_of(arp_request(station(1), {"10.1.0.2", "10.1.0.1"}));
  for (std::uint32_t number = 1; number <= 100'000; ++number) {
    frame.vlan = number % 1000 == 13 ? quiet : noisy;
    frame.ethernet().source = mac_numbered(number);
    bridge.start_burst(Time{number * 1us});
    bridge.learn(frame);
  }
  EXPECT_EQ(events.heard[quiet], 100);
  EXPECT_NEAR(events.heard[noisy], 3000 - 100, 2);
}

TEST(Tenants, AFullTableOfBindingsKeepsAShareForEach) {
  struct Counter final : evpn::MacIpTable::Listener {
    void on_bound(const evpn::Host& /*host*/, const evpn::Binding& /*binding*/, bool /*bound*/) override {}
    void on_refused() override { ++refused; }
    void probe(const evpn::Host& /*host*/, MacAddress /*mac*/) override {}
    unsigned refused = 0;
  } counter;
  const SwitchPlan plan = plan_of(two_tenants);
  evpn::MacIpTable bindings{plan.layout, counter};
  const auto host = [](VlanId vlan, std::uint32_t number) {
    return evpn::Host{IpAddress{std::bit_cast<Ipv4Octets>(number)}, vlan};
  };
  for (std::uint32_t number = 0; number < 262'144 + 5; ++number)
    bindings.learn(host(noisy, number), {mac_numbered(number / 1000)}, {});
  EXPECT_EQ(counter.refused, 5);
  EXPECT_TRUE(bindings.learn(host(quiet, 0), {mac_numbered(0)}, {}));

  bindings.forget(host(noisy, 0));
  bindings.forget(host(noisy, 1));
  EXPECT_TRUE(bindings.learn(host(noisy, 300'000), {mac_numbered(0)}, {}));
}

}  // namespace
}  // namespace weft::test
