// Labs with parallel links and with several NICs on a host. No file can ask for these, so their topologies are built
// here.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "config/document.hpp"
#include "lab/config/read_lab.hpp"
#include "lab/report/page/page.hpp"
#include "lab/sim/simulation.hpp"

namespace weft::lab {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

using LinkList = std::vector<std::pair<std::string, std::string>>;

/// Every link runs at 100G. The hosts are h0 up to `hosts`, and any other name is a switch.
Topology topology_of(NodeId hosts, const LinkList& links) {
  Topology topology;
  for (NodeId host = 0; host < hosts; ++host) topology.add_host("h" + std::to_string(host));
  const auto node = [&](const std::string& name) {
    return topology.find_node(name) ? topology.node_named(name) : topology.add_switch(name);
  };
  for (const auto& [from, to] : links) {
    const NodeId first = node(from);
    topology.add_link(first, node(to), gbps(100), Duration{1000});
  }
  return topology;
}

/// Two switches that two links join. Each has one host, with two NICs.
Topology doubled_dumbbell() {
  return topology_of(
      2, {{"h0", "west"}, {"h0", "west"}, {"h1", "east"}, {"h1", "east"}, {"west", "east"}, {"west", "east"}});
}

/// Four hosts, each with a NIC on each of two switches that nothing else joins.
Topology two_planes() {
  LinkList links;
  for (const char* plane : {"red", "blue"}) {
    for (const char* host : {"h0", "h1", "h2", "h3"}) links.emplace_back(host, plane);
  }
  return topology_of(4, links);
}

/// A lab on a topology, run to its end with real payloads.
struct LabRun {
  LabRun(const Topology& topology, const std::string& keys)
      : document{parse_value("{topology: {}, " + keys + "}", {"test", {}})},
        lab{read_lab(document, {.memory = megabytes(8000), .whole_frames = true},
                     [&](const Setting& /*given*/, const auto& /*folder*/, Lab& made) { made.topology = topology; })} {}

  const WireResult& wire(const char* name) const { return result.wires[lab.topology.wire_named(name)]; }
  Bytes sent_on(const char* name) const { return wire(name).use.bytes; }
  bool is_complete() const {
    return result.count(FlowState::done) == lab.flows.size() && result.verification.errors() == 0 &&
           result.verification.checked > Bytes{} && result.audit->leftovers == Leftovers{};
  }

  Setting document;
  Lab lab;
  Simulation simulation{lab, {.whole_frames = true, .audit = true, .timeline = true}};
  Result result = simulation.run([] { return true; }, {megabytes(8000), &document});
};

TEST(ParallelLinks, HaveIdsNamesAndAddressesOfTheirOwn) {
  const Topology topology = doubled_dumbbell();
  const Addressing addressing{topology, Family::ipv4};

  std::set<IpAddress> addresses;
  for (WireId wire = 0; wire < topology.wire_count(); ++wire) {
    EXPECT_EQ(topology.wire_named(topology.wire_name(wire)), wire) << topology.wire_name(wire);
    addresses.insert(addressing.address_of(wire));
  }
  EXPECT_EQ(addresses.size(), topology.wire_count());
  EXPECT_EQ(link_of(topology.wire_named("west-east_1")), link_of(topology.wire_named("east-west_1")));
  EXPECT_NE(link_of(topology.wire_named("west-east_1")), link_of(topology.wire_named("west-east")));
  EXPECT_THROW(topology.wire_named("west-east_2"), InputError);
  EXPECT_THROW(topology.wire_named("west-east_0"), InputError);
  EXPECT_EQ(topology.nic_on(topology.wire_named("east-h1_1")), (NicId{1, 1}));
}

TEST(ParallelLinks, KeepTheirNamesInAReport) {
  const LabRun run{doubled_dumbbell(), "workload: {pattern: flow, from: h0, to: h1, size: 10KB}"};

  const Json names = describe_detail(run.lab, run.simulation.timeline(), run.result)["topology"]["parallel_names"];

  EXPECT_EQ(names.size(), 6U);
  EXPECT_EQ(names.at(std::to_string(run.lab.topology.wire_named("east-west_1"))), "east-west_1");
}

class EveryKindOfLab : public testing::TestWithParam<std::string> {};

TEST_P(EveryKindOfLab, UsesBothNicsAndBothLinks) {
  const LabRun run{doubled_dumbbell(),
                   GetParam() + ", workload: {pattern: flow, from: h0, to: h1, size: 100KB, flows: 16}"};

  EXPECT_TRUE(run.is_complete());
  for (const char* name : {"h0-west", "h0-west_1", "east-h1", "east-h1_1"})
    EXPECT_GT(run.sent_on(name), kilobytes(800)) << name;
  for (const char* name : {"west-east", "west-east_1"}) EXPECT_GT(run.sent_on(name), kilobytes(200)) << name;
  // One link alone would need 128 us for these bytes.
  EXPECT_LT(run.result.end, Time{megabytes(1) / gbps(100) * 16 / 10});
  EXPECT_LT(run.result.ideal, run.result.end);
}

TEST_P(EveryKindOfLab, LosesOnlyOneOfTwoParallelLinksToAFault) {
  const LabRun run{doubled_dumbbell(), GetParam() +
                                           ", workload: {pattern: flow, from: h0, to: h1, size: 100KB, flows: 16, "
                                           "start: 1ms}, faults: {link: west-east_1, down: true, at: 10us}"};

  EXPECT_TRUE(run.is_complete());
  EXPECT_GT(run.sent_on("west-east"), kilobytes(1600));
  EXPECT_LT(run.sent_on("west-east_1"), kilobytes(10));
  EXPECT_THAT(run.result.findings,
              Contains(AllOf(Field(&Finding::kind, "dead_link"), Field(&Finding::links, ElementsAre("west-east_1")))));
}

INSTANTIATE_TEST_SUITE_P(NicsAndLinks, EveryKindOfLab,
                         testing::Values("transport: roce", "transport: uet", "transport: infiniband", "routing: bgp",
                                         "tenants: {red: {hosts: all}}"));

TEST(SeveralNics, DoubleTheSpeedOfACollectiveOverTwoPlanes) {
  for (const std::string transport : {"roce", "uet"}) {
    const std::string keys = "transport: " + transport + ", workload: {pattern: all-reduce, size: 2MB, queue_pairs: ";
    const LabRun one_plane{two_planes(), keys + "1}"};
    const LabRun both_planes{two_planes(), keys + "2}"};

    EXPECT_TRUE(one_plane.is_complete() && both_planes.is_complete()) << transport;
    EXPECT_EQ(one_plane.sent_on("h0-blue"), Bytes{}) << transport;
    EXPECT_GT(both_planes.sent_on("h0-blue"), kilobytes(1500)) << transport;
    EXPECT_LT(both_planes.result.end.time_since_epoch(), one_plane.result.end.time_since_epoch() * 6 / 10) << transport;
    EXPECT_LT(both_planes.result.ideal, both_planes.result.end) << transport;
  }
}

TEST(SeveralNics, GiveAReductionTreeOneNicOfEachHost) {
  const LabRun run{two_planes(), "workload: {pattern: all-reduce, size: 200KB, algorithm: in-network}"};

  EXPECT_TRUE(run.is_complete());
  EXPECT_GT(run.sent_on("h3-red"), kilobytes(200));
  EXPECT_EQ(run.sent_on("h3-blue"), Bytes{});
}

TEST(SeveralNics, NeverMakeTheirHostARouter) {
  // The way from west to east through h2 has two links, and the way through the switches has three.
  const Topology topology = topology_of(3, {{"h0", "west"},
                                            {"h1", "east"},
                                            {"h2", "west"},
                                            {"h2", "east"},
                                            {"west", "north"},
                                            {"north", "south"},
                                            {"south", "east"}});
  for (const std::string routing : {"routing: static", "routing: bgp", "transport: infiniband"}) {
    const LabRun run{topology, routing + ", workload: {pattern: flow, from: h0, to: h1, size: 100KB}"};

    EXPECT_TRUE(run.is_complete()) << routing;
    EXPECT_GT(run.sent_on("north-south"), kilobytes(100)) << routing;
    EXPECT_THAT(run.result.drops, IsEmpty()) << routing;
  }
}

TEST(SeveralNics, FailOneAtATime) {
  const LabRun run{two_planes(),
                   "workload: {pattern: flow, from: h0, to: h1, size: 100KB, flows: 2}, "
                   "faults: {link: h1-blue, down: true}"};

  EXPECT_EQ(run.result.flows[0].state, FlowState::done);
  EXPECT_EQ(run.result.flows[1].state, FlowState::failed);
  EXPECT_THAT(run.result.findings,
              Contains(Field(&Finding::text, testing::HasSubstr("h1-blue is down, and no other path is left"))));
}

TEST(SeveralNics, AllHaveTheirHostsFault) {
  const LabRun run{two_planes(),
                   "workload: {pattern: flow, from: h0, to: h1, size: 1MB, flows: 2}, "
                   "faults: {host: h1, receive_rate: 10G}"};

  EXPECT_TRUE(run.is_complete());
  EXPECT_GT(run.wire("red-h1").pauses, 0U);
  EXPECT_GT(run.wire("blue-h1").pauses, 0U);
}

}  // namespace
}  // namespace weft::lab
