// Changes of configuration on a switch that is busy.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "config/numbering.hpp"
#include "config/switch_file.hpp"
#include "mgmt/show/topics.hpp"
#include "tests/pipeline/edge_pair.hpp"
#include "tests/support/star.hpp"
#include "transport/roce/headers.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

class Change : public OnShards {
 protected:
  static void change(Bench& bench, const std::string& yaml, const std::vector<std::string>& settings) {
    reconfigure(bench.node(), yaml, settings, Time{bench.now()});
  }
};
INSTANTIATE_TEST_SUITE_P(Shards, Change, one_and_two());

TEST_P(Change, ACongestedLosslessQueueLosesNothingAsItsSettingsChange) {
  const std::string yaml = star(3, "speed: 10G, mtu: 1500");
  Bench bench = bench_of(yaml);
  for (const unsigned from : {1, 2}) bench.stream(port_of(from), frame_of({from, 3}), 5000);
  for (const char* setting : {"qos.priorities.3.xoff=20KB", "qos.buffer=30MB", "qos.priorities.3.reserved=50KB",
                              "ports.p3.speed=1G", "qos.priorities.3.alpha=0.01", "ports.p3.delay=50us", "ageing=1s"}) {
    bench.run_for(1ms);
    ASSERT_GT(bench.state("p3", 3).queue, Bytes{}) << setting;
    change(bench, yaml, {setting});
  }
  bench.run_until_idle();
  EXPECT_THAT(bench.drops(), IsEmpty());
  EXPECT_THAT(bench.departures("p3"), SizeIs(10'000));
}

TEST_P(Change, ANewSpeedHoldsFromTheNextFrame) {
  const std::string yaml = star(2, "speed: 10G");
  Bench bench = bench_of(yaml);
  change(bench, yaml, {"ports.p2.speed=1G"});
  bench.stream("p1", frame_of({.from = 1, .to = 2, .size = 1226}), 2);
  bench.run_until_idle();
  EXPECT_EQ(bench.departures("p2").at(1).time - bench.departures("p2").at(0).time, 10us);
}

TEST_P(Change, APriorityThatBecomesLossyNeitherPausesNorIsPaused) {
  const std::string yaml = star(2, "speed: 10G, mtu: 1500");
  Bench bench = bench_of(yaml, {{"qos.priorities.3.xoff=20KB"}});
  bench.stream("p2", pause_frame(station(2), 1 << 3, 0xffff), 1);
  bench.stream("p1", frame_of({1, 2}), 100, 1us);
  bench.run_for(200us);
  ASSERT_TRUE(bench.state("p1", 3).pausing && bench.state("p2", 3).paused);
  change(bench, yaml, {"qos.preset=lossy"});
  EXPECT_FALSE(bench.state("p1", 3).pausing || bench.state("p2", 3).paused);
}

TEST_P(Change, OnlyTheAddressesOfAPortThatLeavesAVlanAreForgotten) {
  const std::string yaml = "ports: {a: {vlan: 10}, b: {vlan: 10}, c: {vlan: 10}, d: {vlan: 10}}";
  Bench bench = bench_of(yaml);
  bench.offer("a", frame_of({1, 2}));
  bench.offer("c", frame_of({3, 1}));
  change(bench, yaml, {"ports.c.vlan=20"});
  EXPECT_THAT(bench.offer("b", frame_of({2, 1})), ElementsAre(Key("a")));
  EXPECT_THAT(bench.offer("b", frame_of({2, 3})), ElementsAre(Key("a"), Key("d")));
}

TEST_P(Change, PacedFramesGoOnWhenTheirPortLosesItsDcqcn) {
  const std::string yaml = star(2, "speed: 10G");
  Bench bench = bench_of(yaml, {{"ports.p1.dcqcn={max_rate: 100M}"}});
  const Octets write = Link{station(1), station(2)}.carrying(udp(
      {"10.0.0.1", "10.0.0.2", roce_dscp}, 0xc000, roce::udp_port, Octets{1, 0, 0xff, 0xff} + be32(7) + Octets(1032)));
  bench.stream("p1", write, 10);
  bench.run_for(20us);
  ASSERT_TRUE(bench.node().port(0).is_pacing());
  change(bench, yaml, {});
  bench.run_for(20us);
  EXPECT_THAT(bench.departures("p2"), SizeIs(10));
}

TEST_P(Change, AFrameThatWaitsForArpIsDroppedByNameOnlyIfItsGatewayGoes) {
  const std::string ports = "ports: {a: {vlan: 10}, b: {address: 10.1.0.1/24}}\n";
  const std::string yaml = ports + "vlans: {10: {gateway: 10.0.0.254/24, gateway_mac: '" + station(9) + "'}}";
  Bench bench = bench_of(yaml);
  bench.offer("a", Link{station(1), station(9)}.carrying(datagram({"10.0.0.1", "10.1.0.2"})));
  change(bench, yaml, {"ageing=10s"});
  EXPECT_EQ(bench.report().totals.in_flight, 1);
  change(bench, ports, {});
  EXPECT_EQ(bench.drops(), (Drops{{"reconfigured", 1}}));
}

TEST_P(Change, FramesKeepTheirOrderWhenADelayIsRemoved) {
  const std::string yaml = star(2, "speed: 10G");
  Bench bench = bench_of(yaml, {{"ports.p2.delay=100us"}});
  bench.stream("p1", frame_of({.from = 1, .to = 2, .size = 100}), 1);
  bench.stream("p1", frame_of({.from = 1, .to = 2, .size = 200}), 1, 20us);
  bench.run_for(10us);
  change(bench, yaml, {});
  bench.run_until_idle();
  EXPECT_THAT(bench.departures("p2").at(0).frame, SizeIs(100));
  EXPECT_THAT(bench.departures("p2").at(1).frame, SizeIs(200));
}

TEST_P(Change, DerivedMacAddressesStayAndNeighboursHearOfOneThatIsSet) {
  const std::string yaml = "ports: {a: {vlan: 10}, b: {address: 10.1.0.1/24}}\nvlans: {10: {gateway: 10.0.0.254/24}}";
  Bench bench = bench_of(yaml);
  const auto macs = [&] {
    const std::vector<Interface>& interfaces = bench.node().plan().layout.interfaces;
    return std::pair{interfaces.at(0).mac, interfaces.at(1).mac};
  };
  const auto before = macs();
  bench.offer("a", who_has(station(1), {"10.0.0.1", "10.0.0.254"}));
  change(bench, yaml, {"loopback=10.255.0.1", "vlans.10.gateway=[10.9.0.254/24, 10.0.0.254/24]"});
  EXPECT_EQ(macs(), before);
  change(bench, yaml, {"vlans.10.gateway_mac=" + station(9)});
  bench.run_for(1ms);
  EXPECT_EQ(bench.take().at("a").at(0).slice(22, 10), mac_octets(station(9)) + (Octets{10, 0, 0, 254}));
}

TEST_P(Change, OneThatHasNoRoomForItsVtepsIsRefused) {
  const std::string yaml = "loopback: 10.255.0.1\nports: {a: {vlan: 10}}";
  const auto flood = [](unsigned first, unsigned count) {
    std::string list;
    for (unsigned n = first; n < first + count; ++n) list += fmt::format("10.1.{}.{}, ", n / 256, n % 256);
    return "vlans.10={vni: 10, flood: [" + list + "]}";
  };
  Bench bench = bench_of(yaml, {{flood(0, 4000)}});
  EXPECT_THROW(change(bench, yaml, {flood(4000, 97)}), InputError);
  change(bench, yaml, {flood(4000, 96)});
  EXPECT_THAT(bench.node().controller().vteps().ids(), SizeIs(96));
}

TEST_P(Change, TheEdgeTransportGoesOnThroughChangesThatAreNotItsOwn) {
  EdgePair pair{GetParam()};
  pair.send({.count = 3000});
  for (const char* setting : {"vlans.20={vni: 200}", "overlay.peers=[10.255.0.9, 10.255.0.1, 10.255.0.2]",
                              "overlay.buffer=9MB", "balance=adaptive", "ports.a.speed=5G"}) {
    pair.run_for(300us);
    for (const EdgePair::Side side : {EdgePair::left, EdgePair::right}) pair.change(side, {setting});
  }
  pair.run_for(10ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(3000));
  EXPECT_EQ(pair.report(EdgePair::left).transport.peer_restarts, 0);
}

TEST_P(Change, TheEdgeTransportCanBeTurnedOffAndOnUnderLoad) {
  EdgePair pair{GetParam()};
  pair.send({.count = 9000});
  for (const char* setting : {"overlay.transport=vxlan", "overlay.transport=uet", "overlay.paths=oblivious"}) {
    pair.run_for(1ms);
    for (const EdgePair::Side side : {EdgePair::left, EdgePair::right}) pair.change(side, {setting});
  }
  pair.run_for(50ms);
  EXPECT_GT(pair.drops(EdgePair::left)["reconfigured"], 0);
  EXPECT_EQ(pair.arrived(0, 2).back(), 8999);
  EXPECT_GT(pair.report(EdgePair::left).transport.frames_sent, 6000);
}

/// Two ports that never change, and five that come, go and change at random, with all that may hang on them.
std::string random_file(Random& random) {
  const auto one_of = [&](std::initializer_list<const char*> choices) {
    return choices.begin()[random.next() % choices.size()];
  };
  std::string ports;
  std::string routes;
  for (unsigned n = 1; n <= 5; ++n) {
    if (random.next() % 4 == 0) continue;
    const bool is_routed = random.next() % 3 == 0;
    const std::string vrf = is_routed ? one_of({"", "", ", vrf: red"}) : "";
    ports += fmt::format(
        "  p{}: {{mac: '{}', {}{}, {}}}\n", n, station(0xf0 + n),
        is_routed ? fmt::format("address: 10.{}.0.254/24", n) : one_of({"vlan: 20", "vlan: 30", "trunk: [20, 30]"}),
        vrf,
        one_of({"speed: 1G", "speed: 10G, rx_queues: 2", "speed: 1G, qos: {preset: roce}, dcqcn: {max_rate: 100M}",
                "delay: 20us", "speed: 1G, qos: {preset: lossy}", "mtu: 600"}));
    if (is_routed && vrf.empty()) routes += fmt::format("10.{0}.0.1, ", n);
  }
  return fmt::format(
      "loopback: 10.255.0.1\nbalance: {}\noverlay: {{transport: {}, peers: [10.255.0.{}]}}\nvrfs: {{{}red: {{}}}}\n"
      "ports:\n{}  in: {{vlan: 10, speed: 10G}}\n  out: {{vlan: 10, speed: 1G}}\n"
      "vlans: {{10: {{macs: {{'{}': out}}}}, 20: {{{}}}}}\nroutes: {{{}}}\n",
      one_of({"ecmp", "adaptive"}), one_of({"vxlan", "uet"}), one_of({"2", "3"}), one_of({"", "blue: {}, "}), ports,
      station(0x22),
      one_of({"", "vni: 20, flood: [10.255.0.2]", "vni: 21, flood: [10.255.0.3], gateway: 10.20.0.254/24"}),
      routes.empty() ? "" : "10.255.0.0/24: [" + routes + "]");
}

Octets random_port_frame(Random& random, unsigned port) {
  const auto host = static_cast<unsigned>(1 + random.next() % 5);
  const Ip ip{fmt::format("10.{}.0.1", port), fmt::format("10.{}.0.1", host), random.next() % 2 == 0 ? roce_dscp : 0};
  const Octets packet = udp(ip, 0xc000, roce::udp_port, Octets{1, 0, 0xff, 0xff} + be32(7) + Octets(1032));
  switch (random.next() % 5) {
    case 0: return who_has(station(port), {ip.from, fmt::format("10.{}.0.254", port)});
    case 1: return Link{station(port), station(0xf0 + port)}.carrying(packet);
    case 2: return tagged(Link{station(port), everyone}.carrying(packet), 20);
    default: return Link{station(port), station(host)}.carrying(packet);
  }
}

TEST_P(Change, ALentControllersChangeTakesEffectOnlyOnceItIsBack) {
  const std::string yaml = star(2, "speed: 10G, lldp: false");
  HeapPool pool;
  VirtualSwitch node{plan_of(yaml, {}, {.shards = GetParam(), .operated = true}), pool};
  const auto frames_through = [&](Time now) {
    node.receive(0, pool.copy_of(frame_of({.from = 9, .to = 2, .size = 1000})), now);
    Burst leaving;
    node.transmit(1, now, leaving);
    return leaving.size();
  };
  SwitchConfig config = plan_of(yaml, {"ports.p2.mtu=576"}).config;
  keep_numbers(config, node.plan().config);

  Controller& controller = node.lend_controller();
  controller.reconfigure(plan_change(std::move(config), node.plan()), Time{});
  EXPECT_EQ(frames_through(Time{1ms}), 1);
  EXPECT_THAT(controller.fdb().records(), SizeIs(2));  // the file's, and not yet the sender's

  node.take_back_controller(Time{1ms});
  node.free_old_tables();
  EXPECT_THAT(controller.fdb().records(), SizeIs(3));
  EXPECT_EQ(frames_through(Time{2ms}), 0);
}

/// The result does not depend on the order of the switch's ports.
nlohmann::json values_in_effect(const SwitchPlan& plan) { return nlohmann::json::parse(describe_config(plan).dump()); }

TEST_P(Change, RandomChangesSpareOtherPortsAndAccountForEveryFrame) {
  Random random{GetParam()};
  HeapPool pool;
  const Deployment deployment{.shards = GetParam(), .operated = true, .may_gain_ports = true};
  VirtualSwitch node{plan_of(random_file(random), {}, deployment), pool};
  const PortId in = find_port(node.plan().config, "in");
  const PortId out = find_port(node.plan().config, "out");
  std::uint32_t sent = 0;
  std::uint32_t arrived = 0;
  Time now{};
  const auto port_count = [&] { return static_cast<PortId>(node.plan().layout.ports.size()); };
  const auto step = [&](Duration span) {
    node.run_timers(now += span);
    node.advance(now);
    for (PortId port = 0; port < port_count(); ++port) {
      Burst leaving;
      node.transmit(port, now, leaving);
      leaving.drain([&](const Packet& packet) {
        if (port != out || packet.size() != 1000) return;
        EXPECT_EQ(load<Be32>(packet.data() + ethernet_size), arrived++);
      });
    }
  };
  for (int changes = 0; changes < 80; ++changes) {
    const std::string yaml = random_file(random);
    reconfigure(node, yaml, {}, now);
    ASSERT_EQ(values_in_effect(node.plan()), values_in_effect(plan_of(yaml, {}, deployment))) << yaml;
    for (int frames = 0; frames < 20; ++frames) {
      while (sent < arrived + 40)
        node.receive(in, pool.copy_of(Link{station(0x11), station(0x22)}.carrying(0x88b5, be32(sent++) + Octets(982))),
                     now);
      for (PortId port = 0; port < port_count(); ++port) {
        const std::string& name = node.plan().layout.ports[port].name;
        if (name.starts_with('p')) node.receive(port, pool.copy_of(random_port_frame(random, name[1] - '0')), now);
      }
      step(5us);
    }
    for (const std::string_view topic : topics)
      describe_topic(topic, node.controller(), node.report(now, extras_for(topic)));
  }
  for (int rest = 0; rest < 4000; ++rest) step(2ms);

  const SwitchReport last = node.report(now);
  EXPECT_EQ(arrived, sent);
  EXPECT_EQ(last.totals.received + last.totals.generated + last.totals.copied,
            last.totals.sent + last.totals.consumed + last.totals.dropped);
  EXPECT_EQ(pool.outstanding(), 0);
  EXPECT_LE(last.ports.size(), 12);
  EXPECT_LE(node.controller().vteps().ids().size(), 2);
  for (const PortReport& port : last.ports) {
    for (const PriorityState& state : port.states) EXPECT_TRUE(state.ingress == Bytes{} && !state.pausing);
  }
}

}  // namespace
}  // namespace weft::test
