// Large tables are listed a little at a time, and may change between any two slices.

#include <nlohmann/json.hpp>

#include "mgmt/show/topics.hpp"
#include "tests/control/bgp_rig.hpp"

namespace weft::test {
namespace {

constexpr unsigned steady_hosts = 20'000;

std::string numbered_mac(unsigned number) { return to_text(MacAddress::from_bits(std::uint64_t{number} << 16 | 2)); }

/// A leaf that has many routes, and between slices gains more, so that its tables move, and loses some of those.
class Listing : public testing::Test {
 protected:
  Listing() {
    rig_.establish(0, 65000);
    rig_.peers[0].reads = false;
    while (announced_ < steady_hosts) tell(announced_++, true);
    rig_.run_for(1ms);
  }

  Json list(std::string_view topic) {
    const SlicedExecutor executor{[this](const std::function<void()>& work) {
      work();
      if (++turns_taken > 2) return;
      for (unsigned more = 0; more < steady_hosts; ++more) tell(announced_++, true);
      for (unsigned number = steady_hosts; number < announced_; number += 2) tell(number, false);
      rig_.run_for(1ms);
    }};
    return parse_json(topic_text(topic, rig_.node().controller(), rig_.node().report(rig_.now), {}, executor));
  }

  std::size_t routes_held() { return rig_.node().protocols()->speaker().evpn().size(); }

  std::size_t turns_taken = 0;

 private:
  void tell(unsigned number, bool is_there) {
    const EvpnRoute route{.mac = numbered_mac(number)};
    is_there ? rig_.announce(route) : rig_.withdraw(route.key());
  }

  BgpRig rig_{R"(
loopback: 10.255.0.1
ports: {up: {address: 10.0.0.1/31}, host: {vlan: 10}}
vlans: {10: {vni: 100}}
routes: {10.255.0.0/24: 10.0.0.0}
bgp: {asn: 65001, peers: {10.0.0.0: {asn: 65000}}})"};
  unsigned announced_ = 0;
};

TEST_F(Listing, HasEveryMacAddressThatStayedOnceAndInOrder) {
  std::vector<std::string> listed;
  for (const Json& row : list("macs")) listed.push_back(row.at("mac"));
  EXPECT_GT(turns_taken, 4U);
  EXPECT_EQ(std::ranges::adjacent_find(listed, std::greater_equal{}), listed.end());
  for (unsigned number = 0; number < steady_hosts; ++number)
    ASSERT_TRUE(std::ranges::binary_search(listed, numbered_mac(number))) << number;
}

TEST_F(Listing, CountsEveryRouteAndGivesTheFirst) {
  const Json shown = list("evpn");
  EXPECT_GT(turns_taken, 50U);
  EXPECT_EQ(shown.at("routes_matched"), routes_held());
  const Json& rows = shown.at("routes");
  ASSERT_EQ(rows.size(), 10'000U);
  EXPECT_EQ(rows[0].at("type"), 3);
  for (std::size_t row = 2; row < rows.size(); ++row) ASSERT_LT(rows[row - 1].at("mac"), rows[row].at("mac"));
}

}  // namespace
}  // namespace weft::test
