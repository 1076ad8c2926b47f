#include <deque>
#include <variant>

#include "base/random.hpp"
#include "qos/flow_control/credit_link.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/star.hpp"

namespace weft::test {
namespace {

constexpr Priority lane = 3;
constexpr Bytes credit_window = 256 * cell_size;
constexpr std::size_t one_cell = cell_size.count;

PortProfile credited_port() {
  PortProfile port;
  port.mac = MacAddress::parse(station(1));
  port.mtu = 1500;
  port.nominal_speed = gbps(100);
  port.credited.add(lane);
  port.credits[lane] = credit_window;
  return port;
}

/// Data goes one way, into a buffer that only the test drains. The cable keeps order.
struct CreditPair {
  /// Each end may send one frame. Data of `size` goes only if there is credit.
  void step(std::size_t size) {
    now += 1us;
    if (sender.due_at({}) <= now) {
      forward.emplace_back(sender.announce({}, now));
    } else if (!sender.starved().has(lane)) {
      sender.on_sent(lane, size, now);
      forward.emplace_back(size);
    }
    if (receiver.due_at(held) <= now) back.push_back(receiver.announce(held, now));
    for (; !forward.empty() && random.chance({0.6}); forward.pop_front()) {
      if (!random.chance(loss)) std::visit([&](const auto& frame) { arrive(frame); }, forward.front());
    }
    for (; !back.empty() && random.chance({0.6}); back.pop_front()) {
      if (!random.chance(loss)) sender.on_frame(back.front(), now);
    }
  }
  void arrive(const CreditFrame& frame) { receiver.on_frame(frame, now); }
  void arrive(std::size_t size) {
    receiver.on_received(lane, size);
    buffer.push_back(charge_for(size));
    held[lane] += buffer.back();
  }
  void drain(std::size_t frames) {
    for (; frames > 0 && !buffer.empty(); --frames, buffer.pop_front()) held[lane] -= buffer.front();
  }

  Random random;
  Probability loss{};
  CreditLink sender{credited_port()};
  CreditLink receiver{credited_port()};
  std::deque<std::variant<std::size_t, CreditFrame>> forward{};
  std::deque<CreditFrame> back{};
  std::deque<Bytes> buffer{};
  CreditLink::Held held{};
  Time now{};
};

/// A frame that has sent `sent` cells, grants up to `limit`, and asks for nothing.
Octets credit_frame(std::uint32_t sent, std::uint32_t limit) {
  return Link{station(1), "01:80:c2:00:00:01"}.carrying(
      0x8808, Octets{0xff, 0xfe, 0x02, 'w', 'f', lane, 1} + be32(sent) + be32(limit));
}

TEST(CreditFrames, AreReadAndAnsweredByteForByte) {
  CreditLink link{credited_port()};
  const Octets heard = padded(credit_frame(0xffff'fff0, 100));
  ASSERT_NE(credit_frame_in(heard), nullptr);
  link.on_frame(*credit_frame_in(heard), {});
  link.on_sent(lane, 2 * one_cell + 1, {});

  Octets answer(sizeof(CreditFrame));
  store(answer.data(), link.announce({}, {}));

  EXPECT_EQ(answer, credit_frame(3, 256 - 16).slice(0, 29));
}

TEST(CreditFrames, AreRefusedWhenShortOrAnyoneElses) {
  const Octets whole = credit_frame(1, 2).slice(0, 29);
  EXPECT_NE(credit_frame_in(whole), nullptr);
  for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_EQ(credit_frame_in(whole.slice(0, size)), nullptr);
  for (std::size_t at = 12; at < 20; ++at) {  // the type, the opcode, the organisation and the lane
    Octets changed = whole;
    changed[at] ^= 8;
    EXPECT_EQ(credit_frame_in(changed), nullptr) << at;
  }
}

TEST(Credits, NeverOverrunTheBufferAndAllComeBackAfterLoss) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    CreditPair pair{.random = Random{seed}, .loss = {0.05 * static_cast<double>(seed % 4)}};
    // A long past leaves the count 1,000 cells short of wrapping.
    for (int half = 0; half < 2; ++half) pair.sender.on_sent(lane, ((std::size_t{1} << 31) - 500) * one_cell, {});
    for (int step = 0; step < 3000; ++step) {
      pair.step(60 + pick(pair.random.next(), 1455));
      ASSERT_LE(pair.held[lane], credit_window);
      if (pair.random.chance({0.02})) pair.drain(pick(pair.random.next(), 50));
    }
    EXPECT_GT(pair.sender.time_starved(pair.now), 0us);

    pair.loss = {};
    pair.drain(SIZE_MAX);
    for (int step = 0; step < 1000; ++step) {
      if (step % 200 == 0) pair.now += 1s;  // past any probe
      pair.step(one_cell);
    }
    // It stops only when the room that is left is one cell short of the largest frame.
    EXPECT_EQ(pair.held[lane], credit_window - credited_port().largest_charge() + cell_size);
    pair.sender.reset(pair.now);
    EXPECT_LT(pair.sender.announce({}, pair.now).sent, 1U << 31) << "the count never wrapped";
  }
}

TEST(Credits, ASenderThatIgnoresThemLosesFramesByName) {
  Bench bench{"qos: {preset: infiniband, buffer: 2MB, watchdog: off}\n" + star(2, "speed: 10G")};
  bench.stream("p1", frame_of({1, 2}), 2000);  // p2's neighbour never gives credit
  bench.run_for(5ms);
  EXPECT_THAT(bench.drops(), testing::ElementsAre(testing::Key("credit_overrun")));
  bench.set_link("p2", false);
  bench.run_for(1ms);
}

TEST(Credits, ComeBackAfterALongSilenceOnALinkThatStayedUp) {
  CreditPair pair{.random = Random{1}};
  for (int step = 0; step < 100; ++step) pair.step(1514);
  ASSERT_TRUE(pair.sender.starved().has(lane));

  pair.drain(SIZE_MAX);
  for (const double loss : {1.0, 0.0}) {
    pair.loss = {loss};
    for (int step = 0; step < 100; ++step) {
      pair.now += 100ms;
      pair.step(1514);
    }
  }
  EXPECT_GT(pair.held[lane], Bytes{});
}

}  // namespace
}  // namespace weft::test
