// ACLs on ports: what they match, that no cache or tunnel gets a frame past them, and their counters.
#include "pipeline/features/acl/acl.hpp"

#include "mgmt/trace/trace.hpp"
#include "tests/pipeline/edge_pair.hpp"
#include "tests/support/dice.hpp"

namespace weft::test {
namespace {

constexpr const char* filtered_leaf = R"(
loopback: 10.255.0.1
ports:
  in: {vlan: 10, trunk: [20], acl: filter}
  out: {vlan: 10, trunk: [20]}
  up: {address: 10.0.0.1/24, mac: "02:00:00:00:00:f1", acl: filter}
vlans:
  10: {vni: 100, flood: 10.255.0.2, macs: {"02:00:00:00:00:02": out}}
routes: {10.255.0.2/32: 10.0.0.2}
neighbors: {10.0.0.2: "02:00:00:00:00:f2"}
)";
constexpr const char* deny_dns = "[{protocol: udp, dst_port: 53, action: deny}]";
constexpr const char* only_dns = "[{protocol: udp, dst_port: 53, action: permit}, {action: deny}]";
const Ip acl_v4{"10.1.0.1", "10.2.0.1"};
const Ip acl_v6{"fd00:1::1", "fd00:2::1"};

Octets to_out(const Octets& packet) { return padded(Link{station(1), station(2)}.carrying(packet)); }
Octets udp_to(unsigned port, const Ip& ip = acl_v4) {
  return to_out(udp(ip, 1000, port, filler(40), UdpChecksum::zero));
}
Octets wrapped_for_leaf(const Octets& inner) {
  return Link{station(0xf2), station(0xf1)}.carrying(
      vxlan({"10.255.0.2", "10.255.0.1"}, 100, inner, 50'000, UdpChecksum::zero));
}
Octets udp_header_to(unsigned port) { return be16(1000) + be16(port) + be16(8) + be16(0); }

using Counts = std::map<std::string, std::uint64_t>;
Counts frames_by_counter(const SwitchReport& report, PortId port) {
  Counts counts;
  for (const FeatureCounter& counter : report.ports[port].feature_counters)
    counts[counter.label] = counter.count.frames;
  return counts;
}

class Acls : public OnShards {
 protected:
  static Bench bench_with(const std::string& rules) { return bench_of(filtered_leaf, {{"acls.filter=" + rules}}); }

  static bool lets_through(const std::string& rules, const Octets& frame) {
    Bench bench = bench_with(rules);
    const bool is_sent = bench.offer("in", frame).contains("out");
    EXPECT_EQ(bench.drops(), is_sent ? Drops{} : (Drops{{"acl_denied", 1}}));
    return is_sent;
  }
};
INSTANTIATE_TEST_SUITE_P(Shards, Acls, one_and_two());

TEST_P(Acls, TheFirstMatchWinsAndWhatMatchesNothingIsPermitted) {
  const std::string rules = "[{src: 10.1.0.7, action: permit}, {src: 10.1.0.0/24, dst_port: 50-59, action: deny}]";
  EXPECT_FALSE(lets_through(rules, udp_to(53)));
  EXPECT_TRUE(lets_through(rules, udp_to(53, {"10.1.0.7", "10.2.0.1"})));
  EXPECT_TRUE(lets_through(rules, udp_to(53, {"10.1.1.1", "10.2.0.1"})));
  EXPECT_TRUE(lets_through(rules, udp_to(60)));
  EXPECT_TRUE(lets_through(rules, udp_to(53, {"a01:1::", "fd00::1"}))) << "an IPv4 prefix matches no IPv6 address";
  EXPECT_TRUE(lets_through(rules, to_out(echo_request(acl_v4)))) << "ICMP has no ports";
}

TEST_P(Acls, OnlyIpIsFiltered) {
  EXPECT_FALSE(lets_through("[{action: deny}]", udp_to(1, acl_v6)));
  EXPECT_TRUE(lets_through("[{action: deny}]", who_has(station(1), acl_v4)));
}

TEST_P(Acls, EveryFrameOfABurstIsJudgedTunnelledOrNot) {
  std::vector<Octets> plain;
  std::vector<Octets> tunnelled;
  for (const unsigned port : {54, 53, 54, 54, 53, 53, 54}) {
    plain.push_back(udp_to(port));
    tunnelled.push_back(wrapped_for_leaf(udp_to(port)));
  }
  for (const auto& [port, frames] : {std::pair{"in", plain}, {"up", tunnelled}}) {
    Bench bench = bench_with(deny_dns);
    bench.burst(port, frames);
    bench.run_until_idle();
    EXPECT_EQ(bench.take(), (Output{{"out", std::vector<Octets>(4, udp_to(54))}})) << port;
    EXPECT_EQ(bench.drops(), (Drops{{"acl_denied", 3}})) << port;
  }
}

TEST_P(Acls, ATunnelsOuterPacketMustBePermittedToo) {
  Bench bench = bench_with("[{src: 10.255.0.2, dst_port: 4789, action: deny}]");
  bench.burst("up", std::vector<Octets>(3, wrapped_for_leaf(udp_to(54))));
  bench.run_until_idle();
  EXPECT_EQ(bench.drops(), (Drops{{"acl_denied", 3}}));
}

TEST_P(Acls, AFrameFromTheEdgeTransportIsJudgedByThePortThatItCameBy) {
  std::vector<std::string> settings{"acls.filter=[{src: 10.9.0.2, action: deny}]"};
  for (const char* port : {"up1", "up2", "up3", "up4"})
    settings.push_back(std::string{"ports."} + port + ".acl=filter");
  EdgePair pair{GetParam(), settings};
  for (const unsigned from : {0U, 1U}) pair.send({.from = from, .count = 200});
  pair.run_for(2ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(200));
  EXPECT_THAT(pair.arrived(1, 2), testing::IsEmpty());
  EXPECT_EQ(pair.drops(EdgePair::right), (Drops{{"acl_denied", 200}}));
}

TEST_P(Acls, ADeniedFrameTeachesTheSwitchNothing) {
  Bench bench = bench_with(deny_dns);
  bench.offer("in", udp_to(53));
  EXPECT_FALSE(bench.node().controller().fdb().records().contains({10, MacAddress::parse(station(1))}));
  bench.offer("in", udp_to(54));
  EXPECT_TRUE(bench.node().controller().fdb().records().contains({10, MacAddress::parse(station(1))}));
}

TEST_P(Acls, PacketsForTheSwitchItselfAreFiltered) {
  const Octets ping = Link{station(0xf2), station(0xf1)}.carrying(echo_request({"10.0.0.2", "10.0.0.1"}));
  EXPECT_TRUE(bench_with(deny_dns).offer("up", ping).contains("up"));
  EXPECT_THAT(bench_with("[{protocol: icmp, action: deny}]").offer("up", ping), testing::IsEmpty());
}

TEST_P(Acls, TagsAndExtensionHeadersHideNothing) {
  for (const unsigned port : {53, 54}) {
    Octets stacked = udp_to(port);
    for (int tags = 0; tags < 40; ++tags) stacked = tagged(stacked, 20);
    EXPECT_EQ(lets_through(deny_dns, stacked), port != 53);

    const Octets addresses = udp_to(port).slice(0, 12);
    const Octets from_type = udp_to(port).slice(12);
    EXPECT_EQ(lets_through(deny_dns, addresses + be16(0x9100) + be16(7) + from_type), port != 53);
    const Octets snap = Octets{0xaa, 0xaa, 3, 0, 0, 0} + from_type;
    EXPECT_EQ(lets_through(deny_dns, addresses + be16(snap.size()) + snap), port != 53);

    const Octets hop_by_hop = Octets{60, 0} + Octets(6);
    const Octets destination_options = Octets{17, 30} + Octets(246);
    const Octets extended = to_out(ip_packet(acl_v6, 0, hop_by_hop + destination_options + udp_header_to(port)));
    EXPECT_EQ(lets_through(deny_dns, extended), port != 53);
  }
}

TEST_P(Acls, HeadersBeyondAFramesFirstPieceAreRead) {
  HeapPool pool;
  VirtualSwitch node{plan_of(filtered_leaf, {std::string{"acls.filter="} + deny_dns}, {.shards = GetParam()}), pool};
  for (const unsigned port : {53, 54}) {
    const Octets frame = to_out(ip_packet(acl_v6, 60, Octets{17, 30} + Octets(246) + udp_header_to(port)));
    Packet packet = pool.copy_of(frame).share(pool);
    ASSERT_FALSE(packet.is_one_piece());
    node.receive(0, std::move(packet), Time{});
    EXPECT_EQ(node.report(Time{}).drops[Drop::acl_denied], 1) << port;
  }
}

TEST_P(Acls, APacketThatEndsBeforeItsPortsMatchesDenyRulesAndNoPermitRules) {
  Ip first = acl_v4;
  first.fragment = 0x2000;
  // The padding holds what would be the port.
  const Octets tiny = Link{station(1), station(2)}.carrying(ip_packet(first, 17, be16(1000)));
  EXPECT_FALSE(lets_through(deny_dns, padded(tiny + be16(54))));
  EXPECT_FALSE(lets_through(only_dns, padded(tiny + be16(53))));
  const Octets first_of_ipv6 = to_out(ip_packet(acl_v6, 44, Octets{60, 0} + be16(1) + be32(7)));
  EXPECT_FALSE(lets_through(deny_dns, first_of_ipv6));
  EXPECT_FALSE(lets_through(only_dns, first_of_ipv6));
}

TEST_P(Acls, ALaterFragmentMatchesPermitRulesWithPortsAndNoDenyRules) {
  Ip later = acl_v4;
  later.fragment = 100;
  for (const unsigned lookalike : {53, 54}) {
    for (const Octets& fragment :
         {ip_packet(later, 17, udp_header_to(lookalike)),
          ip_packet(acl_v6, 44, Octets{17, 0} + be16(800) + be32(7) + udp_header_to(lookalike))}) {
      EXPECT_TRUE(lets_through(deny_dns, to_out(fragment)));
      EXPECT_TRUE(lets_through(only_dns, to_out(fragment)));
      EXPECT_FALSE(lets_through("[{protocol: udp, action: deny}]", to_out(fragment)));
    }
  }
}

TEST_P(Acls, CountersLastUntilTheRulesChange) {
  const std::string rules = std::string{"acls.filter="} + deny_dns;
  Bench bench = bench_of(filtered_leaf, {{rules, "ports.in.rx_queues=2"}});
  for (unsigned host = 1; host <= 8; ++host)
    bench.offer("in", udp_to(53, {"10.1.0." + std::to_string(host), "10.2.0.1"}));
  bench.offer("in", udp_to(54));
  const Counts counts{{"filter rule 1: deny protocol udp dst_port 53", 8}, {"filter default: permit", 1}};
  EXPECT_EQ(frames_by_counter(bench.report(), 0), counts);
  EXPECT_EQ(bench.report().ports[0].feature_counters.at(0).count.bytes, 8 * udp_to(53).size());
  EXPECT_THAT(frames_by_counter(bench.report(), 2), testing::IsEmpty());

  reconfigure(bench.node(), filtered_leaf, {rules, "ports.in.rx_queues=2", "ports.in.mtu=1500"}, Time{bench.now()});
  EXPECT_EQ(frames_by_counter(bench.report(), 0), counts);

  reconfigure(bench.node(), filtered_leaf, {"acls.filter=[{dst_port: 54, action: deny}]"}, Time{bench.now()});
  EXPECT_TRUE(bench.offer("in", udp_to(53)).contains("out"));
  EXPECT_FALSE(bench.offer("in", udp_to(54)).contains("out"));
  EXPECT_EQ(frames_by_counter(bench.report(), 0),
            (Counts{{"filter rule 1: deny dst_port 54", 1}, {"filter default: permit", 1}}));

  reconfigure(bench.node(), filtered_leaf, {"ports.in.acl=", "ports.up.acl="}, Time{bench.now()});
  EXPECT_TRUE(bench.offer("in", udp_to(54)).contains("out"));
  EXPECT_THAT(frames_by_counter(bench.report(), 0), testing::IsEmpty());
}

TEST_P(Acls, ATraceNamesTheRuleAndCountsNothing) {
  Bench bench = bench_with(deny_dns);
  const Trace trace = trace_frame(bench.node().controller(), bench.report(), 2, wrapped_for_leaf(udp_to(53)));
  std::vector<std::string> lines;
  for (const auto& [stage, text] : trace.decisions) {
    if (stage == "acl") lines.push_back(text);
  }
  EXPECT_THAT(lines, testing::ElementsAre("filter default: permit", "filter rule 1: deny protocol udp dst_port 53"));
  EXPECT_EQ(trace.reason, Drop::acl_denied);
  EXPECT_THAT(frames_by_counter(bench.report(), 2), testing::IsEmpty());
}

/// Addresses near each other, and at the ends of their families.
std::string random_address(Dice& dice, bool ipv6) {
  const std::string last = std::to_string(dice.below(8));
  if (!ipv6) return dice.among<std::string>({"10.0.0." + last, "10.0.1." + last, "255.255.255.255", "0.0.0.0"});
  return dice.among<std::string>(
      {"fd00::" + last, "fd00:0:0:1::" + last, "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", "::"});
}

unsigned random_port_number(Dice& dice) { return dice.among({dice.below(6), 65'535 - dice.below(3)}); }

/// `looseness` is how seldom a rule has each condition.
acl::Rule random_rule(Dice& dice, unsigned looseness) {
  const auto some = [&](auto make) {
    std::vector<decltype(make())> values(dice.one_in(looseness) ? 1 + dice.below(3) : 0);
    std::ranges::generate(values, make);
    return values;
  };
  const auto prefix = [&] {
    const IpAddress address = IpAddress::parse(random_address(dice, dice.one_in(2)));
    return IpPrefix{address, dice.among({address.bit_count() - dice.below(4), dice.below(address.bit_count() + 1)})}
        .network();
  };
  const auto range_of = [](unsigned one, unsigned other) {
    return acl::Range{std::min(one, other), std::max(one, other)};
  };
  const auto ports = [&] { return range_of(random_port_number(dice), random_port_number(dice)); };
  return {some(prefix),
          some(prefix),
          some([&] { return dice.among<std::uint8_t>({1, 6, 17, 255}); }),
          some(ports),
          some(ports),
          some([&] { return range_of(dice.below(64), dice.below(64)); }),
          dice.among({acl::Action::permit, acl::Action::deny})};
}

TEST(AclIndex, FindsTheRuleThatAScanOfTheListFinds) {
  constexpr unsigned cases = 60;
  const unsigned first = first_seed(1, cases);
  std::set<std::size_t> words_matched;
  for (unsigned seed = first; seed < first + cases && !HasFailure(); ++seed) {
    Dice dice{seed};
    std::vector<acl::Rule> rules(dice.among({0U, 1U, 5U, 64U, 65U, 300U}));
    for (acl::Rule& rule : rules) rule = random_rule(dice, rules.size() > 5 ? 1 : 2);
    const acl::Acl index{rules};
    for (int packets = 0; packets < 200; ++packets) {
      const bool ipv6 = dice.one_in(2);
      const Ip ip{random_address(dice, ipv6), random_address(dice, ipv6), dice.below(64)};
      const auto protocol = dice.among<std::uint8_t>({1, 6, 17, 17});
      const std::array ports{random_port_number(dice), random_port_number(dice)};
      const auto meets = [](const auto& condition, auto test) {
        return condition.empty() || std::ranges::any_of(condition, test);
      };
      const auto holds = [](const std::string& address) {
        return [own = IpAddress::parse(address)](const IpPrefix& prefix) {
          return prefix.address.family() == own.family() && prefix.contains(own);
        };
      };
      const auto covers = [](bool has_field, unsigned value) {
        return [=](acl::Range range) { return has_field && range.first <= value && value <= range.last; };
      };
      const auto scanned = std::ranges::find_if(rules, [&](const acl::Rule& rule) {
        return meets(rule.protocols, [&](unsigned listed) { return listed == protocol; }) &&
               meets(rule.dscps, covers(true, ip.dscp)) && meets(rule.source_ports, covers(protocol != 1, ports[0])) &&
               meets(rule.destination_ports, covers(protocol != 1, ports[1])) && meets(rule.sources, holds(ip.from)) &&
               meets(rule.destinations, holds(ip.to));
      });
      Octets frame = to_out(ip_packet(ip, protocol, be16(ports[0]) + be16(ports[1]) + filler(16)));
      const std::size_t match = index.first_match(acl::fields_of(frame));
      ASSERT_EQ(match, scanned - rules.begin()) << "seed " << seed;
      if (match < rules.size()) words_matched.insert(match / acl::rules_in_a_word);
    }
  }
  EXPECT_GE(words_matched.size(), 4);
}

}  // namespace
}  // namespace weft::test
