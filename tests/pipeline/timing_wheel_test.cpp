// The pacer's timing wheel, against a sorted set.
#include "pipeline/features/edge_dcqcn/timing_wheel.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace weft::test {
namespace {

using namespace std::chrono_literals;

/// A wheel and its model. Each turn that is taken is checked.
class ModelledWheel {
 public:
  using FlowNumber = edge::TimingWheel::FlowNumber;

  void add_flow() {
    idle_.push_back(static_cast<FlowNumber>(flows_));
    wheel_.make_room(++flows_);
  }
  std::size_t flows() const { return flows_; }
  bool is_empty() const { return model_.empty(); }
  Time deadline() const { return model_.empty() ? never : model_.begin()->first; }

  /// Books one of the flows that have no turn, if there is any.
  void book(std::size_t choice, Time due) {
    if (idle_.empty()) return;
    std::swap(idle_[choice % idle_.size()], idle_.back());
    wheel_.book(idle_.back(), due);
    model_.emplace(due, idle_.back());
    idle_.pop_back();
    ASSERT_EQ(wheel_.deadline(), deadline());
  }

  void take(Time now, std::size_t max_turns) {
    const auto [turns, due] = wheel_.take(now, max_turns);
    ASSERT_LE(due, max_turns);
    ASSERT_EQ(due > 0, !is_empty() && deadline() <= now);
    for (const auto& turn : turns.first(due)) {
      ASSERT_LE(turn.due, now);
      ASSERT_EQ(std::pair(turn.due, turn.flow), *model_.begin());
      model_.erase(model_.begin());
      idle_.push_back(turn.flow);
    }
    // The pacer follows a hinted flow's pointers, so it must have a turn.
    for (const auto& turn : turns.subspan(due).first(std::min<std::size_t>(turns.size() - due, 4)))
      ASSERT_TRUE(model_.contains({turn.due, turn.flow}));
    ASSERT_EQ(wheel_.deadline(), deadline());
    ASSERT_EQ(wheel_.size(), model_.size());
  }

 private:
  edge::TimingWheel wheel_;
  std::set<std::pair<Time, FlowNumber>> model_;
  std::vector<FlowNumber> idle_;
  std::size_t flows_ = 0;
};

TEST(TimingWheel, GivesTurnsInTheOrderOfASortedSet) {
  // These reach one instant, one slot, the slots that are opened early, the wheel's last slots, and beyond them.
  constexpr std::array<Duration, 6> spans{2ns, 1us, 30us, 1ms, 17ms, 2s};
  for (unsigned seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random{seed};
    const std::size_t flows = std::array{1, 33, 100, 2000}[seed % 4];
    const auto some_span = [&] {
      const Duration longest = spans[(random() % 8 == 0 ? random() : seed / 4) % spans.size()];
      return Duration{static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(longest.count()))};
    };
    Time now{seed < 24 ? -1ms : Duration{24h * 1000}};
    ModelledWheel wheel;
    for (int step = 0; step < 600 && !HasFatalFailure(); ++step) {
      for (std::uint64_t bookings = random() % 32; bookings > 0; --bookings) {
        if (wheel.flows() < flows) wheel.add_flow();
        // A late worker books turns that are already past.
        wheel.book(random(), random() % 16 == 0 ? now - some_span() : now + some_span());
      }
      const bool is_prompt = !wheel.is_empty() && random() % 2 == 0;
      now = is_prompt ? std::max(now, wheel.deadline() - Duration{random() % 2}) : now + some_span() / 16;
      for (std::uint64_t takes = random() % 4; takes > 0; --takes) wheel.take(now, 1 + random() % 32);
    }
    while (!wheel.is_empty() && !HasFatalFailure()) wheel.take(never, 32);
  }
}

TEST(TimingWheel, ForeseesTheTurnsOfManyFlowsAfterAnyIdleTime) {
  constexpr std::uint16_t flows = 1000;
  edge::TimingWheel wheel;
  wheel.make_room(flows);
  for (const Time start : {Time{}, Time{1h}}) {
    for (std::uint16_t flow = 0; flow < flows; ++flow) wheel.book(flow, start + flow * 100ns);
    // The first round may find the wheel standing at an earlier time.
    for (std::uint16_t flow = 0; flow < flows; ++flow) {
      ASSERT_EQ(wheel.take(start + flow * 100ns, 1).due, 1);
      wheel.book(flow, start + 1ms + flow * 100ns);
    }
    EXPECT_GT(wheel.take(start + 1ms, 1).turns.size(), edge::TimingWheel::lookahead);
    while (wheel.size() > 0) wheel.take(start + 2ms, 32);
  }
}

}  // namespace
}  // namespace weft::test
