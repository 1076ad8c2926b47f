// The hub, its rings and a live lab's clock, at times that the test gives.
#include "verbs/hub/hub.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/random.hpp"
#include "lab/live/live_clock.hpp"
#include "os/unix_socket.hpp"
#include "transport/cm/message.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using Frame = std::vector<std::uint8_t>;
using Ring = verbs::FrameRing<16'384>;

TEST(FrameRing, KeepsFramesWholeAndInOrderAsItWraps) {
  const auto ring = std::make_unique<Ring>();
  std::deque<Frame> expected;
  Random random{3};
  int refused = 0;
  for (int step = 0; step < 20'000; ++step) {
    if (random.chance({0.5})) {
      const Frame frame(min_frame_size + random.next() % (Ring::longest - min_frame_size + 1),
                        static_cast<std::uint8_t>(step));
      if (ring->push({{}, frame})) {
        expected.push_back(frame);
      } else {
        ++refused;
      }
    } else if (const auto front = ring->front()) {
      ASSERT_TRUE(std::ranges::equal(front->bytes, expected.front()));
      ring->pop(*front);
      expected.pop_front();
    } else {
      ASSERT_TRUE(expected.empty());
    }
  }
  EXPECT_GT(refused, 0);
}

TEST(FrameRing, StaysWithinItselfWhateverIsWrittenOverIt) {
  const auto ring = std::make_unique<Ring>();
  const ByteSpan whole{reinterpret_cast<std::uint8_t*>(ring.get()), sizeof(Ring)};
  Random random{4};
  for (int round = 0; round < 200; ++round) {
    for (std::uint8_t& byte : whole) byte = static_cast<std::uint8_t>(random.next());
    // Its two counts begin its first two cache lines.
    store(whole.data(), load<std::uint64_t>(&whole[64]) + 1 + random.next() % 16'384);
    const ByteView frame = ring->front().value().bytes;
    ASSERT_GE(frame.data(), whole.data());
    ASSERT_LE(frame.data() + frame.size(), whole.data() + whole.size());
  }
}

class HubTest : public testing::Test, public nic::FrameSink {
 protected:
  static constexpr MacAddress own{{2, 0, 0, 0, 0, 1}};
  static constexpr MacAddress other{{2, 0, 0, 0, 0, 2}};

  static verbs::PortSettings settings() {
    verbs::PortSettings port{.mac = own, .speed = gbps(1)};
    port.by_dscp[26] = 3;
    return port;
  }

  static Frame request(MacAddress from, MacAddress to, unsigned dscp) {
    const cm::Message message{.local_id = 7, .service = cm::service_of(0x106, 0)};
    return cm::frame_of(message, {from, to, IpAddress::parse("10.0.0.1"), IpAddress::parse("10.0.0.2"), 0xc000,
                                  TrafficClass{static_cast<std::uint8_t>(dscp << 2)}});
  }

  ByteSpan claim(std::size_t size) override { return sent.emplace_back(size); }

  Poller poller;
  verbs::LinkClock clock;
  std::string name = "weft/test/" + std::to_string(std::random_device{}());
  verbs::Hub hub{verbs::Hub::Sockets::open(name), verbs::Hub::Place::lab, settings(), poller, clock};
  std::vector<Frame> sent;
};

TEST_F(HubTest, HoldsOnlyThePausedPriorityAndOnlyForItsTime) {
  const Frame lossless = request(own, other, 26);
  const Frame lossy = request(own, other, 0);
  hub.send({{}, lossless});
  hub.send({{}, lossy});
  EXPECT_TRUE(hub.receive(bytes_of(PfcFrame::make(other, PrioritySet{1 << 3}, {})), {}));
  while (hub.transmit({}, *this)) {
  }
  EXPECT_EQ(sent, std::vector<Frame>{lossy});
  const Time resumes{pause_time(PfcFrame::xoff_quanta, gbps(1))};
  EXPECT_EQ(hub.next_deadline(), resumes);
  EXPECT_FALSE(hub.transmit(resumes - 1ns, *this));
  EXPECT_TRUE(hub.transmit(resumes, *this));
  EXPECT_EQ(sent.back(), lossless);
  EXPECT_TRUE(hub.is_idle());
}

TEST_F(HubTest, RefusesARequestThatNoProgramIsThereFor) {
  EXPECT_FALSE(hub.receive(request(own, other, 26), {}));
  EXPECT_TRUE(hub.receive(request(other, own, 26), {}));
  ASSERT_TRUE(hub.transmit({}, *this));
  const cm::Message answer = cm::message_in(roce::parse(IpView::in_frame(sent.at(0)))).value();
  EXPECT_EQ(answer.reason, cm::reason::no_listener);
  EXPECT_EQ(answer.remote_id, 7U);

  Frame spoilt = request(other, own, 26);
  spoilt[100] ^= 1;
  hub.receive(spoilt, {});
  EXPECT_FALSE(hub.transmit({}, *this));
  EXPECT_EQ(hub.counters().drops.at("host_bad_icrc"), 1U);
}

TEST_F(HubTest, SendsTheFramesThatAProgramQueuedJustBeforeItEnded) {
  FileDescriptor program = connect_abstract(name);
  send_message(program, bytes_of(verbs::Hello{.slot = 1}));
  while (!hub.has_programs()) poller.wait(never);
  const verbs::MappedPort port = verbs::map_port(receive_message(program).descriptors.at(0));
  hub.poll_programs();

  const Frame last = request(own, other, 26);
  ASSERT_TRUE(port->outgoing[3].push({{}, last}));
  program = FileDescriptor{};
  while (hub.has_programs()) poller.wait(never);

  hub.poll_programs();
  EXPECT_TRUE(hub.transmit({}, *this));
  EXPECT_EQ(sent, std::vector<Frame>{last});
  hub.poll_programs();
  EXPECT_TRUE(hub.is_idle());
}

TEST(QpTable, KeepsWhatMovedDataAfterItsProcessHasGoneAndSumsEachRetransmitOnce) {
  verbs::QpTable table;
  const auto report = [&](roce::QpNumber number, std::uint32_t sent, std::uint32_t repeated) {
    verbs::QpReport latest{.number = number};
    latest.counters.packets_sent = sent;
    latest.counters.retransmits = repeated;
    table.update(77, "job", latest);
  };
  report(0x1'0002, 10, 1);
  report(0x1'0002, 20, 3);
  report(0x1'0003, 0, 0);
  report(0x2'0002, 5, 4);
  table.end_range(0x1'0000, 0x1'ffff);
  ASSERT_EQ(table.ended().size(), 1);
  EXPECT_EQ(table.ended()[0].report.counters.packets_sent, 20);
  EXPECT_EQ(table.ended()[0].report.state, verbs::QpState::destroyed);
  EXPECT_EQ(table.living().size(), 1);
  EXPECT_EQ(table.retransmits(), 7);
}

TEST(LiveClock, DividesTheWallsTimeAndLeavesAStallOut) {
  lab::LiveClock clock{10};
  const Time start{100s};
  clock.start(start);
  clock.reach(Time{5ms});
  EXPECT_EQ(clock.read(start + 60ms), Time{6ms});
  EXPECT_EQ(clock.stalls(), 0U);

  const Time limit = Time{5ms} + lab::LiveClock::slack / 10;
  EXPECT_EQ(clock.read(start + 60s), limit);
  EXPECT_EQ(clock.read(start + 60s + 1ms), limit);
  EXPECT_EQ(clock.stalls(), 1U);
  EXPECT_EQ(clock.lateness(), 60s + 1ms - 70ms);

  clock.reach(limit);
  EXPECT_EQ(clock.read(start + 60s + 11ms), limit + 1ms);
}

}  // namespace
}  // namespace weft::test
