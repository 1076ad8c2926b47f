// Every retry of the edge transport's ends in a delivery or in a named drop.

#include <set>

#include "tests/pipeline/edge_pair.hpp"

namespace weft::test {
namespace {

bool is_tenant_frame(const UetFrame& frame) { return frame.read().ses.opcode == uet::Opcode::tunnel_frame; }

TEST(EdgeProgress, AFirstFrameThatIsLostCostsRoundTripsAndNotMilliseconds) {
  EdgePair pair;
  pair.meddle = [lost = false](EdgePair::Side, PortId, UetFrame& frame) mutable {
    if (is_tenant_frame(frame) && !std::exchange(lost, true)) frame.lose();
  };
  pair.send({.count = 1});
  pair.run_for(300us);
  EXPECT_EQ(pair.report(EdgePair::left).transport.timeouts, 1);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(1)) << "the timeout is 8 base RTTs of 25 us";
}

TEST(EdgeProgress, APeerIsMetThoughEveryPathOfTheFirstHellosIsDead) {
  EdgePair pair;
  pair.meddle = [dead = std::set<uet::Entropy>{}](EdgePair::Side, PortId, UetFrame& frame) mutable {
    if (dead.size() < 16) dead.insert(frame.read().entropy);
    if (dead.contains(frame.read().entropy)) frame.lose();
  };
  pair.send({.count = 10});
  pair.run_for(5ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(10));
}

TEST(EdgeProgress, AFrameThatCannotArriveIsGivenUpThoughLaterOnesAreRefusedForRoom) {
  EdgePair pair{1, {"overlay.buffer=100KB", "overlay.base_rtt=1ms"}};
  pair.meddle = [](EdgePair::Side, PortId, UetFrame& frame) {
    if (frame.bytes.size() > 3000) frame.lose();
  };
  pair.send({.count = 1, .size = 4000});
  pair.send({.count = 100});
  pair.run_for(10s);
  EXPECT_GT(pair.report(EdgePair::left).transport.refusals, 0);
  EXPECT_THAT(pair.drops(EdgePair::left), testing::Contains(testing::Key("uet_peer_lost")));
  EXPECT_EQ(pair.report(EdgePair::left).totals.in_flight, 0);
}

TEST(EdgeProgress, UnderAnyLastingFaultNoFrameIsHeldForEver) {
  std::size_t delivered = 0;
  std::uint64_t given_up = 0;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed};
    EdgePair pair;
    pair.meddle = [trims = seed % 2 == 0, victims = seed / 2 % 6, salt = random.next(), spared = random.next() % 40](
                      EdgePair::Side from, PortId /*port*/, UetFrame& frame) mutable {
      if (spared > 0) return void(--spared);
      const uet::Received packet = frame.read();
      const std::array is_victim{from == EdgePair::left,
                                 from == EdgePair::right,
                                 frame.bytes.size() > 1000,
                                 packet.pds.is_request() && mix(packet.pds.psn.value(), salt) % 8 == 0,
                                 mix(packet.entropy, salt + from) % 4 != 0,
                                 packet.pds.type == uet::PdsType::control || packet.pds.is_ack()};
      if (!is_victim.at(victims)) return;
      if (trims) {
        frame.trim();
      } else {
        frame.lose();
      }
    };
    pair.send({.count = 2});
    pair.send({.count = 4, .size = 100});
    pair.run_for(60s);
    for (const EdgePair::Side side : {EdgePair::left, EdgePair::right}) {
      ASSERT_EQ(pair.report(side).totals.in_flight, 0);
      ASSERT_EQ(pair.report(side).transport.connections, 0);
    }
    ASSERT_TRUE(std::ranges::is_sorted(pair.arrived(0, 2)));
    ASSERT_GE(pair.arrived(0, 2).size() + pair.drops(EdgePair::left)["uet_peer_lost"] +
                  pair.drops(EdgePair::right)["uet_peer_lost"],
              6);
    delivered += pair.arrived(0, 2).size();
    given_up += pair.drops(EdgePair::left)["uet_peer_lost"];
  }
  EXPECT_GT(delivered, 0);
  EXPECT_GT(given_up, 0);
}

}  // namespace
}  // namespace weft::test
