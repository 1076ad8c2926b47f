#include <bit>
#include <deque>

#include "base/random.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"
#include "tests/transport/nic_rig.hpp"
#include "transport/reduction/member.hpp"

namespace weft::test {
namespace {

using reduction::Arithmetic;
using reduction::Direction;
using reduction::Element;
using reduction::Operator;

constexpr reduction::TreeId tree_id = 5;
constexpr std::uint32_t window = 3;
constexpr std::uint32_t segment_size = 32;

/// Integers take any value, so that sums wrap. Floats are quarters, so that a sum is exact in any order.
Octets random_vector(Element element, std::size_t size, Random& random) {
  Octets vector(size);
  for (std::size_t at = 0; at < size; at += 4) {
    const auto bits = static_cast<std::int32_t>(random.next());
    store(&vector[at],
          element == Element::int32 ? bits : std::bit_cast<std::int32_t>(static_cast<float>(bits % 4000) / 4));
  }
  return vector;
}

Octets plainly_combined(Arithmetic arithmetic, Octets one, const Octets& other) {
  const auto both = [&](auto a, auto b) {
    return arithmetic.op == Operator::sum ? a + b : ((a < b) == (arithmetic.op == Operator::min) ? a : b);
  };
  for (std::size_t at = 0; at < one.size(); at += 4) {
    const std::int64_t wide = both(std::int64_t{load<std::int32_t>(&one[at])}, load<std::int32_t>(&other[at]));
    const float real = both(load<float>(&one[at]), load<float>(&other[at]));
    store(&one[at],
          arithmetic.element == Element::int32 ? static_cast<std::int32_t>(wide) : std::bit_cast<std::int32_t>(real));
  }
  return one;
}

Arithmetic nth_arithmetic(std::uint64_t n) { return {static_cast<Operator>(n % 3), static_cast<Element>(n % 2)}; }

Octets segment_of(std::uint32_t sequence, const Octets& elements, Arithmetic arithmetic = {},
                  Direction direction = Direction::contribution, reduction::TreeId tree = tree_id) {
  Octets head(reduction::payload_offset(Family::ipv4));
  reduction::write_headers(head.data(), client_path(), {direction, arithmetic, 0, tree, sequence}, elements.size());
  return padded(head + elements);
}

/// Children are behind ports 0 and 1, and any parent behind port 2. Every link has the same addresses.
SwitchPlan tree_plan(bool is_root) {
  SwitchConfig config = plan_of(star(3, "speed: 100G")).config;
  for (PortConfig& port : config.ports) port.mac = client_path().destination_mac;
  config.features.trees = {{tree_id, window, segment_size, {}, {{0, client_path()}, {1, client_path()}}}};
  if (!is_root) config.features.trees[0].parent = {2, client_path()};
  return plan_switch(config);
}

/// Three hosts, two under a leaf and one under the root, on cables that lose, copy and shuffle frames.
class Tree final : private nic::FrameSink {
 public:
  static constexpr std::size_t hosts = 3;

  explicit Tree(std::uint64_t seed) : random{seed} {
    for (Ram& ram : rams)
      members.emplace_back(reduction::Member::Settings{client_path(), tree_id, window, segment_size, 50us}, ram);
  }

  void step() {
    now_ += 1us;
    for (sender_ = 0; sender_ < hosts; ++sender_) {
      if (members[sender_].deadline() <= now_) members[sender_].on_deadline(now_);
      if (members[sender_].has_packet()) members[sender_].send(*this, now_);
    }
    while (!flying_.empty() && random.chance({0.7})) {
      std::swap(flying_[pick(random.next(), flying_.size())], flying_.back());
      if (random.chance({0.9})) deliver(flying_.back().first, flying_.back().second);
      past_.push_back(std::move(flying_.back()));
      flying_.pop_back();
      if (random.chance({0.2})) flying_.push_back(past_[pick(random.next(), past_.size())]);
    }
    for (End end = hosts; end < far_ends.size(); ++end) {
      Burst burst;
      switch_at(end).transmit(port_at(end), now_, burst);
      burst.drain([&](const Packet& packet) {
        Octets& frame = flying_.emplace_back(far_ends[end], Octets(packet.size())).second;
        packet.copy_to(frame.data());
      });
    }
  }

  Random random;
  HeapPool pool;
  VirtualSwitch leaf{tree_plan(false), pool};
  VirtualSwitch root{tree_plan(true), pool};
  std::array<Ram, hosts> rams;
  std::deque<reduction::Member> members;

 private:
  /// The hosts, then the leaf's three ports, then the root's two.
  using End = std::size_t;
  static constexpr std::array<End, 8> far_ends{3, 4, 7, 0, 1, 6, 5, 2};

  VirtualSwitch& switch_at(End end) { return end < 6 ? leaf : root; }
  static PortId port_at(End end) { return static_cast<PortId>(end % 3); }
  ByteSpan claim(std::size_t size) override { return flying_.emplace_back(far_ends[sender_], Octets(size)).second; }
  void deliver(End end, const Octets& frame) {
    if (end >= hosts) return switch_at(end).receive(port_at(end), pool.copy_of(frame), now_);
    members[end].receive(reduction::segment_in(frame, frame.size()), frame, now_);
  }

  std::vector<std::pair<End, Octets>> flying_;
  std::vector<std::pair<End, Octets>> past_;  // a copy may be of any age
  End sender_ = 0;
  Time now_{};
};

TEST(Reduction, CombinesAsAPlainLoopDoes) {
  Random random{1};
  for (std::uint64_t n = 0; n < 6; ++n) {
    const Arithmetic arithmetic = nth_arithmetic(n);
    Octets into = random_vector(arithmetic.element, 256, random);
    const Octets from = random_vector(arithmetic.element, 256, random);
    const Octets expected = plainly_combined(arithmetic, into, from);
    combine(arithmetic, into, from);
    EXPECT_EQ(into, expected) << n;
  }
  Octets largest{0xff, 0xff, 0xff, 0x7f};
  reduction::combine({Operator::sum, Element::int32}, largest, Octets{1, 0, 0, 0});
  EXPECT_EQ(largest, (Octets{0, 0, 0, 0x80}));
}

TEST(Reduction, AMalformedFrameIsNoSegment) {
  const auto is_segment = [](const Octets& frame) {
    return reduction::segment_in(frame, frame.size()).header != nullptr;
  };
  const Octets whole = segment_of(0, filler(16));
  EXPECT_TRUE(is_segment(whole));
  EXPECT_FALSE(is_segment(segment_of(0, filler(15))));
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_FALSE(is_segment(whole.slice(0, size))) << size;
  // The UDP port, and the first unknown direction, operator and element.
  for (const auto& [at, value] : std::map<std::size_t, std::uint8_t>{{37, 0}, {42, 2}, {43, 3}, {44, 2}}) {
    Octets changed = whole;
    changed[at] = value;
    EXPECT_FALSE(is_segment(changed)) << at;
  }
}

TEST(Reduction, ASwitchRefusesWhatHasNoPlaceInItsMemoryAndKeepsTheSum) {
  HeapPool pool;
  VirtualSwitch root{tree_plan(true), pool};
  const auto refuses = [&](PortId port, const Octets& frame) {
    const std::uint64_t before = root.report({}).drops[Drop::aggregation_refused];
    root.receive(port, pool.copy_of(frame), {});
    return root.report({}).drops[Drop::aggregation_refused] > before;
  };
  const Arithmetic sum{Operator::sum, Element::int32};
  const Octets one{1, 0, 0, 0};
  EXPECT_FALSE(refuses(0, segment_of(0, one, sum)));

  EXPECT_TRUE(refuses(0, segment_of(2 * window, one, sum)));  // its slot is still in use
  EXPECT_TRUE(refuses(0, segment_of(1, filler(segment_size + 4), sum)));
  EXPECT_TRUE(refuses(1, segment_of(0, one + one, sum)));
  EXPECT_TRUE(refuses(1, segment_of(0, one, {Operator::max, Element::int32})));
  EXPECT_TRUE(refuses(1, segment_of(0, one, sum, Direction::result)));
  EXPECT_TRUE(refuses(1, segment_of(0, one, sum, Direction::contribution, tree_id - 1)));

  EXPECT_FALSE(refuses(1, segment_of(0, {2, 0, 0, 0}, sum)));
  Burst burst;
  root.transmit(0, Time{1us}, burst);
  std::vector<Octets> sent;
  burst.drain([&](const Packet& packet) { packet.copy_to(sent.emplace_back(packet.size()).data()); });
  EXPECT_THAT(sent, testing::ElementsAre(segment_of(0, {3, 0, 0, 0}, sum, Direction::result)));
}

TEST(Reduction, EveryMemberGetsTheResultOnceDespiteLossCopiesAndDisorder) {
  constexpr std::uint32_t size = 20 * segment_size + 4;  // so each slot serves many times
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Tree tree{seed};
    Octets expected;
    for (const std::uint64_t place : {0, 1}) {
      const Arithmetic arithmetic = nth_arithmetic(seed + place);
      Octets result;
      for (std::size_t host = 0; host < Tree::hosts; ++host) {
        const Octets own = random_vector(arithmetic.element, size, tree.random);
        result = host == 0 ? own : plainly_combined(arithmetic, result, own);
        tree.rams[host].fill(place * size, own);
        tree.members[host].post(extent(place * size, size), arithmetic);
      }
      expected = expected + result;
    }

    const auto is_busy = [](const reduction::Member& member) {
      return member.has_packet() || member.deadline() != never;
    };
    for (int step = 0; step < 20'000 && std::ranges::any_of(tree.members, is_busy); ++step) tree.step();
    for (int step = 0; step < 50; ++step) tree.step();  // late copies must change nothing

    for (std::size_t host = 0; host < Tree::hosts; ++host) {
      reduction::Member& member = tree.members[host];
      EXPECT_EQ(tree.rams[host].bytes.slice(0, 2 * size + 4), expected + Octets(4));
      EXPECT_EQ(member.counters().reduced, Bytes{2 * size});
      EXPECT_GT(member.counters().retransmits, 0U);
      std::vector<std::uint64_t> finished;
      while (const auto vector = member.take_finished()) finished.push_back(vector->address);
      EXPECT_THAT(finished, testing::ElementsAre(0, size));
    }
    // Two windows of slots were always enough, and no frame is kept.
    for (VirtualSwitch* node : {&tree.leaf, &tree.root}) EXPECT_EQ(node->report(Time{1s}).totals.dropped, 0);
    EXPECT_EQ(tree.pool.outstanding(), 0);
  }
}

}  // namespace
}  // namespace weft::test
