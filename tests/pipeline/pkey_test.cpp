#include "pipeline/features/pkey/pkey.hpp"

#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"
#include "tests/transport/nic_rig.hpp"

namespace weft::test {
namespace {

TEST(Partitions, APortChecksMembershipBothWays) {
  struct Case {
    std::vector<std::uint16_t> own;
    std::uint16_t given;
    bool enters;
    bool leaves;
  };
  const std::vector<Case> cases{
      {{0x8001}, 0x8001, true, true},
      {{0x8001}, 0x0001, true, true},   // a full member may claim less
      {{0x0001}, 0x8001, false, true},  // a limited one may not claim more, but hears full members
      {{0x0001}, 0x0001, true, false},  // and never another limited one
      {{0x8001}, 0x8002, false, false},
      {{0x8001}, 0xffff, false, false},  // the default partition is one like any other
      {{0x8001}, 0x8000, false, false},
      {{0x0001, 0x8002}, 0x0002, true, true},
      {{0x0001, 0x8002}, 0x8001, false, true},  // full in one is not full in all
      {{}, 0x1234, true, true},
  };
  HeapPool pool;
  for (const Family family : {Family::ipv4, Family::ipv6}) {
    for (const auto& [own, given, enters, leaves] : cases) {
      SCOPED_TRACE(testing::PrintToString(own) + " given " + std::to_string(given));
      const Packet packet = pool.copy_of(RoceFrame::make(client_path(family), {.partition = given}).head);
      EXPECT_EQ(may_enter_by(packet, own), enters);
      EXPECT_EQ(may_leave_by(packet, own), leaves);
    }
  }
}

TEST(Partitions, ASwitchKeepsLimitedMembersApartAndPassesWhatIsNotRoce) {
  Bench bench{star(2, "speed: 10G, pkeys: [0x0001]")};
  for (const std::uint16_t key : {0x0001, 0x8001}) {  // stopped on the way out, and on the way in
    EXPECT_EQ(bench.offer("p1", RoceFrame::make(client_path(), {.partition = key}).head), Output{});
  }
  EXPECT_EQ(bench.offer("p1", frame_of({1, 2})), (Output{{"p2", {frame_of({1, 2})}}}));
  EXPECT_EQ(bench.drops(), (Drops{{"partition_violation", 2}}));
}

}  // namespace
}  // namespace weft::test
