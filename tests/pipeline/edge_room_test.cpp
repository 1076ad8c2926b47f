// The edge's tables grow in a lab, and never allocate when live.

#include <gtest/gtest.h>
#include <malloc.h>

#include "pipeline/features/edge_dcqcn/flow_table.hpp"
#include "pipeline/features/edge_dcqcn/timing_wheel.hpp"
#include "pipeline/features/slab.hpp"
#include "transport/uet/paged_window.hpp"

namespace weft::test {
namespace {

std::size_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

struct Number {
  std::uint32_t value = 0;

  static bool is_busy() { return false; }
};

/// One of each kind of table, made as the edge makes it.
struct EdgeTables {
  static constexpr std::uint32_t max_entries = edge::flow_quota.common;

  explicit EdgeTables(const Layout& layout)
      : room{layout.qos},
        flows{layout},
        lanes{max_entries, room},
        index{room.at_birth(max_entries)},
        pages{max_entries, room.at_birth(max_entries)} {
    turns.reserve(room.at_birth(max_entries));
  }

  static edge::FlowKey key_of(std::uint32_t number) { return {{}, number + 1}; }

  void fill() {
    for (std::uint32_t number = 0; number < max_entries; ++number) {
      edge::FlowKey key = key_of(number);
      key.peers.vlan = number % 4000;
      flows.add(key, {number}, {});
      edge::make_room_in(index, [&] { lanes.for_each([&](Number& each) { index.set(key_of(each.value), &each); }); });
      index.set(key_of(number), &lanes.add(number));
      pages.take();
      turns.make_room(flows.extent());
      turns.book(number, Time{number * std::chrono::microseconds{2}});
    }
    while (turns.size() > 0) turns.take(never, 32);
  }

  void expect_full() {
    for (std::uint32_t number = 0; number < max_entries; ++number) {
      edge::FlowKey key = key_of(number);
      key.peers.vlan = number % 4000;
      ASSERT_EQ(flows.number_of(*flows.find(key, {})), number);
      ASSERT_EQ(flows[number].value, number);
      ASSERT_EQ(*index.find(key_of(number)), lanes.find(number));
      ASSERT_EQ(lanes.find(number)->value, number);
    }
    EXPECT_FALSE(pages.has_page());
  }

  edge::Room room;
  edge::FlowTable<Number> flows;
  edge::Slab<Number> lanes;
  FlatTable<edge::FlowKey, Number*> index;
  uet::PagePool<Number> pages;
  edge::TimingWheel turns;
};

TEST(EdgeRoom, LiveTablesTakeAllAtBirthAndALabsAlmostNothing) {
  for (const bool live : {false, true}) {
    SCOPED_TRACE(live);
    Layout layout;
    layout.qos.slack.reaction = std::chrono::milliseconds{live ? 20 : 0};
    const std::size_t before = heap_in_use();
    EdgeTables tables{layout};
    const std::size_t at_birth = heap_in_use();
    tables.fill();
    const std::size_t when_full = heap_in_use();
    tables.expect_full();
    if (when_full == before) GTEST_SKIP() << "a sanitiser has taken the place of malloc";
    if (live) {
      EXPECT_EQ(when_full, at_birth);
    } else {
      EXPECT_LT(at_birth, before + 4096);
    }
  }
}

}  // namespace
}  // namespace weft::test
