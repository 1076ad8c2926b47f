// What a port on a NIC takes from its link's speed.
#include "config/document.hpp"
#include "config/numbering.hpp"
#include "config/switch_file.hpp"
#include "tests/support/bench.hpp"

namespace weft::test {
namespace {

/// A port `nic` with more keys, on a link of this speed, beside a slow port that is on no NIC.
SwitchConfig config_on_link(std::optional<Rate> link, const std::string& keys = "") {
  const std::string yaml =
      "qos: {by_speed: {25G: {priorities: {3: {weight: 7}}}}}\nports:\n"
      "  nic: {attach: 'pci:03:00.0', vlan: 10, " +
      keys +
      "}\n"
      "  slow: {attach: 'tap:slow', vlan: 10, speed: 1G}\n";
  return read_switch_config(parse_document(yaml, "test.yaml"), {}, [link](const Attachment& attachment) {
    return attachment.kind == Attachment::Kind::pci ? link : std::nullopt;
  });
}

Octets roce_between(unsigned from, unsigned to) {
  return Link{station(from), station(to)}.carrying(datagram({"10.0.0.1", "10.0.0.2", 26, ect0}, 1486));
}

/// The time between the first two pauses that a flood from the NIC earns.
Duration pause_refresh(Bench& bench) {
  const std::size_t earlier = bench.departures("nic").size();
  bench.stream("nic", roce_between(1, 2), 600, bench.now());
  bench.run_until_idle();
  return bench.departures("nic").at(earlier + 1).time - bench.departures("nic").at(earlier).time;
}

constexpr const char* deep_pause = "qos: {priorities: {3: {xoff: 600KB, xon: 5KB}}}";

TEST(LinkSpeed, APortWithNoSpeedIsAsIfItsFileGaveTheLinks) {
  for (const Rate link : {gbps(1), gbps(25), gbps(100), gbps(400)}) {
    EXPECT_EQ(describe_config(plan_switch(config_on_link(link, "dcqcn: true"))),
              describe_config(plan_switch(
                  config_on_link({}, "dcqcn: true, speed: " + std::to_string(link.bits_per_second) + "bps"))));
  }
  EXPECT_EQ(plan_switch(config_on_link(gbps(25))).layout.qos.ports[0].priorities[3].weight, 7U);
}

TEST(LinkSpeed, PausesAreRenewedInTimeAfterTheLinkHasChanged) {
  Bench bench{plan_switch(config_on_link(gbps(25), deep_pause))};
  EXPECT_EQ(pause_refresh(bench), 671'078ns);  // half of 65,535 quanta of 512 bits

  SwitchConfig faster = config_on_link(gbps(100), deep_pause);
  keep_numbers(faster, bench.node().plan().config);
  bench.node().reconfigure(plan_change(std::move(faster), bench.node().plan()), Time{bench.now()});
  EXPECT_EQ(pause_refresh(bench), 167'769ns);
}

TEST(LinkSpeed, APortThatIsShapedBelowItsLinkCountsPausesInTheLinksTime) {
  const SwitchPlan plan = plan_switch(config_on_link(gbps(100), std::string{"speed: 10G, "} + deep_pause));
  const PriorityProfile& roce = plan.layout.qos.ports[0].priorities[3];
  EXPECT_EQ(plan.layout.qos.ports[0].speed, gbps(10));
  EXPECT_EQ(roce.ecn->min, kilobytes(30));
  EXPECT_EQ(roce.headroom, plan_switch(config_on_link(gbps(100))).layout.qos.ports[0].priorities[3].headroom);

  Bench bench{plan};
  EXPECT_EQ(pause_refresh(bench), 167'769ns);
  bench.stream("nic", pause_frame(station(1), priority_3, 1000), 1, bench.now());
  bench.run_for(1ms);
  EXPECT_EQ(bench.counters("nic", 3).paused, 5120ns);
}

TEST(LinkSpeed, ASpeedAboveTheLinksIsLoweredWithAWarning) {
  const SwitchPlan plan = plan_switch(config_on_link(gbps(25), "speed: 100G"));
  EXPECT_EQ(plan.layout.qos.ports[0].speed, gbps(25));
  EXPECT_THAT(plan.warnings, testing::ElementsAre(testing::HasSubstr("speed is 100G but the link's is 25G")));
}

}  // namespace
}  // namespace weft::test
