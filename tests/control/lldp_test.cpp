#include <numeric>

#include "base/random.hpp"
#include "control/lldp/agent.hpp"
#include "control/lldp/dcbx.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::SizeIs;

const BenchOptions operated{.deployment = {.operated = true}};

Octets hello(unsigned seconds, const Octets& more = {}, unsigned chassis = 1) {
  return padded(Link{station(1), "01:80:c2:00:00:0e"}.carrying(0x88cc, Octets{2, 7, 4} + mac_octets(station(chassis)) +
                                                                           Octets{4, 3, 5, 'e', 0x1b, 6, 2} +
                                                                           be16(seconds) + more + be16(0)));
}

Octets pfc_on(std::uint8_t priorities) { return {0xfe, 6, 0, 0x80, 0xc2, 0x0b, 8, priorities}; }

const std::vector<lldp::Agent::Neighbor>& neighbors_of(Bench& bench) {
  return bench.node().controller().lldp()->neighbors(0);
}

TEST(Lldp, AnAccessPortAnswersAndOthersSpeakFirst) {
  Bench bench{"ports: {a: {vlan: 10}, b: {trunk: [10]}, c: {address: 10.0.0.1/24}, d: {trunk: [10], lldp: false}}",
              operated};
  bench.run_for(61s);
  EXPECT_THAT(bench.take(), ElementsAre(testing::Pair("b", SizeIs(3)), testing::Pair("c", SizeIs(3))));
  const Octets answer = bench.offer("a", hello(120)).at("a").at(0);
  EXPECT_EQ(answer.word_at(12), 0x88cc);
  const Octets expected = pfc_on(1 << 3);
  EXPECT_FALSE(std::ranges::search(answer, expected).empty());
  bench.offer("d", hello(120));
  EXPECT_EQ(bench.drops(), (Drops{{"link_local_protocol", 1}}));
}

TEST(Lldp, ANeighbourLastsAsLongAsItSays) {
  Bench bench{star(2, "mtu: 1500"), operated};
  bench.offer("p1", hello(10));
  bench.run_for(9s);
  EXPECT_EQ(neighbors_of(bench).at(0).message.port, "e?");
  bench.run_for(1s);
  EXPECT_THAT(neighbors_of(bench), IsEmpty());
  for (unsigned chassis = 1; chassis < 20; ++chassis) bench.offer("p1", hello(10, {}, chassis));
  bench.offer("p1", hello(0));
  EXPECT_THAT(neighbors_of(bench), SizeIs(lldp::Agent::max_per_port - 1));
}

TEST(Lldp, ADisagreementLastsUntilEitherEndChanges) {
  const std::string yaml = star(2, "mtu: 1500");
  Bench bench{yaml, operated};
  bench.offer("p1", hello(120, pfc_on(1 << 3 | 1 << 4)));
  EXPECT_THAT(neighbors_of(bench).at(0).disagreements,
              ElementsAre(HasSubstr("priorities 3, 4 and this port on priority 3")));
  reconfigure(bench.node(), yaml, {"qos.priorities.4.pfc=true"}, Time{bench.now()});
  EXPECT_THAT(neighbors_of(bench).at(0).disagreements, IsEmpty());
  bench.run_for(100ms);
  EXPECT_THAT(bench.take(), ElementsAre(Key("p1")));
}

TEST(Lldp, ANeighbourThatKeepsChangingItsMindCannotFloodTheLog) {
  Bench bench{star(2, "mtu: 1500"), operated};
  for (int round = 0; round < 50; ++round) bench.offer("p1", hello(120, pfc_on(1 << (3 + round % 2))));
  EXPECT_THAT(bench.node().event_log().take_log_lines(), SizeIs(1));
}

TEST(Lldp, PortsDisagreeExactlyWhenTheirSettingsDo) {
  const auto port_with = [](const std::string& setting) {
    return plan_of(star(1, "mtu: 1500"), {setting}).layout.qos.ports[0];
  };
  const auto found_in = [&](const std::string& setting) {
    lldp::Message theirs;
    lldp::add_dcbx(theirs, port_with(setting));
    EXPECT_THAT(lldp::disagreements(theirs, port_with(setting)), IsEmpty()) << setting;
    EXPECT_EQ(std::accumulate(theirs.ets->percent.begin(), theirs.ets->percent.end(), 0), 100) << setting;
    return lldp::disagreements(theirs, port_with("ageing=1s"));
  };
  EXPECT_THAT(found_in("qos.priorities.3.weight=7"), IsEmpty());
  EXPECT_THAT(found_in("ports.p1.mtu=9000"), ElementsAre(HasSubstr("9018 bytes")));
  EXPECT_THAT(found_in("qos.priorities.1.dscp=[24]"),
              ElementsAre(HasSubstr("DSCP 24 in priority 1 and this port in 3")));
  EXPECT_THAT(found_in("qos.preset=lossy"), testing::Contains(HasSubstr("PFC on no priority")));
}

TEST(Lldp, DamagedFramesAreNamedDrops) {
  Bench bench{star(2, "lldp: true"), operated};
  bench.run_for(1ms);
  const Octets whole = bench.take().at("p2").at(0);
  Random random{1};
  for (int round = 0; round < 2000; ++round) {
    Octets frame = whole.slice(0, 15 + random.next() % whole.size());
    frame[14 + random.next() % (frame.size() - 14)] = static_cast<std::uint8_t>(random.next());
    bench.offer("p1", frame);
  }
  EXPECT_THAT(bench.drops(), ElementsAre(Key("control_malformed")));
}

}  // namespace
}  // namespace weft::test
