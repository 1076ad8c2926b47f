#include "control/learned_routes.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace weft::test {
namespace {

TEST(LearnedRoutes, HoldWhatAMapHoldsWithEachSetOfNextHopsOnce) {
  using Model = std::map<IpPrefix, std::vector<unsigned>>;
  std::mt19937 random{1};
  LearnedRoutes<unsigned> routes;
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

}  // namespace
}  // namespace weft::test
