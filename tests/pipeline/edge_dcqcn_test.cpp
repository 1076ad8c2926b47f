#include <random>

#include "pipeline/features/edge_dcqcn/dcqcn_port.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"
#include "transport/roce/icrc.hpp"

namespace weft::test {
namespace {

using roce::Opcode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

constexpr std::size_t payload_size = 1168;  // 10,000 bits on the wire, over IPv4
constexpr unsigned echo_port = 4791;
constexpr ReportExtras all_flows{2 * edge::flow_quota.common};

struct Roce {
  unsigned from = 1;
  unsigned to = 2;
  Opcode opcode = Opcode::send_middle;
  unsigned qp = 0x22;
  unsigned psn = 0;
  bool ack_request = false;
  unsigned dscp = roce_dscp;
  unsigned ecn = ect0;
  unsigned source_port = 0xc001;
  unsigned partition = 0xffff;
  bool ipv6 = false;
  Octets rest = filler(payload_size);

  std::string address(unsigned host) const { return (ipv6 ? "2001:db8:1::" : "10.0.0.") + std::to_string(host); }

  Octets frame() const {
    const Octets bth = be16(static_cast<std::size_t>(opcode) << 8) + be16(partition) +
                       be32(qp | (opcode == Opcode::cnp ? 1U << 30 : 0)) + be32(psn | (ack_request ? 1U << 31 : 0));
    const Ip ip{address(from), address(to), dscp, ecn};
    Octets whole = Link{station(from), station(to)}.carrying(
        udp(ip, source_port, roce::udp_port, bth + rest + be32(0), UdpChecksum::zero));
    roce::seal(whole);
    return whole;
  }

  Roce back(Opcode answer, unsigned to_qp, Octets headers) const {
    return {to, from, answer, to_qp, psn, false, dscp, ect0, source_port, partition, ipv6, std::move(headers)};
  }
  Roce ack(unsigned to_qp) const { return back(Opcode::acknowledge, to_qp, be32(0x1f000001)); }
  Roce cnp(unsigned to_qp) const {
    Roce notice = back(Opcode::cnp, to_qp, Octets(16));
    notice.psn = notice.source_port = 0;
    notice.dscp = 48;
    return notice;
  }
  Roce echo() const {
    Roce notice = cnp(qp);
    notice.source_port = echo_port;
    notice.partition = 0;
    return notice;
  }
  Roce marked() const {
    Roce copy = *this;
    copy.ecn = ce;
    return copy;
  }
};

/// Hosts 1 to 3 on 10G ports, of which those named have DCQCN. A cut lasts a second unless a test says otherwise.
BenchOptions edge_on(std::initializer_list<const char*> ports, const std::string& keys = "rate_timer: 1s") {
  BenchOptions options;
  for (const char* port : ports) options.settings.push_back(std::string{"ports."} + port + ".dcqcn={" + keys + "}");
  return options;
}
const std::string three_hosts = star(3, "speed: 10G");

std::vector<edge::FlowReport> flows_of(Bench& bench) { return bench.node().report(Time{bench.now()}, all_flows).flows; }
EdgeCounters edge_counters(Bench& bench, PortId port) { return bench.report().ports[port].counters.edge; }

class EdgeDcqcn : public OnShards {};
INSTANTIATE_TEST_SUITE_P(Shards, EdgeDcqcn, one_and_two());

TEST_P(EdgeDcqcn, MakesRoceLosslessAndEcnCapableAndLeavesTheRest) {
  Bench bench = bench_of(three_hosts, edge_on({"p1"}));
  for (const bool ipv6 : {false, true}) {
    EXPECT_EQ(bench.offer("p1", Roce{.dscp = 0, .ecn = not_ect, .ipv6 = ipv6}.frame()),
              (Output{{"p2", {Roce{.ipv6 = ipv6}.frame()}}}));
  }
  EXPECT_EQ(bench.counters("p2", 3).tx_frames, 2);
  Octets cut_short = Roce{.dscp = 0}.frame().slice(0, 200);
  for (const Octets& unchanged : {Roce{.dscp = 25, .ecn = ect1}.frame(), Roce{.from = 2, .to = 1}.cnp(5).frame(),
                                  frame_of({.from = 1, .to = 2, .dscp = 0, .ecn = not_ect}), cut_short}) {
    EXPECT_EQ(bench.offer("p1", unchanged), (Output{{"p2", {unchanged}}}));
  }
}

TEST_P(EdgeDcqcn, EchoesAMarkOncePerIntervalWhileThePairingIsUnknown) {
  Bench bench = bench_of(three_hosts, edge_on({"p2"}, "cnp_interval: 10us"));
  for (const bool ipv6 : {false, true}) {
    const Roce data{.ecn = ce, .ipv6 = ipv6};
    bench.stream("p1", data.frame(), 15, bench.now(), 2us);
    bench.run_for(1ms);
    EXPECT_EQ(bench.take(), (Output{{"p1", {3, data.echo().frame()}}, {"p2", {15, data.frame()}}}));
  }
  EXPECT_EQ(bench.counters("p2", 3).cnps_sent, 6);
  EXPECT_EQ(edge_counters(bench, 1).cnps_echoed, 6);
  EXPECT_THAT(bench.offer("p1", Roce{.from = 2, .to = 1}.ack(7).marked().frame()), ElementsAre(Key("p2")));
}

TEST_P(EdgeDcqcn, LearnsTheSendersQueuePairFromAnAcknowledgement) {
  Bench bench = bench_of(three_hosts, edge_on({"p2"}));
  // Both connections start at PSN 0.
  const Roce one{.qp = 0x21, .ack_request = true, .source_port = 0xc001};
  const Roce two{.qp = 0x22, .ack_request = true, .source_port = 0xc002};
  for (const Roce& request : {one, two}) bench.offer("p1", request.frame());
  for (const Roce& ack : {one.ack(0x11), two.ack(0x12)}) bench.offer("p2", ack.frame());
  EXPECT_THAT(bench.offer("p1", one.marked().frame())["p1"], ElementsAre(one.cnp(0x11).frame()));
  EXPECT_THAT(bench.offer("p1", two.marked().frame())["p1"], ElementsAre(two.cnp(0x12).frame()));

  bench.offer("p2", one.ack(0x13).frame());
  EXPECT_THAT(bench.offer("p1", one.marked().frame())["p1"], ElementsAre(one.cnp(0x13).frame()));
  bench.run_for(11s);
  EXPECT_THAT(bench.offer("p1", one.marked().frame())["p1"], ElementsAre(one.echo().frame()));
}

TEST_P(EdgeDcqcn, PairsByPsnAloneOnlyWhenThatIsUnambiguous) {
  Bench bench = bench_of(three_hosts, edge_on({"p2"}));
  Roce one{.qp = 0x21, .ack_request = true};
  const auto acknowledge_from_another_port = [&] {
    Roce ack = one.ack(0x11);
    ack.source_port = 0xcfff;
    bench.offer("p2", ack.frame());
  };
  bench.offer("p1", one.frame());
  bench.offer("p1", Roce{.qp = 0x22, .ack_request = true}.frame());
  acknowledge_from_another_port();
  one.psn = 1;
  EXPECT_THAT(bench.offer("p1", one.marked().frame())["p1"], ElementsAre(one.echo().frame()));
  acknowledge_from_another_port();
  EXPECT_THAT(bench.offer("p1", one.marked().frame())["p1"], ElementsAre(one.cnp(0x11).frame()));
}

TEST_P(EdgeDcqcn, LearnsFromReadsDatagramsAndTheConnectionManager) {
  Bench bench = bench_of(three_hosts, edge_on({"p2"}));
  const Roce read{.from = 2, .to = 1, .opcode = Opcode::read_request, .qp = 0x11, .rest = filler(16)};
  const Roce response = read.back(Opcode::read_response_only, 0x21, filler(64)).marked();
  bench.offer("p2", read.frame());
  EXPECT_THAT(bench.offer("p1", response.frame())["p1"], ElementsAre(response.cnp(0x11).frame()));

  const Roce datagram{.opcode = Opcode::ud_send, .qp = 0x22, .ecn = ce, .rest = be32(7) + be32(0x12) + filler(64)};
  EXPECT_THAT(bench.offer("p1", datagram.frame())["p1"], ElementsAre(datagram.cnp(0x12).frame()));

  const auto message = [](unsigned attribute, const Octets& fields) {
    const Octets header = be32(0x01070203) + Octets(12) + be16(attribute) + Octets(6);
    return be32(0x80010000) + be32(1) + header + fields + Octets(232 - fields.size());
  };
  const Roce request{.opcode = Opcode::ud_send, .qp = 1, .rest = message(0x10, be32(77) + Octets(28) + be32(0x1304))};
  bench.offer("p1", request.frame());
  bench.offer("p2",
              request.back(Opcode::ud_send, 1, message(0x13, be32(5) + be32(77) + be32(0) + be32(0x2300))).frame());
  const Roce connected{.qp = 0x23, .ecn = ce};
  EXPECT_THAT(bench.offer("p1", connected.frame())["p1"], ElementsAre(connected.cnp(0x13).frame()));
}

TEST_P(EdgeDcqcn, HidesMarksFromAHostThatSendsItsOwnCnps) {
  Bench bench = bench_of(three_hosts, edge_on({"p2"}));
  const Roce data;
  bench.offer("p2", data.cnp(0x11).frame());
  EXPECT_EQ(bench.offer("p1", data.marked().frame()), (Output{{"p1", {data.echo().frame()}}, {"p2", {data.frame()}}}));
}

TEST_P(EdgeDcqcn, AnswersNoMarkOnAFloodedFrame) {
  Bench bench = bench_of(three_hosts, edge_on({"p2", "p3"}));
  EXPECT_THAT(bench.offer("p1", Roce{.to = 9, .ecn = ce}.frame()), ElementsAre(Key("p2"), Key("p3")));
}

TEST_P(EdgeDcqcn, ACnpHalvesOneFlowAndPausesItsHostWithoutLoss) {
  Bench bench = bench_of(three_hosts, edge_on({"p1"}));
  const Roce data{.dscp = 0, .ecn = not_ect};
  bench.offer("p1", data.frame());
  bench.offer("p1", Roce{.to = 3}.frame());
  EXPECT_THAT(bench.offer("p2", data.echo().frame()), IsEmpty());
  EXPECT_THAT(flows_of(bench), ElementsAre(testing::Field(&edge::FlowReport::rate, gbps(5)),
                                           testing::Field(&edge::FlowReport::rate, gbps(10))));

  bench.stream("p1", data.frame(), 2000, bench.now());
  bench.run_for(1ms);
  const SwitchTotals midway = bench.report().totals;
  EXPECT_GT(midway.in_flight, 0);
  EXPECT_EQ(midway.received + midway.generated, midway.sent + midway.consumed + midway.in_flight);
  bench.run_until_idle();
  const std::vector<Departure>& sent = bench.departures("p2");
  ASSERT_THAT(sent, SizeIs(2001));
  EXPECT_EQ(sent.back().time - sent[1].time, 1999 * 2us);
  EXPECT_THAT(bench.drops(), IsEmpty());
  // The host sends in priority 0, so that is the pause it obeys.
  EXPECT_GT(bench.counters("p1", 0).pauses_sent, 0);
  EXPECT_LT(bench.counters("p1", 3).peak_ingress, kilobytes(50));
}

TEST_P(EdgeDcqcn, AHostThatIgnoresPauseLosesFramesByName) {
  BenchOptions options = edge_on({"p1"}, "max_rate: 1G");
  options.senders = Replay::Senders::ignore_pause;
  Bench bench = bench_of(three_hosts, options);
  bench.stream("p1", Roce{}.frame(), 2000);
  bench.run_until_idle();
  EXPECT_EQ(bench.drops(), (Drops{{"headroom_overrun", 2000 - bench.departures("p2").size()}}));
}

TEST_P(EdgeDcqcn, ADeeplyCutFlowSpeedsUpWhileItsFramesWait) {
  Bench bench = bench_of(three_hosts, edge_on({"p1"},
                                              "variant: nvidia, first_cnp_rate: 3M, rate_timer: 10us, "
                                              "fast_recovery_steps: 0, additive_increase: 5G"));
  const Octets frame = Roce{}.frame();
  bench.offer("p1", frame);
  bench.burst("p2", {Roce{}.echo().frame()});
  bench.run_for(1us);
  bench.burst("p1", {frame, frame});
  bench.run_for(8us);
  EXPECT_THAT(bench.take()["p2"], SizeIs(1));
  bench.run_for(2us);
  EXPECT_THAT(bench.take()["p2"], SizeIs(1));
}

TEST_P(EdgeDcqcn, EachOfAThousandFlowsKeepsItsOwnGapToTheNanosecond) {
  constexpr unsigned flows = 1000;
  constexpr unsigned rounds = 4;
  Bench bench =
      bench_of(star(2, "speed: 800G") + "qos: {buffer: 64MB}\n", edge_on({"p1"}, "min_rate: 1M, max_rate: 1M"));
  // At 1M, a byte takes 8 us. The flows start 10 ns apart, so that no two frames ever meet on the link.
  const auto frame_of_flow = [](unsigned flow) {
    return Roce{.qp = flow / 2, .ipv6 = flow % 2 == 1, .rest = filler(4 + 4 * (flow * 7 % 50))}.frame();
  };
  std::map<Octets, std::vector<Duration>> expected;
  for (unsigned flow = 0; flow < flows; ++flow) {
    const Octets frame = frame_of_flow(flow);
    for (unsigned round = 0; round < rounds; ++round)
      expected[frame].push_back(bench.now() + round * (wire_size(frame.size()) / mbps(1)));
    bench.burst("p1", std::vector(rounds, frame));
    bench.run_for(10ns);
  }
  bench.run_until_idle();
  std::map<Octets, std::vector<Duration>> sent;
  for (const Departure& departure : bench.departures("p2")) sent[departure.frame].push_back(departure.time);
  for (const auto& [frame, times] : expected) ASSERT_EQ(sent[frame], times);
  EXPECT_EQ(edge_counters(bench, 0).frames_paced, flows * (rounds - 1));
}

TEST_P(EdgeDcqcn, FlowsThatDifferInOneFieldAreApart) {
  Bench bench = bench_of("ports: {p1: {trunk: [10, 20], speed: 10G, dcqcn: true}, p2: {trunk: [10, 20], speed: 10G}}");
  for (int round = 0; round < 2; ++round) {
    for (const bool ipv6 : {false, true}) {
      for (Roce data : {Roce{}, Roce{.from = 3}, Roce{.to = 3}, Roce{.qp = 0x800022}}) {
        data.ipv6 = ipv6;
        for (const unsigned vlan : {10, 20}) bench.offer("p1", tagged(data.frame(), vlan));
      }
    }
  }
  EXPECT_THAT(flows_of(bench), testing::AllOf(SizeIs(16), testing::Each(testing::Field(&edge::FlowReport::frames, 2))));
}

TEST(EdgeDcqcnShapes, AFrameFaresTheSameWhateverCameBeforeIt) {
  const Roce data{.rest = filler(8)};
  std::vector<Octets> variants{data.frame().slice(0, data.frame().size() - 1)};
  for (std::size_t bit = 8 * mac_pair_size; bit < 8 * roce::payload_offset(Family::ipv4, data.opcode); ++bit)
    variants.emplace_back(data.frame())[bit / 8] ^= 1U << bit % 8;
  // A rate that is far too low makes each frame that is taken for RoCE wait.
  Bench after_twin{three_hosts, edge_on({"p1"}, "min_rate: 1M, max_rate: 1M")};
  Bench after_other{three_hosts, edge_on({"p1"}, "min_rate: 1M, max_rate: 1M")};
  for (unsigned index = 0; index < variants.size(); ++index) {
    SCOPED_TRACE(index);
    const auto fate = [&](Bench& bench, const Roce& before) {
      bench.burst("p1", {before.frame(), variants[index]});
      bench.run_for(3ms);
      Output output = bench.take();
      std::erase(output["p2"], before.frame());
      std::erase(output["p2"], data.frame());
      bench.offer("p2", data.ack(0x100 + index).frame());
      const EdgeCounters counters = edge_counters(bench, 0);
      return std::tuple{output, counters.frames_paced, counters.pairings_learned};
    };
    const auto twins = fate(after_twin, data);
    const auto others = fate(after_other, Roce{.rest = filler(16)});
    ASSERT_EQ(twins, others);
  }
  EXPECT_GT(edge_counters(after_twin, 0).pairings_learned, 0);
}

TEST(EdgeDcqcnBursts, AreChargedPacedAndDroppedAsTheirFramesAreOneByOne) {
  constexpr std::array opcodes{Opcode::send_middle, Opcode::send_middle, Opcode::read_response_middle,
                               Opcode::acknowledge};
  constexpr std::array limits{"{pfc: true}", "{pfc: true, xoff: 40KB, xon: 20KB}", "{pfc: true, alpha: 8}"};
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    BenchOptions options = edge_on({"p1"}, "min_rate: 1M, max_rate: 100M");
    for (const char* priority : {"3", "4"})
      options.settings.push_back(std::string{"qos.priorities."} + priority + "=" + limits[seed % limits.size()]);
    options.settings.emplace_back("qos.priorities.4.dscp=32");
    const std::string yaml = star(2, "speed: 100G, mtu: 4200") + "qos: {buffer: 1MB}\n";
    Bench whole{yaml, options};
    Bench singly{yaml, options};
    std::mt19937 random{seed};
    for (unsigned step = 0; step < 60; ++step) {
      std::vector<Octets> frames;
      const unsigned dscp = random() % 2 == 0 ? roce_dscp : 32;
      while (frames.size() < Burst::capacity) {
        const Opcode opcode = opcodes[step % 2 == 0 ? 0 : random() % opcodes.size()];
        const std::size_t size = opcode == Opcode::acknowledge ? 4 : step % 3 == 0 ? 4096 : 4 * (random() % 100);
        const auto qp = static_cast<unsigned>(random() % 8);
        frames.push_back(
            Roce{.opcode = opcode, .qp = qp, .psn = step, .dscp = qp == 0 ? 32 : dscp, .rest = filler(size)}.frame());
      }
      whole.burst("p1", frames);
      for (const Octets& frame : frames) singly.burst("p1", {frame});
      for (Bench* bench : {&whole, &singly}) bench->run_for(50us);
      for (const Priority priority : {3, 4}) {
        ASSERT_EQ(whole.state("p1", priority).ingress, singly.state("p1", priority).ingress);
        ASSERT_EQ(whole.state("p1", priority).headroom, singly.state("p1", priority).headroom);
      }
    }
    for (Bench* bench : {&whole, &singly}) bench->run_until_idle();
    EXPECT_THAT(whole.drops(), ElementsAre(Key("headroom_overrun")));
    EXPECT_EQ(whole.drops(), singly.drops());
    EXPECT_TRUE(whole.take() == singly.take());
    for (const Priority priority : {3, 4}) {
      EXPECT_GT(whole.counters("p1", priority).peak_headroom, Bytes{});
      EXPECT_EQ(whole.counters("p1", priority).pauses_sent, singly.counters("p1", priority).pauses_sent);
    }
  }
}

TEST_P(EdgeDcqcn, ConsumesARealCnpForItsFlowAndPassesOnAnyOther) {
  Bench bench = bench_of(three_hosts, edge_on({"p1"}));
  const Roce data{.ack_request = true};
  bench.offer("p1", data.frame());
  EXPECT_THAT(bench.offer("p2", data.cnp(0x11).frame()), ElementsAre(Key("p1")));
  EXPECT_THAT(bench.offer("p2", Roce{.qp = 0x99}.echo().frame()), IsEmpty());
  bench.offer("p2", data.ack(0x11).frame());
  EXPECT_THAT(bench.offer("p2", data.cnp(0x11).frame()), IsEmpty());
  EXPECT_EQ(flows_of(bench).at(0).rate, gbps(5));
  EXPECT_EQ(edge_counters(bench, 0).cnps_received, 1);
  EXPECT_EQ(edge_counters(bench, 0).cnps_unmatched, 2);
}

TEST_P(EdgeDcqcn, AnAcknowledgementOvertakesRequestsButNotReadResponses) {
  Bench bench = bench_of(three_hosts, edge_on({"p1"}, "max_rate: 100M"));
  const Octets request = Roce{}.frame();
  const Octets response = Roce{.opcode = Opcode::read_response_middle}.frame();
  const Octets ack = Roce{.from = 2, .to = 1}.ack(0x22).frame();
  bench.burst("p1", {request, request, ack, response, ack});
  bench.run_until_idle();
  EXPECT_THAT(bench.take()["p2"], ElementsAre(request, ack, request, response, ack));
}

TEST_P(EdgeDcqcn, FullTablesCountRefusalsAndAgeOut) {
  Bench bench = bench_of(three_hosts, edge_on({"p1", "p2"}, "cnp_interval: 0"));
  const auto offer_flows = [&](unsigned first, std::size_t count) {
    std::vector<Departure> frames;
    for (Roce data{.qp = first, .ecn = ce, .rest = {}}; frames.size() < count; ++data.qp) {
      frames.push_back({bench.now(), data.frame()});
    }
    bench.play("p1", frames);
    bench.run_until_idle();
    EXPECT_THAT(bench.take()["p2"], SizeIs(count));
  };
  offer_flows(2, edge::flow_quota.common + 5);
  EXPECT_THAT(flows_of(bench), SizeIs(edge::flow_quota.common));
  EXPECT_EQ(bench.counters("p2", 3).cnps_sent, edge::flow_quota.common + 5);

  bench.run_for(11s);
  EXPECT_THAT(flows_of(bench), IsEmpty());
  offer_flows(100'000, 100);
  EXPECT_THAT(flows_of(bench), SizeIs(100));
  EXPECT_EQ(edge_counters(bench, 0).flows_refused, 5);
  EXPECT_EQ(edge_counters(bench, 1).pairings_refused, 5);
}

TEST_P(EdgeDcqcn, OneVlansFlowsLeaveAnotherOnTheTrunkItsShare) {
  Bench bench = bench_of("ports: {p1: {trunk: [10, 20], speed: 10G, dcqcn: true}, p2: {trunk: [10, 20], speed: 10G}}");
  const auto refusals_after = [&](unsigned vlan, std::size_t count) {
    std::vector<Departure> frames;
    for (Roce data{.rest = {}}; frames.size() < count; ++data.qp)
      frames.push_back({bench.now(), tagged(data.frame(), vlan)});
    bench.play("p1", frames);
    bench.run_until_idle();
    return edge_counters(bench, 0).flows_refused;
  };
  EXPECT_EQ(refusals_after(10, 17'000), 17'000 - 16'384);
  EXPECT_EQ(refusals_after(20, 2048 + 1), 17'000 - 16'384 + 1);
  bench.run_for(11s);
  // Each refusal sweeps 16 stale entries away, until the common part has room.
  EXPECT_EQ(refusals_after(20, 10'000), 17'000 - 16'384 + 1 + 2048 / 16);
  EXPECT_EQ(refusals_after(20, 10'000), 17'000 - 16'384 + 1 + 2048 / 16);
}

TEST_P(EdgeDcqcn, ClosesTheLoopBetweenARoutedPortAndATaggedGateway) {
  Bench bench = bench_of(R"(
ports:
  p1: {address: 10.0.0.0/31, mac: "02:00:00:00:00:f1", speed: 10G, dcqcn: {rate_timer: 1s}}
  p2: {trunk: [10], speed: 10G, dcqcn: {rate_timer: 1s}}
vlans: {10: {gateway: 10.0.0.3/31, gateway_mac: "02:00:00:00:00:f1", macs: {"02:00:00:00:00:02": p2}}}
neighbors: {10.0.0.1: "02:00:00:00:00:01", 10.0.0.2: "02:00:00:00:00:02"}
)");
  const auto to_router = [](const Roce& data) { return mac_octets(station(0xf1)) + data.frame().slice(6); };
  const Octets east = to_router({.from = 1, .to = 2, .ecn = ce});
  const Octets west = tagged(to_router({.from = 2, .to = 1, .ecn = ce}), 10);
  EXPECT_THAT(bench.offer("p1", east), ElementsAre(Key("p2")));
  EXPECT_THAT(bench.offer("p2", west), ElementsAre(Key("p1")));
  EXPECT_THAT(flows_of(bench),
              testing::AllOf(SizeIs(2), testing::Each(testing::Field(&edge::FlowReport::rate, gbps(5)))));

  bench.burst("p1", {east, east, east});
  bench.burst("p2", {west, west, west});
  bench.run_until_idle();
  Output output = bench.take();
  ASSERT_THAT(output["p2"], SizeIs(3));
  EXPECT_THAT(output["p1"], SizeIs(3));
  EXPECT_THAT(output["p2"], testing::Each(output["p2"][0]));
  EXPECT_EQ(output["p2"][0].word_at(14), 3 << 13 | 10);
  EXPECT_TRUE(roce::icrc_is_valid(IpView::in_frame(output["p2"][2])));
}

TEST(EdgeDcqcnPieces, TwoPieceFramesArePacedAndAnswered) {
  HeapPool pool;
  VirtualSwitch node{plan_of(three_hosts, edge_on({"p1", "p2"}, "max_rate: 1G, cnp_interval: 50us").settings), pool};
  const Packet whole = pool.copy_of(Roce{.dscp = 0, .ecn = ce, .ipv6 = true}.frame());
  for (int copy = 0; copy < 3; ++copy) node.receive(0, whole.share(pool), Time{});
  std::vector<Octets> sent;
  for (Time now{}; now < Time{100us}; now += 1us) {
    Burst burst;
    node.advance(now);
    for (const PortId port : {0, 1}) node.transmit(port, now, burst);
    burst.drain([&](Packet out) { out.copy_to(sent.emplace_back(out.size()).data()); });
  }
  EXPECT_EQ(sent, std::vector(3, Roce{.ecn = ce, .ipv6 = true}.frame()));
  EXPECT_EQ(node.report(Time{1ms}, all_flows).flows.at(0).cnps, 1);
}

TEST(EdgeDcqcnConfig, NeedsALosslessPriorityAndKnownKeys) {
  const auto refusal = [](const std::string& keys) { return testing::ThrowsMessage<InputError>(HasSubstr(keys)); };
  EXPECT_THAT([] { plan_of(star(1, "dcqcn: true, qos: {preset: lossy}")); }, refusal("no lossless priority"));
  EXPECT_THAT([] { plan_of(star(1, "dcqcn: {gain: 1}")); }, refusal("gain"));
  EXPECT_THAT([] { plan_of(star(1, "dcqcn: paper")); }, refusal("neither true nor false"));
  EXPECT_FALSE(plan_of(star(1, "dcqcn: false")).layout.ports[0].dcqcn);
}

/// Hosts 1 to 5 on one leaf and 6 and 7 on another, at 25G, joined by VXLAN over one 100G link.
class TwoLeaves {
 public:
  TwoLeaves(bool dcqcn, std::size_t shards)
      : west{leaf(0, dcqcn), {.deployment = {.shards = shards}}},
        east{leaf(1, dcqcn), {.deployment = {.shards = shards}}} {}

  void run_for(Duration span) {
    for (const Duration end = now_ + span; now_ < end;) {
      now_ += delay;
      carry(east, west, carried_west_);
      carry(west, east, carried_east_);
    }
  }

  Bench west;
  Bench east;

 private:
  static constexpr Duration delay = 500ns;

  static std::string leaf(unsigned side, bool dcqcn) {
    const std::string own = std::to_string(side);
    const std::string other = std::to_string(1 - side);
    std::string ports = "  up: {speed: 100G, address: 10.1.0." + own + "/31, mac: '" + station(0xf0 + side) + "'}\n";
    std::string macs;
    for (unsigned host = 1; host <= 7; ++host) {
      const bool here = (host > 5) == (side == 1);
      if (here) ports += "  " + port_of(host) + ": {vlan: 10, speed: 25G, dcqcn: " + (dcqcn ? "on" : "off") + "}\n";
      macs += "'" + station(host) + "': " + (here ? port_of(host) : "10.1.0." + other) + ", ";
    }
    return "loopback: 10.1.0." + own + "\nports:\n" + ports + "vlans: {10: {vni: 100, macs: {" + macs + "}}}\n" +
           "neighbors: {10.1.0." + other + ": '" + station(0xf1 - side) + "'}\n";
  }

  void carry(Bench& from, Bench& to, std::size_t& next) const {
    for (const auto& sent = from.departures("up"); next < sent.size() && sent[next].time + delay <= now_; ++next) {
      to.run_until(sent[next].time + delay);
      to.burst("up", {sent[next].frame});
    }
    to.run_until(now_);
  }

  Duration now_{};
  std::size_t carried_west_ = 0;
  std::size_t carried_east_ = 0;
};

TEST_P(EdgeDcqcn, AcrossVxlanAnIncastStopsPausingTheFabricAndItsVictimRecovers) {
  struct Outcome {
    std::uint64_t pauses;
    std::uint64_t incast_frames;
    std::uint64_t victim_frames;
  };
  const auto outcome = [](bool dcqcn) {
    TwoLeaves fabric{dcqcn, GetParam()};
    for (unsigned host = 1; host <= 5; ++host) {
      const Roce data{.from = host, .to = host == 5 ? 7U : 6U, .ecn = not_ect, .rest = filler(4096)};
      fabric.west.stream(port_of(host), data.frame(), host == 5 ? 7500 : 3500);
    }
    fabric.run_for(10ms);
    const Outcome result{fabric.east.counters("up", 3).pauses_sent, fabric.east.counters("p6", 3).tx_frames,
                         fabric.east.counters("p7", 3).tx_frames};
    EXPECT_THAT(fabric.west.drops(), IsEmpty());
    EXPECT_THAT(fabric.east.drops(), IsEmpty());
    return result;
  };
  constexpr std::uint64_t frames_at_full_speed = 7480;
  const Outcome alone = outcome(false);
  const Outcome helped = outcome(true);
  EXPECT_LT(10 * helped.pauses, alone.pauses);
  EXPECT_LT(alone.victim_frames, frames_at_full_speed / 2);
  EXPECT_GT(helped.victim_frames, frames_at_full_speed * 8 / 10);
  // DCQCN starts at line rate, so its first cuts overshoot.
  EXPECT_GT(helped.incast_frames, frames_at_full_speed / 3);
}

}  // namespace
}  // namespace weft::test
