// Random and damaged frames through random switches. Bench checks the accounts when each one goes.
// --gtest_random_seed=N tries other cases than the usual ones.
#include <set>

#include "mgmt/trace/trace.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

/// Ports 1 and 2 are routed, and the others bridged. Subnets 1 and 2 are theirs, and 3 and 4 belong to VLANs 3 and 4.
constexpr unsigned port_count = 6;

std::string address(bool ipv6, unsigned subnet, unsigned host) {
  return (ipv6 ? "fd00:" + std::to_string(subnet) + "::" : "10.0." + std::to_string(subnet) + ".") +
         std::to_string(host);
}

std::string router_addresses(unsigned subnet) {
  return "[" + address(false, subnet, 1) + "/24, '" + address(true, subnet, 1) + "/64']";
}

std::string random_port(Dice& dice, unsigned port) {
  std::string text = "  p" + std::to_string(port) + ": {mac: '" + station(0xf0) + "', ";
  text += port <= 2 ? "address: " + router_addresses(port)
                    : dice.among({"vlan: 3", "vlan: 4", "trunk: [3, 4]", "vlan: 3, trunk: [4]"});
  text += dice.maybe("speed", {"10M", "100M", "1G", "25G"});
  text += dice.maybe("mtu", {"68", "1280", "1500", "9500"});
  if (dice.one_in(3)) text += dice.maybe("delay", {"1us", "300us"});
  if (dice.one_in(3)) text += dice.maybe("loss", {"10%", "100%"});
  if (dice.one_in(3)) text += dice.maybe("storm_control", {"100K", "10M"});
  if (dice.one_in(3)) text += dice.maybe("acl", {"some"});
  if (port % 3 == 0) text += ", rx_queues: 2";
  if (dice.one_in(3)) text += dice.maybe("qos", {"{preset: lossy}", "{trust: pcp}"});
  return text + "}\n";
}

std::string random_qos(Dice& dice) {
  std::string text = "qos:\n  watchdog: ";
  text += dice.among({"false", "{detect: 1ns, restore: 1ns}", "{detect: 200us, restore: 1ms}"});
  text += "\n  priorities:\n";
  for (const char* priority : {"0", "3", "6"}) {
    text += std::string{"    "} + priority + ": {pfc: " + dice.among({"true", "false"});
    text += dice.maybe("weight", {"1", "1000"});
    text += dice.maybe("ecn", {"{min: 0, max: 0}", "{min: 1KB, max: 8KB}"});
    text += dice.maybe("alpha", {"1/1024", "1024"});
    text += dice.maybe("reserved", {"0", "100"});
    text += dice.maybe("headroom", {"0", "3KB"});
    text += dice.maybe("xoff", {"1", "4KB"});
    text += "}\n";
  }
  return text;
}

std::string random_switch(Dice& dice) {
  std::string text = "loopback: [10.0.9.1, 'fd00:9::1']\nageing: ";
  text += dice.among({"1us", "2ms", "300s"});
  text += "\nacls: {some: [{dscp: 48, action: deny}, {src: [10.0.3.2, 'fd00:3::2'], dst_port: 0-999, action: deny}]}";
  text += "\nports:\n";
  for (unsigned port = 1; port <= port_count; ++port) text += random_port(dice, port);
  text += "vlans:\n";
  for (const unsigned vlan : {3, 4}) {
    text += "  " + std::to_string(vlan) + ": {vni: " + std::to_string(vlan);
    text += dice.maybe("flood", {"[10.0.9.2]", "[10.0.9.2, 'fd00:9::3', 10.0.7.1]"});
    text += dice.maybe("macs", {"{'02:00:00:00:00:02': 10.0.9.2}", "{'02:00:00:00:00:03': 'fd00:9::3'}"});
    if (vlan == 3 || dice.one_in(2))
      text += ", gateway: " + router_addresses(vlan) + ", gateway_mac: '" + station(0xf0) + "'";
    text += "}\n";
  }
  text +=
      "routes: {10.0.9.0/24: [10.0.1.2, 10.0.2.2], 'fd00:9::/64': ['fd00:1::2', 10.0.2.2], 10.0.5.0/24: 10.0.3.2}\n";
  if (dice.one_in(2)) text += "neighbors: {10.0.1.2: '" + station(2) + "', 'fd00:1::2': '" + station(2) + "'}\n";
  if (dice.one_in(2)) text += "overlay: {accept: any}\n";
  return text + random_qos(dice);
}

Octets valid_frame(Dice& dice, unsigned port) {
  const bool ipv6 = dice.one_in(2);
  const unsigned subnet = port <= 2 ? port : 3 + dice.below(2);
  Ip ip{address(ipv6, subnet, 2 + dice.below(2)),
        address(ipv6, 1 + dice.below(6), 1 + dice.below(3)),
        dice.among({0U, 26U, 26U, 48U}),
        dice.below(4),
        dice.among({1U, 64U, 64U, 64U}),
        0,
        dice.among({0x4000U, 0x4000U, 0U, 0x2001U})};
  if (dice.one_in(15)) {
    (dice.one_in(2) ? ip.from : ip.to) =
        ipv6 ? dice.among({"::", "ff02::1", "fe80::ff:fe00:f0"}) : dice.among({"0.0.0.0", "224.0.0.1", "127.0.0.1"});
  }
  const Link link{station(1 + dice.below(6)), dice.one_in(2) ? station(0xf0) : station(1 + dice.below(8))};
  const Ip to_router{ip.from, address(ipv6, subnet, 1)};

  switch (dice.below(14)) {
    case 0: return who_has(link.from, to_router);
    case 1: return is_at(link, to_router);
    case 2: return link.carrying(echo_request(ip, dice.below(400)));
    case 3: return pause_frame(link.from, dice.below(256), dice.among({0U, 50U, 0xffffU}));
    case 4:
      return Link{link.from, dice.among({everyone, everyone, "01:80:c2:00:00:0e"})}.carrying(0x88b5,
                                                                                             filler(dice.below(600)));
    case 12: return link.carrying(icmp(to_router, {3, dice.below(5), 1400}, datagram(ip)));
    case 13: return Link{link.from, "01:80:c2:00:00:00"}.carrying(38, filler(46));
    case 5:
    case 6:
    case 7: {
      if (port > 2) return link.carrying(tcp(ip, 1, 0x10, filler(dice.below(300))));
      const Ip outer{address(ipv6, 9, 2 + dice.below(4)), address(ipv6, 9, 1), ip.dscp, dice.below(4)};
      const unsigned vni = dice.among({3U, 3U, 4U, 4U, 5U});
      const UdpChecksum checksum = dice.one_in(4) ? UdpChecksum::present : UdpChecksum::zero;
      return Link{link.from, station(0xf0)}.carrying(vxlan(outer, vni, valid_frame(dice, 3), 1, checksum));
    }
    default: return link.carrying(datagram(ip, dice.one_in(20) ? 9500 - dice.below(100) : 48 + dice.below(1500)));
  }
}

Octets random_frame(Dice& dice, unsigned port) {
  Octets frame = valid_frame(dice, port);
  while (dice.one_in(port <= 2 ? 20 : 3)) {
    const unsigned vlan = dice.among({0U, 3U, 3U, 4U, 4U, 4095U});
    frame = tagged(frame, vlan, dice.below(8));
  }
  while (dice.one_in(4)) {
    const unsigned place = dice.below(std::min<std::size_t>(frame.size(), 140));
    frame[place] = dice.below(256);
  }
  if (dice.one_in(8)) frame = frame.slice(0, dice.below(std::min<std::size_t>(frame.size(), 140)));
  return frame;
}

void run_case(unsigned seed, std::size_t shards, std::set<std::string>& reasons_seen) {
  Dice dice{seed};
  const std::string yaml = random_switch(dice);
  SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + yaml);
  const auto senders = dice.one_in(2) ? Replay::Senders::obey_pause : Replay::Senders::ignore_pause;
  Bench bench{yaml, {.senders = senders, .deployment = {.shards = shards, .seed = seed}}};

  for (int step = 0; step < 100; ++step) {
    const unsigned port = 1 + dice.below(port_count);
    const std::string name = "p" + std::to_string(port);
    if (dice.one_in(8)) {
      bench.set_link(name, !dice.one_in(3));
    } else if (dice.one_in(6)) {
      const Octets frame = random_frame(dice, port);
      bench.stream(name, frame, 1 + dice.below(40), bench.now());
    } else {
      std::vector<Octets> frames(1 + dice.below(6));
      for (Octets& frame : frames) frame = random_frame(dice, port);
      bench.burst(name, frames);
    }
    bench.run_for(dice.one_in(50) ? 1100ms : dice.among<Duration>({0us, 0us, 5us, 300us}));

    const SwitchTotals totals = bench.report().totals;
    ASSERT_EQ(totals.received + totals.generated + totals.copied,
              totals.sent + totals.consumed + totals.dropped + totals.in_flight);
  }
  bench.run_until_idle();

  for (const auto& [reason, count] : bench.drops()) reasons_seen.insert(reason);
  for (unsigned port = 1; port <= port_count; ++port) {
    const std::size_t mtu = bench.node().plan().layout.qos.ports[port - 1].mtu;
    for (const auto& [time, frame] : bench.departures("p" + std::to_string(port))) {
      ASSERT_GE(frame.size(), 60U);
      ASSERT_LE(frame.size(), mtu + (frame.word_at(12) == 0x8100 ? 18 : 14));
    }
  }
}

/// Removes the settings whose effect rests on chance or on timing.
std::vector<std::string> without_chance_or_timing() {
  std::vector<std::string> settings{"qos=", "ageing=1h"};
  for (unsigned port = 1; port <= port_count; ++port) {
    for (const char* key : {"loss", "storm_control", "dcqcn", "qos", "speed", "delay"})
      settings.push_back("ports.p" + std::to_string(port) + "." + key + "=");
  }
  return settings;
}

using Conservation = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, Conservation, one_and_two());

TEST_P(Conservation, ATraceForetellsWhatBecomesOfAFrame) {
  constexpr unsigned cases = 40;
  const auto first = first_seed(GetParam(), cases);
  std::set<std::string> outcomes;
  for (unsigned seed = first; seed < first + cases && !HasFailure(); ++seed) {
    Dice dice{seed};
    const std::string yaml = random_switch(dice);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + yaml);
    Bench bench = bench_of(yaml, {.settings = without_chance_or_timing()});
    for (int step = 0; step < 100 && !HasFailure(); ++step) {
      const unsigned port = 1 + dice.below(port_count);
      const Octets frame = random_frame(dice, port);
      if (frame.size() < ethernet_size || frame.word_at(12) == 0x8808) continue;
      const Trace trace = trace_frame(bench.node().controller(), bench.report(), static_cast<PortId>(port - 1), frame);
      const DropCounts before = bench.report().drops;
      bench.take();
      bench.burst("p" + std::to_string(port), {frame});
      bench.run_for(1ms);
      outcomes.insert(trace.outcome);
      SCOPED_TRACE(testing::PrintToString(frame) + " " + trace.decisions.back().text);
      if (trace.exit) {
        EXPECT_THAT(bench.take()["p" + std::to_string(*trace.exit + 1)],
                    testing::Contains(Octets(trace.frame.begin(), trace.frame.end())));
      } else if (trace.reason) {
        EXPECT_GT(bench.report().drops[*trace.reason], before[*trace.reason]);
      } else if (trace.outcome == "local") {
        EXPECT_EQ(bench.report().drops.total(), before.total());
      }
    }
  }
  EXPECT_THAT(outcomes, testing::ElementsAre("dropped", "flooded", "held", "local", "sent"));
}

/// The same-flow cache and the decap cache skip stages for a frame that looks like the one before it.
TEST_P(Conservation, ABurstOfNearlyEqualFramesFaresAsItsFramesDoOneByOne) {
  constexpr unsigned cases = 100;
  const auto first = first_seed(GetParam(), cases);
  for (unsigned seed = first; seed < first + cases && !HasFailure(); ++seed) {
    Dice dice{seed};
    const std::string yaml = random_switch(dice);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + yaml);
    std::vector<std::string> settings = without_chance_or_timing();
    settings.emplace_back("overlay=");  // only the control side can learn an unknown VTEP, and it runs between bursts
    Bench together = bench_of(yaml, {.settings = settings});
    Bench apart = bench_of(yaml, {.settings = settings});
    for (int step = 0; step < 20 && !HasFailure(); ++step) {
      const unsigned port = 1 + dice.below(port_count);
      const std::string name = "p" + std::to_string(port);
      const Octets leader = padded(valid_frame(dice, port));
      if (leader.word_at(12) == 0x8808) continue;
      Octets changed = leader;
      changed[dice.below(std::min<std::size_t>(changed.size(), 100))] ^= 1U << dice.below(8);
      // The leader goes first alone, so that the control side has answered before the two runs could differ in that.
      for (Bench* bench : {&together, &apart}) {
        for (const Octets& frame : {leader, changed}) bench->offer(name, frame);
      }
      const std::vector<Octets> frames{leader, leader, changed, changed, leader};
      together.burst(name, frames);
      for (const Octets& frame : frames) apart.burst(name, {frame});
      std::array<Output, 2> outputs;
      for (Bench* bench : {&together, &apart}) {
        bench->run_for(1ms);
        for (auto& [exit, sent] : outputs[bench == &apart ? 1 : 0] = bench->take()) std::ranges::sort(sent);
      }
      EXPECT_EQ(outputs[0], outputs[1]) << testing::PrintToString(frames);
      EXPECT_EQ(together.drops(), apart.drops());
    }
  }
}

TEST_P(Conservation, EveryFrameIsSentConsumedOrDroppedByName) {
  constexpr unsigned cases = 60;
  const auto first = first_seed(GetParam(), cases);
  std::set<std::string> reasons_seen;
  for (unsigned seed = first; seed < first + cases && !HasFailure(); ++seed) run_case(seed, GetParam(), reasons_seen);

  // The usual cases must reach every reason but those that need a device, InfiniBand, a change or a sustained
  // flood.
  if (GTEST_FLAG_GET(random_seed) != 0) return;
  const std::set<std::string_view> out_of_reach{
      "rx_overrun",          "rx_error",           "bad_offload",    "tx_error",
      "no_packet_memory",    "control_rate_limit", "credit_overrun", "partition_violation",
      "aggregation_refused", "reconfigured"};
  for (const DropReason& reason : drop_reasons) {
    if (reason.name.starts_with("uet_")) continue;  // these need a peer, which edge_transport_test.cpp has
    EXPECT_TRUE(out_of_reach.contains(reason.name) || reasons_seen.contains(std::string{reason.name})) << reason.name;
  }
}

/// Two lossless priorities, with any thresholds but with the headroom that the switch works out.
std::vector<std::string> random_lossless_settings(Dice& dice) {
  std::vector<std::string> settings;
  for (unsigned port = 1; port <= port_count; ++port) {
    std::string keys = std::string{"speed: "} + dice.among({"1G", "10G", "25G", "100G", "800G"});
    keys += dice.maybe("cable", {"0", "3m", "300m"});
    if (dice.one_in(4)) keys += ", delay: 2us";
    keys += dice.maybe("rx_queues", {"2"});
    settings.push_back("ports." + port_of(port) + "={" + keys + "}");
  }
  for (const char* priority : {"3={dscp: [26]", "4={dscp: [32]"}) {
    std::string keys = priority + dice.maybe("strict", {"true"});
    keys += dice.maybe("alpha", {"1/1024", "1/8", "1024"});
    keys += dice.maybe("reserved", {"0", "100"});
    keys += dice.maybe("xoff", {"1", "4KB", "1GB"});
    settings.push_back("qos.priorities." + keys + ", pfc: true}");
  }
  return settings;
}

TEST_P(Conservation, NoLosslessFrameIsLostWhileSendersObeyPause) {
  constexpr unsigned cases = 20;
  const unsigned first = first_seed(GetParam(), cases);
  std::uint64_t pauses = 0;
  for (unsigned seed = first; seed < first + cases && !HasFailure(); ++seed) {
    Dice dice{seed};
    const std::string yaml = star(port_count, "mtu: 1500");
    std::vector<std::string> settings = random_lossless_settings(dice);
    settings.push_back("qos.buffer=" + to_text(smallest_buffer(yaml, settings, {.shards = GetParam()})));
    SCOPED_TRACE("seed " + std::to_string(seed) + " " + testing::PrintToString(settings));
    Bench bench = bench_of(yaml, {.settings = settings});

    std::uint64_t expected = 0;
    for (int flows = 0; flows < 20; ++flows) {
      Flow flow{.from = 1 + dice.below(port_count)};
      const bool flooded = dice.one_in(5);
      flow.to = flooded ? 99 : 1 + (flow.from + dice.below(port_count - 1)) % port_count;
      flow.dscp = dice.among({0U, 26U, 26U, 32U});
      flow.size = dice.among({60U, 129U, 129U, 1514U});
      const std::size_t count = 1 + dice.below(flooded ? 60 : 300);
      bench.stream(port_of(flow.from), frame_of(flow), count, 1us * dice.below(50));
      bench.stream(port_of(flow.from), pause_frame(station(flow.from), 0b11000, dice.below(3000)), 1, 1us * flows);
      if (flow.dscp != 0) expected += count * (flooded ? port_count - 1 : 1);
    }
    bench.run_until_idle();

    std::uint64_t sent = 0;
    for (const PortReport& port : bench.report().ports) {
      sent += port.counters.priorities[3].tx_frames + port.counters.priorities[4].tx_frames;
      pauses += port.counters.flow_control_frames_sent;
    }
    EXPECT_EQ(sent, expected) << testing::PrintToString(bench.drops());
  }
  EXPECT_GT(pauses, 1000U);
}

}  // namespace
}  // namespace weft::test
