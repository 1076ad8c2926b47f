#include "control/rib.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "control/evpn/work_queue.hpp"

namespace weft::test {
namespace {

TEST(Rib, HoldWhatAMapHoldsWithEachSetOfNextHopsOnce) {
  using Model = std::map<IpPrefix, std::vector<unsigned>>;
  std::mt19937 random{1};
  Rib<unsigned> routes;
  Model model;
  for (int round = 0; round < 300; ++round) {
    const Model before = model;
    for (auto changes = random() % 6; changes > 0; --changes) {
      const IpPrefix network{Ipv4Octets{static_cast<std::uint8_t>(random() % 4), 0, 0, 0},
                             random() % 2 == 0 ? 8U : 16U};
      const std::vector<unsigned> hops(random() % 3, static_cast<unsigned>(random() % 2));
      routes.set(network, hops);
      model[network] = hops;
      if (hops.empty()) model.erase(network);
    }
    ASSERT_EQ(routes.commit(), model != before) << round;

    ASSERT_EQ(routes.prefixes().size(), model.size()) << round;
    std::set<std::vector<unsigned>> distinct;
    auto expected = model.begin();
    for (const auto& [network, place] : routes.prefixes()) {
      ASSERT_TRUE(network == expected->first && routes.hop_sets().at(place) == expected->second) << round;
      distinct.insert(expected++->second);
    }
    ASSERT_EQ(routes.hop_sets().size(), distinct.size()) << round;
  }
}

TEST(WorkQueue, ManyCallsForAPassDuringOneAddOnlyOneMore) {
  std::map<int, int> claims;
  for (int subject = 0; subject < 40'000; ++subject) claims[subject] = 0;
  evpn::WorkQueue<int> queue;
  queue.add_all();
  std::size_t taken = queue.take_batch(claims).size();
  for (int call = 0; call < 64; ++call) queue.add_all();
  queue.add(-1);
  const std::vector<int> next = queue.take_batch(claims);
  EXPECT_EQ(next.front(), -1) << "a change does not wait for the pass";
  for (taken += next.size(); !queue.empty();) taken += queue.take_batch(claims).size();
  EXPECT_EQ(taken, 2 * claims.size() + 1);
}

}  // namespace
}  // namespace weft::test
