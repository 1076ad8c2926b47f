// Holds weft trace to what the switch then does with the same frame, over random configurations with EVPN's ARP
// suppression, ACLs, partition keys, edge DCQCN and the edge transport.
#include <fmt/format.h>

#include <regex>
#include <set>

#include "mgmt/trace/trace.hpp"
#include "tests/control/bgp_rig.hpp"
#include "tests/support/dice.hpp"

namespace weft::test {
namespace {

/// p1 is the uplink, p2 is routed, and the rest are in VLAN 10 or 20. Hosts 1 to 4 are in 10.0.VLAN.0/24.
constexpr unsigned traced_ports = 6;
constexpr const char* own_vtep = "10.255.0.1";
const std::string router_mac = station(0xf0);

std::string host_address(bool ipv6, unsigned subnet, unsigned host) {
  return fmt::format(fmt::runtime(ipv6 ? "fd00:{}::{}" : "10.0.{}.{}"), subnet, host);
}

std::string random_rules(Dice& dice) {
  std::string rules;
  for (unsigned count = 1 + dice.below(4); count > 0; --count) {
    rules += std::string{"{action: "} + dice.among({"permit", "deny", "deny"});
    rules += dice.among({", src: [10.0.10.0/30, 'fd00:20::/64']", ", dst: [10.0.20.0/24, 'fd00:10::2']", ", dscp: 26",
                         ", src: 10.255.0.3", ", dst_port: [53, 4791]"});
    rules += dice.maybe("protocol", {"udp", "[tcp, udp]"}) + "}, ";
  }
  return "[" + rules + "]";
}

std::string random_leaf(Dice& dice, bool evpn) {
  const bool has_transport = dice.one_in(2);
  std::string text = fmt::format("loopback: {}\nacls: {{one: {}, ", own_vtep, random_rules(dice));
  text += "two: " + random_rules(dice) + "}\nports:\n";
  for (unsigned port = 1; port <= traced_ports; ++port) {
    text += fmt::format("  p{}: {{mac: '{}', ", port, router_mac);
    text += port <= 2 ? fmt::format("address: [10.0.{0}.254/24, 'fd00:{0}::254/64']", port)
                      : dice.among({"vlan: 10", "vlan: 10", "vlan: 20", "trunk: [10, 20]"});
    text += dice.maybe("mtu", {"1400", "1500"});
    text += dice.maybe("acl", {"one", "two"});
    // The edge transport leaves routed ports no lossless priority, which DCQCN needs.
    if (port > 2 || !has_transport) text += dice.maybe("dcqcn", {"true"});
    if (dice.one_in(3)) text += dice.maybe("pkeys", {"[0xffff]", "[0x8001]"});
    text += "}\n";
  }
  text += "vlans:\n";
  for (const unsigned vlan : {10, 20}) {
    text += fmt::format("  {0}: {{vni: {0}, gateway: [10.0.{0}.254/24, 'fd00:{0}::254/64'], gateway_mac: '{1}'", vlan,
                        router_mac);
    if (!evpn) text += fmt::format(", flood: [10.255.0.2, 10.255.0.3], macs: {{'{}': 10.255.0.2}}", station(4));
    text += "}\n";
  }
  text += fmt::format("routes: {{10.255.0.0/24: 10.0.1.1}}\nneighbors: {{10.0.1.1: '{}'}}\n", station(0xf1));
  if (has_transport) text += "overlay: {transport: uet, peers: [10.255.0.2]}\n";
  if (!evpn) return text;
  return text + "bgp: {asn: 65001, peers: {10.0.1.1: {asn: 65000}}" +
         dice.among({"", "", ", evpn: {arp_suppression: false}"}) + "}\n";
}

/// Two VTEPs are in both VLANs. Host 4 is behind the first, and host 3 of VLAN 20 behind the second.
void announce_remote_hosts(BgpRig& rig) {
  rig.establish(0, 65000);
  for (const unsigned vni : {10U, 20U}) {
    for (const char* vtep : {"10.255.0.2", "10.255.0.3"})
      rig.announce({.type = bgp::RouteType::inclusive_multicast, .vtep = vtep, .vni = vni});
    for (const bool ipv6 : {false, true})
      rig.announce({.mac = station(4), .ip = host_address(ipv6, vni, 4), .vni = vni});
  }
  rig.announce({.vtep = "10.255.0.3", .mac = station(3), .ip = host_address(false, 20, 3), .vni = 20});
}

/// A host's frame that holds `mark`, by which its copies are told from all else that the switch sends.
Octets marked_frame(Dice& dice, unsigned subnet, const Octets& mark) {
  const bool ipv6 = dice.one_in(3);
  const unsigned sender = 1 + dice.below(3);
  const unsigned receiver = 1 + dice.below(5);
  Ip ip{host_address(ipv6, subnet, sender),
        host_address(ipv6, dice.among({subnet, subnet, 2U, 10U, 20U, 99U}), receiver)};
  ip.dscp = dice.among({0U, 26U});
  ip.ecn = dice.among({not_ect, ect0});
  ip.ttl = dice.one_in(12) ? 1 : 64;
  ip.fragment = dice.among({0x4000U, 0U});
  const Link link{station(sender), dice.one_in(3) ? router_mac : station(receiver)};
  const Octets payload = mark + filler(dice.one_in(6) ? 1380 : 32);
  switch (dice.below(8)) {
    case 0:
    case 1: return who_has(link.from, {ip.from, host_address(ipv6, subnet, dice.among({receiver, 4U, 254U}))}) + mark;
    case 2: return link.carrying(tcp(ip, 1, 0x10, payload));
    case 3:
    case 4: {
      const Octets send_only = Octets{4, 0} + be16(dice.among({0xffffU, 0x8001U})) + be32(17) + be32(0);
      return link.carrying(udp(ip, 50'000, 4791, send_only + payload, UdpChecksum::zero));
    }
    case 5: return Link{link.from, everyone}.carrying(0x88b5, payload);
    default: return link.carrying(udp(ip, 1000, dice.among({53U, 54U}), payload));
  }
}

Octets marked_arrival(Dice& dice, const PortLayout& port, const Octets& mark) {
  if (port.name == "p2") return marked_frame(dice, 2, mark);
  const unsigned vlan = port.untagged != no_vlan ? port.untagged : dice.among({10U, 20U});
  const Octets frame = marked_frame(dice, vlan, mark);
  if (port.name != "p1") return port.untagged == no_vlan ? tagged(frame, vlan) : frame;
  return Link{station(0xf1), router_mac}.carrying(
      vxlan({dice.among({"10.255.0.2", "10.255.0.3"}), own_vtep}, vlan, frame));
}

/// Where a frame that left by `port` is bound, in a trace's words. Nothing for an ICMP error, which only quotes a
/// frame.
std::optional<std::string> destination_of(const std::string& port, Octets frame) {
  const IpView ip = IpView::in_frame(frame);
  if (!ip) return port;
  if (ip.protocol() == ip_protocol::icmp || (ip.protocol() == ip_protocol::icmpv6 && ip.payload()[0] < 128)) return {};
  if (to_text(ip.source()) != own_vtep) return port;
  if (frame.word_at(36) != 4789) return "the edge transport";
  return destination_of("VTEP " + to_text(ip.destination()), frame.slice(50));
}

std::multiset<std::string> destinations_of(const Output& output, const Octets& mark) {
  std::multiset<std::string> destinations;
  for (const auto& [port, frames] : output) {
    for (const Octets& frame : frames) {
      if (std::ranges::search(frame, mark).empty()) continue;
      if (const auto destination = destination_of(port, frame)) destinations.insert(*destination);
    }
  }
  return destinations;
}

std::multiset<std::string> foretold_destinations(const Trace& trace) {
  if (trace.exit)
    return {*destination_of("p" + std::to_string(*trace.exit + 1), Octets(trace.frame.begin(), trace.frame.end()))};
  if (trace.outcome != "flooded") return {};
  static const std::regex destination{R"(\bp\d|VTEP [\d.]+)"};
  const std::string& text = trace.decisions.back().text;
  return {std::sregex_token_iterator{text.begin(), text.end(), destination}, std::sregex_token_iterator{}};
}

/// The drops since `before`, but for the edge transport's, which come when it gives up on its silent peer.
Drops drops_since(const DropCounts& before, const DropCounts& after) {
  Drops drops;
  for (const DropReason& reason : drop_reasons) {
    if (after[reason.drop] > before[reason.drop] && reason.drop != Drop::uet_peer_lost)
      drops[std::string{reason.name}] = after[reason.drop] - before[reason.drop];
  }
  return drops;
}

std::string text_of(const Trace& trace) {
  std::string text;
  for (const auto& [stage, words] : trace.decisions) text += fmt::format("\n{}: {}", stage, words);
  return text;
}

/// Traces frames, and offers each to the switch. It adds the outcomes, drops and stages that it meets to `seen`.
void hold_traces_to_switch(auto& rig, auto now, Dice& dice, std::set<std::string>& seen) {
  for (unsigned step = 0; step < 80 && !testing::Test::HasFailure(); ++step) {
    const auto port = static_cast<PortId>(dice.below(traced_ports));
    const PortLayout& layout = rig.node().plan().layout.ports[port];
    const Octets mark = be32(0xfeed'face) + be32(step);
    const Octets frame = padded(marked_arrival(dice, layout, mark));
    const SwitchReport before = rig.node().report(now());
    const Trace trace = trace_frame(rig.node().controller(), before, port, frame);
    SCOPED_TRACE(testing::PrintToString(frame) + text_of(trace));

    const auto neighbors = rig.node().controller().tables().neighbors;
    Output output = rig.offer(layout.name, frame);
    const SwitchReport after = rig.node().report(now());

    std::multiset<std::string> destinations = destinations_of(output, mark);
    if (trace.outcome == "sprayed") {
      // The peer is silent, so the transport keeps the frame, and may not have sent it yet.
      destinations.erase("the edge transport");
      EXPECT_GT(after.totals.in_flight + after.totals.dropped, before.totals.in_flight + before.totals.dropped);
    }
    EXPECT_EQ(destinations, foretold_destinations(trace));
    if (trace.exit) {
      EXPECT_THAT(output["p" + std::to_string(*trace.exit + 1)],
                  testing::Contains(Octets(trace.frame.begin(), trace.frame.end())));
    }
    const Drops drops = drops_since(before.drops, after.drops);
    const std::string reason{trace.reason ? drop_reasons.at(static_cast<std::size_t>(*trace.reason)).name : ""};
    if (text_of(trace).find("the copy for") != std::string::npos) {
      EXPECT_THAT(drops, testing::Not(testing::IsEmpty()));
    } else if (rig.node().controller().tables().neighbors == neighbors) {  // a new neighbour releases held frames
      EXPECT_EQ(drops, trace.reason ? (Drops{{reason, 1}}) : Drops{});
    }
    seen.insert({trace.outcome, reason});
    for (const auto& decision : trace.decisions) seen.insert(decision.stage);
    if (text_of(trace).find("no VTEP is asked") != std::string::npos) seen.insert("suppressed");
  }
}

using TraceAgainstSwitch = OnShards;
INSTANTIATE_TEST_SUITE_P(Shards, TraceAgainstSwitch, one_and_two());

TEST_P(TraceAgainstSwitch, BothSendAFrameToTheSamePlacesOrDropItForTheSameReason) {
  constexpr unsigned cases = 40;
  const unsigned first = first_seed(GetParam(), cases);
  std::set<std::string> seen;
  for (unsigned seed = first; seed < first + cases && !HasFailure(); ++seed) {
    Dice dice{seed};
    const bool evpn = dice.one_in(2);
    const std::string yaml = random_leaf(dice, evpn);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + yaml);
    if (evpn) {
      // A replay has no BGP sessions, so this rig drives the same virtual switch, and speaks for a peer.
      BgpRig rig{yaml, {}, GetParam()};
      announce_remote_hosts(rig);
      hold_traces_to_switch(rig, [&] { return rig.now; }, dice, seen);
    } else {
      Bench replay = bench_of(yaml, {.senders = Replay::Senders::ignore_pause});
      hold_traces_to_switch(replay, [&] { return Time{replay.now()}; }, dice, seen);
    }
  }
  EXPECT_THAT(seen, testing::IsSupersetOf({"sent", "sprayed", "flooded", "held", "local", "suppressed", "acl",
                                           "acl_denied", "dcqcn", "partition_violation", "decapsulate", "mtu"}));
}

}  // namespace
}  // namespace weft::test
