#include <nlohmann/json.hpp>

#include "config/switch_file.hpp"
#include "mgmt/show/topics.hpp"
#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* leaf = R"(name: leaf1
loopback: 10.255.0.1
ports:
  swp1: {speed: 100G, vlan: 10}
  swp2: {trunk: [10, 20-22], mtu: 9000}
  swp3: {speed: 400G, address: 10.0.0.1/31}
)";

std::string refusal(const std::string& yaml, const std::vector<std::string>& settings = {}) {
  try {
    plan_of(yaml, settings);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

PortProfile profile(std::size_t port, const std::vector<std::string>& settings = {}) {
  return plan_of(leaf, settings).layout.qos.ports.at(port);
}

struct Mistake {
  const char* line_7;
  const char* cause;
  const char* fix;
};

TEST(Config, AMistakeIsReportedWithItsLineCauseAndFix) {
  const std::vector<Mistake> mistakes{
      {"  swp4: {sped: 1G}", "unknown key 'sped'", "did you mean 'speed'?"},
      {"  swp4: {vlan:10}", "unknown key 'vlan:10'", "a colon needs a space"},
      {"  SWP1: {}", "'SWP1' is repeated (first at test.yaml:4)", "remove or rename"},
      {"  swp4: {speed: 100}", "ports.swp4.speed: '100' is not a rate", "25G"},
      {"  swp4: {vlan: 4095}", "'4095' is not a whole number", "from 1 to 4094"},
      {"  swp4: {mtu: 9501}", "'9501' is not a whole number", "to 9500"},
      {"  swp4: {trunk: [20-10]}", "runs backwards", "lower number first"},
      {"  swp4: {address: 10.0.0.300/24}", "'10.0.0.300' is not an IP address", "like 10.0.0.1"},
      {"  swp4: {address: 10.0.5.1}", "no prefix length", "10.0.5.1/24"},
      {"  swp4: {address: 10.0.0.0/31}", "swp3 is in 10.0.0.0/31 already", "another subnet"},
      {"  swp4: {vlan: 10, address: 10.0.5.1/24}", "a port in a VLAN has no address", "gateway"},
      {"  swp4: {mac: '01:00:5e:00:00:01'}", "group address", "first byte is even"},
      {"  swp4: {attach: 'af_paket:eth1'}", "unknown kind of port", "did you mean 'af_packet'?"},
      {"  swp4: {qos: {buffer: 1MB}}", "for the whole switch", "move it"},
      {"  ../up: {}", "cannot be a name", "letters, digits"},
      {"\tswp4: {}", "not valid YAML", "spaces, not tabs"},
      {"vlans: {10: {vni: 5}, 20: {vni: 5}}", "VNI 5 is used twice: VLAN 10", "its own"},
      {"vlans: {10: {vni: 16777216}}", "not a whole number", "to 16777215"},
      {"vlans: {10: {flood: [10.255.0.2]}}", "needs a VNI", "add vni"},
      {"vlans: {10: {vni: 5, flood: ['2001:db8::2']}}", "needs an IPv6 address", "loopback"},
      {"vlans: {10: {macs: {'02:00:00:00:00:01': swp9}}}", "no port 'swp9'", "did you mean"},
      {"vlans: {20: {macs: {'02:00:00:00:00:01': swp1}}}", "swp1 is not in this VLAN", "add it"},
      {"routes: {10.1.0.1/16: [10.0.0.0]}", "host bits", "10.1.0.0/16"},
      {"routes: {10.1.0.0/16: [10.9.9.9]}", "on no port's", "give a routed port an address"},
      {"routes: {10.1.0.0/16: [10.0.0.1]}", "own address", "far end"},
      {"qos: {priorities: {8: {}}}", "'8' is not a whole number", "0 to 7"},
      {"qos: {priorities: {3: {ecn: {min: 2MB, max: 1MB}}}}", "min (2MB) is above max (1MB)", "swap"},
      {"qos: {priorities: {1: {dscp: [9]}, 2: {dscp: [9]}}}", "already goes to priority 1", "remove it"},
      {"qos: {priorities: {3: {xoff: 1KB, xon: 2KB}}}", "xon must be below xoff", "two frames"},
      {"qos: {buffer: 100KB}", "too small to be lossless", "at least"},
      {"bgp: {asn: 65001}", "has no peers", "like peers:"},
      {"bgp: {asn: 0, peers: {10.0.0.9: {asn: 1}}}", "not an AS number", "1 to 4294967294"},
      {"bgp: {asn: 1, peers: {10.0.0.9: {}}}", "has no asn", "external or internal"},
      {"bgp: {asn: 1, peers: {10.0.0.9: {asn: 2, reflector_client: true}}}", "only an internal", "asn: internal"},
      {"bgp: {asn: 1, timers: {hold: 2s}}", "whole seconds", "3s or more"},
      {"bgp: {asn: 1, peers: {10.0.0.9: {asn: 2, password: (hidden)}}}", "was not shown", "give that"},
      {"vrfs: {red: {vni: 7, route_targets: {import: []}}}", "names no target", "automatic"},
      {"vrfs: {red: {vni: 7}}", "only EVPN", "add a bgp peer"},
      {"vrfs: {red: {rd: '1:2'}}", "for EVPN", "add a vni"},
      {"vrfs: {red: {vni: 7, rd: '70000:70000'}}", "is not AS:NUMBER", "like 65001:100"},
      {"overlay: {peers: 10.255.0.2}", "for the edge transport", "add transport: uet"},
      {"overlay: {transport: uet, peers: [10.9.0.1, 10.9.0.1]}", "listed twice", "remove one"},
      {"overlay: {transport: uet, peers: \"fd00::9\"}", "needs an IPv6 address", "add one to loopback"},
      {"qos: {priorities: {3: {trim: true}}}", "loses nothing", "remove one of the two"},
  };
  for (const auto& [line, cause, fix] : mistakes) {
    EXPECT_THAT(refusal(std::string{leaf} + line + "\n"),
                AllOf(StartsWith("test.yaml:7: "), HasSubstr(cause), HasSubstr(fix)));
  }
}

TEST(Config, ASwitchNeedsPorts) {
  for (const char* text : {"", "# nothing\n", "name: a\n", "ports: {}\n"}) {
    EXPECT_THAT(refusal(text), AllOf(StartsWith("test.yaml:"), HasSubstr("no ports")));
  }
}

TEST(Config, TextThatWouldExhaustTheReaderIsRefused) {
  std::string laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 12; ++level) {
    laughs += "a" + std::to_string(level) + ": &a" + std::to_string(level) + " [";
    for (int i = 0; i < 100; ++i) laughs += "*a" + std::to_string(level - 1) + ",";
    laughs += "]\n";
  }
  EXPECT_THAT(refusal(laughs), HasSubstr("more than a million values"));
  EXPECT_THAT(refusal("a: " + std::string(100, '[') + std::string(100, ']')), HasSubstr("deeper than 32"));
  EXPECT_THAT(refusal("a: &a [*a]"), HasSubstr("contains it"));
  EXPECT_THAT(refusal("name: " + std::string(5000, 'x')), HasSubstr("longer than 4096"));
  EXPECT_THAT(refusal(std::string{leaf} + "---\n" + leaf), HasSubstr("second document"));
  EXPECT_THAT(refusal(","), StartsWith("test.yaml"));

  std::string ports = "ports:\n";
  for (int port = 0; port <= 1024; ++port) ports += "  p" + std::to_string(port) + ": {}\n";
  EXPECT_THAT(refusal(ports), HasSubstr("at most 1024 ports"));
}

TEST(Config, AnchorsAndMergesShareSettings) {
  const SwitchPlan plan = plan_of("ports:\n  a: &host {vlan: 10, speed: 1G}\n  b: {speed: 2G, <<: *host}\n");
  EXPECT_EQ(plan.config.ports[1].vlan, 10);
  EXPECT_EQ(plan.layout.qos.ports[1].speed, gbps(2));
}

TEST(Config, SetMergesMapsReplacesListsAndTakesDottedKeys) {
  const SwitchPlan plan = plan_of(leaf, {"ports.SWP1={mtu: 1500}", "ports.swp2.trunk=[30, 31]", "ports.swp2.trunk.1=40",
                                         "routes[10.1.0.0/16]=10.0.0.0", "ports.swp3.speed="});
  EXPECT_EQ(plan.layout.qos.ports[0].mtu, 1500U);
  EXPECT_EQ(plan.layout.qos.ports[0].speed, gbps(100));
  EXPECT_THAT(plan.config.ports[1].trunk, ElementsAre(30, 40));
  EXPECT_TRUE(plan.config.vrfs[default_vrf].routes.contains(IpPrefix::parse("10.1.0.0/16")));
  EXPECT_FALSE(plan.layout.qos.ports[2].speed);
}

TEST(Config, AMistakeInSetBlamesTheArgument) {
  for (const std::string argument : {"ports.swp1.sped=1G", "ports.swp1.speed=fast", "ports", "=1", "a..b=1", "a[b=1",
                                     "ports.swp2.trunk.5=1", "name=[a"}) {
    EXPECT_THAT(refusal(leaf, {argument}), StartsWith("--set '" + argument + "': "));
  }
}

TEST(Config, TheRocePresetIsTheDefaultAndScalesWithSpeed) {
  const PortProfile port = profile(0);
  EXPECT_EQ(port.lossless.bits(), 1 << 3);
  for (unsigned dscp = 0; dscp < 64; ++dscp) EXPECT_EQ(port.by_dscp[dscp], dscp / 8 == 3 ? 3 : dscp == 48 ? 6 : 0);
  EXPECT_TRUE(port.priorities[6].strict);
  EXPECT_EQ(port.priorities[3].ecn.value().min, kilobytes(150));
  EXPECT_EQ(port.priorities[3].ecn.value().max, kilobytes(1500));
  EXPECT_EQ(profile(2).priorities[3].ecn.value().min, kilobytes(600));
  EXPECT_TRUE(profile(0, {"qos.preset=lossy"}).lossless.empty());
}

TEST(Config, APortsQosOverridesItsSpeedsWhichOverridesTheSwitchs) {
  std::vector<std::string> settings{"qos.priorities.3={weight: 10, alpha: 1/8}",
                                    "qos.by_speed.400Gbps.priorities.3.weight=20"};
  EXPECT_EQ(profile(0, settings).priorities[3].weight, 10U);
  EXPECT_EQ(profile(2, settings).priorities[3].weight, 20U);
  settings.emplace_back("ports.swp3.qos.priorities.3.weight=30");
  EXPECT_EQ(profile(2, settings).priorities[3].weight, 30U);
  EXPECT_EQ(profile(2, settings).priorities[3].alpha, 0.125);
}

TEST(Config, HeadroomGrowsByWhatTheCableHolds) {
  // 1 km more is 10 us there and back: 125 KB at 100G, in 129-byte frames that take 153 on the line and 256 in cells.
  const Bytes extra = profile(0, {"ports.swp1.cable=1100m"}).priorities[3].headroom - profile(0).priorities[3].headroom;
  EXPECT_NEAR(extra.count, 125'000.0 * 256 / 153, 128);
  EXPECT_THAT(plan_of(leaf).warnings, IsEmpty());
  EXPECT_THAT(plan_of(leaf, {"ports.swp1.qos.priorities.3.headroom=1KB"}).warnings,
              ElementsAre(HasSubstr("swp1 can lose frames")));
}

TEST(Config, TheBufferThatARefusalSuggestsLoadsAndOneStepLessDoesNot) {
  for (const auto& [cable, step] : {std::pair{"1m", 1000}, {"80km", 100'000}}) {
    const std::string setting = std::string{"ports.swp3.cable="} + cable;
    const Bytes suggested = smallest_buffer(leaf, {setting});

    EXPECT_EQ(refusal(leaf, {setting, "qos.buffer=" + to_text(suggested)}), "accepted");
    EXPECT_THAT(refusal(leaf, {setting, "qos.buffer=" + to_text(suggested - Bytes{step})}), HasSubstr("too small"));
  }
}

TEST(Config, ADeviceFillsInWhatAPortLeavesOut) {
  const MacAddress mac = MacAddress::parse(station(7));
  const SwitchPlan plan = plan_of(leaf, {}, {.devices = {{1500, mac}, {1500, {}}, {65'536, {}}}});
  EXPECT_EQ(plan.layout.qos.ports[0].mac, mac);
  EXPECT_EQ(plan.layout.qos.ports[0].mtu, 1500U);
  EXPECT_EQ(plan.layout.qos.ports[1].mtu, 1500U);
  EXPECT_EQ(plan.layout.qos.ports[2].mtu, 9500U);
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("mtu is 9000 but the device's is 1500")));
}

TEST(Config, TheValuesInEffectReadBackAsTheSameSwitch) {
  const SwitchPlan plan = plan_of(std::string{leaf} + R"(
  swp4: {address: [10.4.0.1/16, "2001:db8::1/64"], delay: 1.5ms, loss: 0.1%, cable: 2.5m, attach: "pci:03:00.0"}
  swp5: {address: 10.4.4.1/24, qos: {preset: lossy, trust: pcp, watchdog: false}}
  swp6: {vlan: 20, trunk: 10, storm_control: 10M}
ageing: 10s
vlans:
  10: {vni: 7, flood: [10.255.0.2], macs: {"02:00:00:00:00:01": swp1, "02:00:00:00:00:02": 10.255.0.2}}
  20: {gateway: 10.20.0.1/24}
routes: {0.0.0.0/0: [10.0.0.0, "fe80::1%swp4", 10.4.4.2%swp4, 10.4.4.3]}
neighbors: {10.0.0.0: "02:00:00:00:00:03"}
qos:
  priorities:
    3: {dscp: [26], xoff: 100KB, xon: 50KB, alpha: 1/3}
    6: {weight: 7, dscp: [24, 48], pfc: true, ecn: {min: 1KB, probability: 3.5%}}
)");
  const std::string described = describe_config(plan).dump(1);
  const SwitchPlan again = plan_of(described);

  EXPECT_EQ(describe_config(again).dump(1), described);
  EXPECT_TRUE(again.config.vrfs[default_vrf].routes == plan.config.vrfs[default_vrf].routes);
  EXPECT_EQ(again.layout.qos.shared, plan.layout.qos.shared);
  EXPECT_EQ(again.layout.qos.seed, plan.layout.qos.seed);
  for (std::size_t port = 0; port < plan.layout.ports.size(); ++port) {
    EXPECT_EQ(again.layout.qos.ports[port].by_dscp, plan.layout.qos.ports[port].by_dscp);
    EXPECT_EQ(again.layout.ports[port].tagged, plan.layout.ports[port].tagged);
  }
}

TEST(Topics, ListWhatTheSwitchHasLearnedAndDropped) {
  Bench bench{leaf, {.settings = {"vlans.10={vni: 7, macs: {'02:00:00:00:00:02': 10.255.0.2}}"}}};
  bench.offer("swp1", Link{station(1), station(2)}.carrying(0x88b5, filler(50)));
  const auto topic = [&](const char* name) { return topic_text(name, bench.node().controller(), bench.report()); };

  EXPECT_EQ(topic("macs"), R"([{"vlan":10,"mac":"02:00:00:00:00:01","port":"swp1","static":false},)"
                           R"({"vlan":10,"mac":"02:00:00:00:00:02","vtep":"10.255.0.2","static":true}])");
  EXPECT_THAT(topic("drops"), StartsWith(R"([{"reason":"vxlan_no_route","port":"swp1","frames":1,)"));
  EXPECT_THAT(topic("routes"), HasSubstr(R"({"prefix":"10.0.0.0/31","kind":"connected")"));
}

}  // namespace
}  // namespace weft::test
