// Which frame a NIC sends next, and when.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/transport/nic_rig.hpp"
#include "transport/dcqcn/scheme.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using roce::Opcode;
using roce::Operation;
using roce::Status;
using testing::ElementsAre;
using testing::Field;

/// A write's Middle packet over IPv4.
constexpr Bytes full_packet = wire_size(1082);

nic::RxStatus pause(RoceHost& station, PrioritySet xoff, PrioritySet xon, Time now) {
  const PfcFrame frame = PfcFrame::make(client_path().destination_mac, xoff, xon);
  return station.nic.receive(bytes_of(frame), min_frame_size, now);
}

std::vector<nic::QpNumber> destinations(const std::vector<RoceFrame>& frames) {
  std::vector<nic::QpNumber> numbers;
  numbers.reserve(frames.size());
  for (const RoceFrame& frame : frames) numbers.push_back(frame.headers.dest_qp);
  return numbers;
}

class NicScheduling : public testing::Test, public NicPair {};

TEST_F(NicScheduling, NumbersCountUpPastThoseAskedFor) {
  EXPECT_EQ(client.nic.create_reliable(settings, 3), 3);
  EXPECT_EQ(client.nic.create_reliable(settings), 2);
  client.nic.destroy(2);
  EXPECT_EQ(client.nic.create_datagram(0, settings), 4);
}

TEST_F(NicScheduling, QueuePairsTakeTurnsAndHigherPrioritiesGoFirst) {
  post(connect(), request(Operation::write, 3000));
  post(connect(), request(Operation::write, 1000));
  post(connect(), request(Operation::write, 2000));
  post(connect({.path = {}, .priority = 5}), request(Operation::write, 2000));
  EXPECT_THAT(destinations(client.drain()), ElementsAre(5, 5, 2, 3, 4, 2, 4, 2));
}

TEST_F(NicScheduling, AnAckGoesBeforeDataAndIsNotPaced) {
  const nic::QpNumber slow = connect({.path = {}, .rate_limit = mbps(1)});
  server.nic.post_send(slow, request(Operation::write, 2000), now);
  server.nic.post_send(connect(), request(Operation::write, 10), now);
  server.transmit(now);
  post(slow, request(Operation::write, 10));
  server.receive(client.drain().at(0));
  server.drain();
  EXPECT_THAT(server.opcodes(), ElementsAre(Opcode::write_first, Opcode::acknowledge, Opcode::write_only));
}

TEST_F(NicScheduling, RequestsAndReadResponsesTakeTurns) {
  const nic::QpNumber qp = connect();
  post(qp, request(Operation::read, 2000));
  server.receive(client.drain().at(0));
  server.nic.post_send(qp, request(Operation::write, 2000), now);
  server.drain();
  EXPECT_THAT(server.opcodes(), ElementsAre(Opcode::write_first, Opcode::read_response_first, Opcode::write_last,
                                            Opcode::read_response_last));
}

TEST_F(NicScheduling, WorkPostedOnDrainingFollowsWithNoGap) {
  int left = 4;
  client.when_drained = [&](nic::QpNumber qp) {
    if (left-- > 0) post(qp, request(Operation::write, 1024));
  };
  post(connect(), request(Operation::write, 1024));
  run();
  ASSERT_EQ(client.sent.size(), 5);
  EXPECT_EQ(client.sent[4].time - client.sent[0].time, 4 * (wire_size(1098) / speed));
  EXPECT_EQ(left, -1);
}

TEST_F(NicScheduling, AnObserverMayDestroyItsQueuePairAndHearsNoMore) {
  const nic::QpNumber qp = connect();
  client.when_complete = [&](nic::QpNumber number) { client.nic.destroy(number); };
  for (int i = 0; i < 3; ++i) post(qp, request(Operation::write, 10));
  for (const RoceFrame& frame : client.drain()) server.receive(frame);
  post(qp, request(Operation::write, 10));
  client.receive(server.drain().at(0));
  EXPECT_EQ(client.completions.size(), 1);
  EXPECT_EQ(client.nic.next_deadline(), never);
}

TEST_F(NicScheduling, RateLimitsHoldForWritesAndReadsThatShareALink) {
  const nic::QpNumber writer = connect({.path = {}, .rate_limit = gbps(7)});
  const nic::QpNumber reader = connect({.path = {}, .rate_limit = gbps(30)});
  const nic::QpNumber unlimited = connect({.path = {}, .rate_limit = gbps(400)});
  for (int i = 0; i < 8; ++i) {
    post(writer, request(Operation::write, 200 * 1024));
    post(unlimited, request(Operation::write, 200 * 1024));
    server.nic.post_send(reader, request(Operation::read, 200 * 1024), now);
  }
  run_for(200us);
  const auto packets_at = [](Rate rate) { return (rate * 200us).count / full_packet.count; };
  EXPECT_NEAR(client.nic.counters(writer).packets_sent, packets_at(gbps(7)), 2);
  EXPECT_NEAR(client.nic.counters(reader).packets_sent, packets_at(gbps(30)), 6);
  EXPECT_NEAR(client.nic.counters(unlimited).packets_sent, packets_at(gbps(63)), 16);
  EXPECT_EQ(client.nic.rate(writer, now), gbps(7));
  EXPECT_EQ(client.nic.rate(unlimited, now), speed);
}

TEST_F(NicScheduling, ManyPacedQueuePairsEachKeepTheirRate) {
  for (int rate = 1; rate <= 60; ++rate) {
    post(connect({.path = {}, .rate_limit = mbps(10 * (rate * 37 % 61))}), request(Operation::write, 200'000));
  }
  run_for(500us);
  for (nic::QpNumber qp = 2; qp < 62; qp += 3) client.nic.destroy(qp);
  run_for(500us);
  for (nic::QpNumber qp = 3; qp < 62; qp += 3) {
    const auto whole_gaps = (client.nic.rate(qp, now) * 1ms).count / full_packet.count;
    EXPECT_NEAR(client.nic.counters(qp).packets_sent, whole_gaps + 0.5, 0.5) << qp;
  }
}

TEST_F(NicScheduling, AFlowSlowerThanTheTimeoutDoesNotTimeOut) {
  settings.timeout = 100us;
  const nic::QpNumber qp = connect({.path = {}, .rate_limit = mbps(1)});
  post(qp, request(Operation::write, 40'000));
  run();
  EXPECT_THAT(client.statuses(), ElementsAre(Status::success));
  EXPECT_EQ(client.nic.counters(qp).timeouts, 0);
}

TEST_F(NicScheduling, APauseHoldsOnlyItsPriorityAndRunsOut) {
  settings.timeout = 10us;
  const Duration longest = pause_time(PfcFrame::xoff_quanta, speed);
  const nic::QpNumber held = connect();
  post(held, request(Operation::write, 5000));
  run_for(100ns);
  EXPECT_EQ(pause(client, PrioritySet{1 << 3}, {}, now), nic::RxStatus::pause);
  post(connect({.path = {}, .priority = 0}), request(Operation::write, 10));
  run_for(100us);
  EXPECT_THAT(destinations(client.sent), ElementsAre(2, 2, 3));
  EXPECT_TRUE(client.nic.is_paused(3, now));
  EXPECT_EQ(client.nic.time_paused(3, now), 100us);

  pause(client, PrioritySet{1 << 3}, {}, now);
  const Time end = now + longest;
  EXPECT_EQ(client.nic.next_deadline(), end);
  run();
  EXPECT_EQ(client.sent.at(3).time, end);
  EXPECT_FALSE(client.nic.is_paused(3, end));
  EXPECT_EQ(client.nic.time_paused(3, now), 100us + longest);
  EXPECT_EQ(client.nic.counters(held).timeouts, 0);
}

TEST_F(NicScheduling, ANicMayIgnorePauses) {
  RoceHost deaf{{.speed = speed, .obeys_pause = PrioritySet{1 << 3}}};
  pause(deaf, PrioritySet::all(), {}, now);
  EXPECT_TRUE(deaf.nic.is_paused(3, now));
  EXPECT_FALSE(deaf.nic.is_paused(4, now));
}

class NicPausing : public testing::TestWithParam<unsigned>, public NicPair {};
INSTANTIATE_TEST_SUITE_P(QueuePairs, NicPausing, testing::Values(0, 1, 200));

TEST_P(NicPausing, AllEightPrioritiesStopAndResume) {
  for (unsigned i = 0; i < GetParam(); ++i) {
    post(connect({.path = {}, .priority = static_cast<Priority>(i % 8)}), request(Operation::write, 5000));
  }
  for (int round = 0; round < 5; ++round) {
    for (RoceHost* station : {&client, &server}) pause(*station, PrioritySet::all(), {}, now);
    const std::size_t before = client.sent.size() + server.sent.size();
    run_for(10us);
    EXPECT_EQ(client.sent.size() + server.sent.size(), before);
    for (const Priority priority : PrioritySet::all()) {
      for (RoceHost* station : {&client, &server}) pause(*station, {}, PrioritySet{1U << priority}, now);
      run_for(20ns);
    }
  }
  run();
  EXPECT_EQ(client.statuses(), std::vector(GetParam(), Status::success));
  for (const Priority priority : PrioritySet::all()) {
    EXPECT_EQ(client.nic.time_paused(priority, now), 5 * (10us + priority * 20ns));
  }
}

const dcqcn::Scheme paper{dcqcn::Parameters::defaults(dcqcn::Variant::paper, NicPair::speed)};

std::vector<Duration> mark(RoceFrame& frame) {
  frame.mark();
  return {0ns};
}

class NicDcqcn : public testing::Test, public NicPair {
 protected:
  NicDcqcn() : NicPair{&paper} {}
  const nic::QpNumber qp = connect();
};

TEST_F(NicDcqcn, MarksGetOneCnpAnIntervalEvenWhileDataIsPaused) {
  const Duration interval = paper.notification()->interval;
  pause(server, PrioritySet{1 << 3}, {}, now);
  post(qp, request(Operation::write, 4000));
  std::vector<RoceFrame> frames = client.drain();
  const std::array arrivals{now, now + 1ns, now + interval - 1ns, now + interval};
  for (std::size_t i = 0; i < arrivals.size(); ++i) {
    frames.at(i).mark();
    server.receive(frames[i], arrivals[i]);
    server.drain(arrivals[i]);
  }
  ASSERT_THAT(server.opcodes(), ElementsAre(Opcode::cnp, Opcode::cnp));
  EXPECT_EQ(server.sent[1].time, arrivals[3]);
  EXPECT_EQ(server.sent[0].traffic_class.bits, 0xc2);
  EXPECT_EQ(server.nic.counters(qp).marks_received, 4);
  EXPECT_EQ(server.nic.counters(qp).cnps_sent, 2);
}

TEST_F(NicDcqcn, ACnpHalvesTheRateOfItsQueuePairAlone) {
  const nic::QpNumber other = connect();
  post(qp, request(Operation::write, 200'000));
  run_for(1us);
  client.receive(RoceFrame::make(reversed(client_path()), roce::cnp_for(qp)), now);
  EXPECT_EQ(client.nic.rate(qp, now), gbps(50));
  EXPECT_EQ(client.nic.rate(other, now), speed);
  EXPECT_EQ(client.nic.counters(qp).cnps_received, 1);
  const std::size_t last = client.sent.size() - 1;
  run();
  EXPECT_EQ(client.sent.at(last + 1).time - client.sent[last].time, full_packet / gbps(50));
  EXPECT_EQ(client.sent.at(last + 50).time - client.sent[last].time, 50 * full_packet / gbps(50));
  EXPECT_EQ(client.nic.rate(qp, now + 1s), speed);
}

TEST_F(NicDcqcn, MarkedReadResponsesSlowTheResponder) {
  to_client = mark;
  post(qp, request(Operation::read, 100'000));
  run();
  EXPECT_LT(server.nic.rate(qp, now), speed);
  EXPECT_EQ(client.nic.rate(qp, now), speed);
}

TEST_F(NicScheduling, WithNoSchemeMarksAreOnlyCounted) {
  const nic::QpNumber qp = connect();
  to_server = mark;
  post(qp, request(Operation::write, 2000));
  run();
  EXPECT_THAT(server.opcodes(), ElementsAre(Opcode::acknowledge));
  EXPECT_EQ(server.nic.counters(qp).marks_received, 2);
}

/// The limits that a control is to set, and the events that it has had.
struct Script {
  Rate rate = NicPair::speed;
  Bytes window = CongestionControl::unlimited;
  Time change_at = never;
  std::optional<Rate> later_rate{};
  std::optional<Bytes> later_window{};
  Bytes sent{};
  std::vector<AckEvent> acks{};
  std::vector<LossEvent> losses{};
};

class ScriptedScheme final : public CongestionScheme {
 public:
  explicit ScriptedScheme(Script& script) : CongestionScheme{NicPair::speed}, script_{script} {}
  std::string name() const override { return "scripted"; }
  Needs needs() const override { return {Need::acks, Need::round_trips, Need::ecn_echo, Need::losses}; }
  ControlPtr make_control(const NetworkProfile& /*network*/, ControlPool& pool) const override {
    return pool.make<Control>(script_);
  }

 private:
  struct Control final : CongestionControl {
    explicit Control(Script& steering) : script{steering} {
      set_rate(script.rate);
      set_window(script.window);
      set_timer(script.change_at);
    }
    void on_sent(Bytes wire_size, Time /*now*/) override { script.sent += wire_size; }
    void on_ack(const AckEvent& ack, Time /*now*/) override { script.acks.push_back(ack); }
    void on_loss(const LossEvent& loss, Time /*now*/) override { script.losses.push_back(loss); }
    void on_timer(Time /*expiry*/) override {
      set_rate(script.later_rate.value_or(rate()));
      set_window(script.later_window.value_or(window()));
    }

    Script& script;
  };

  Script& script_;
};

class NicControl : public testing::Test {
 protected:
  Script script;
  ScriptedScheme scheme{script};
  NicPair pair{&scheme};
  const nic::QpNumber qp = pair.connect();
};

TEST_F(NicControl, AControlSeesEachPacketAndEachAckWithItsRoundTrip) {
  pair.settings.ack_every = 2;
  pair.post_buffer(qp, {extent(0, 4096)});
  pair.post(qp, request(Operation::send, 4096));
  pair.run();
  EXPECT_EQ(script.sent, 4 * full_packet);
  ASSERT_EQ(script.acks.size(), 2);
  for (const AckEvent& ack : script.acks) {
    EXPECT_EQ(ack.size, Bytes{2048});
    EXPECT_EQ(ack.round_trip, 2 * NicPair::cable_delay + full_packet / NicPair::speed + wire_size(62) / NicPair::speed);
  }
}

TEST_F(NicControl, ARepeatedPacketGivesNoRoundTrip) {
  pair.to_server = NicPair::losing({0});
  pair.post(qp, request(Operation::write, 10));
  pair.run();
  ASSERT_EQ(script.acks.size(), 1);
  EXPECT_EQ(script.acks[0].round_trip, std::nullopt);
}

TEST_F(NicControl, TheNextAckEchoesAMarkAndNoCnpIsSent) {
  pair.to_server = [](RoceFrame& frame) {
    if (frame.headers.psn == roce::Psn{1}) frame.mark();
    return std::vector{Duration{}};
  };
  for (int message = 0; message < 3; ++message) pair.post(qp, request(Operation::write, 1024));
  pair.run();
  EXPECT_THAT(script.acks, ElementsAre(Field(&AckEvent::marked, false), Field(&AckEvent::marked, true),
                                       Field(&AckEvent::marked, false)));
  EXPECT_EQ(pair.server.nic.counters(qp).cnps_sent, 0);
}

TEST_F(NicControl, ANakAndATimeoutEachReportWhatMustBeSentAgain) {
  pair.to_server = NicPair::losing({1, 7});
  pair.post(qp, request(Operation::write, 4096));
  pair.run();
  pair.post(qp, request(Operation::write, 100));
  pair.run();
  EXPECT_EQ(pair.client.nic.counters(qp).timeouts, 1);
  EXPECT_THAT(script.losses, ElementsAre(Field(&LossEvent::size, Bytes{3072}), Field(&LossEvent::size, Bytes{100})));
}

TEST_F(NicControl, ThePacketThatFillsTheWindowAsksForAnAck) {
  script.window = Bytes{3500};
  pair.post(qp, request(Operation::write, 9000));
  pair.run_for(NicPair::cable_delay);
  EXPECT_EQ(pair.client.sent.size(), 3);
  pair.run();
  EXPECT_EQ(pair.server.psns().at(0), 2);
  EXPECT_EQ(pair.client.nic.counters(qp).timeouts, 0);
  EXPECT_THAT(pair.client.statuses(), ElementsAre(Status::success));
}

TEST_F(NicControl, AWindowThatShrinksBelowAPacketDoesNotStallTheFlow) {
  script.change_at = pair.now + 200ns;
  script.later_window = Bytes{100};
  pair.post(qp, request(Operation::write, 9000));
  pair.run();
  EXPECT_THAT(pair.server.psns(), ElementsAre(3, 4, 5, 6, 7, 8));
  EXPECT_THAT(pair.client.statuses(), ElementsAre(Status::success));
}

TEST_F(NicControl, ADeeplyCutFlowWakesWhenItsRateRises) {
  script.rate = mbps(1);
  script.change_at = pair.now + 50us;
  script.later_rate = gbps(10);
  pair.post(qp, request(Operation::write, 2000));
  pair.run();
  EXPECT_EQ(pair.client.sent.at(1).time, Time{50us});
}

TEST_F(NicControl, ACutCatchesAQueuePairThatIsAlreadyInLine) {
  script.change_at = pair.now + 10ns;
  script.later_rate = gbps(1);
  pair.post(qp, request(Operation::write, 2000));
  pair.run();
  EXPECT_EQ(pair.client.sent.at(1).time, Time{wire_size(1098) / gbps(1)});
}

/// Every operation, with loss and marks.
void exercise(NicPair& pair, bool asks_for_rates) {
  pair.to_server = [lose = NicPair::losing({5, 90})](RoceFrame& frame) {
    frame.mark();
    return lose(frame);
  };
  pair.to_client = NicPair::losing({20});
  for (const Family family : {Family::ipv4, Family::ipv6}) {
    pair.family = family;
    const nic::QpNumber qp = pair.connect();
    pair.post_buffer(qp, {extent(0, 40'000)});
    for (const Operation operation : {Operation::send, Operation::read, Operation::write}) {
      pair.post(qp, request(operation, 40'000));
    }
    pair.post(qp, request(Operation::fetch_add, 8));
  }
  for (int step = 0; asks_for_rates && step < 1000; ++step) {
    pair.run_for(130ns);
    pair.client.nic.rate(2, pair.now);
    pair.server.nic.rate(3, pair.now);
  }
  pair.run();
  EXPECT_EQ(pair.client.statuses(), std::vector(8, Status::success));
}

void expect_same_headers_and_times(const RoceHost& one, const RoceHost& other) {
  ASSERT_EQ(one.sent.size(), other.sent.size());
  for (std::size_t i = 0; i < one.sent.size(); ++i) {
    const RoceFrame& frame = one.sent[i];
    const Family family = frame.head.word_at(12) == ether_type::ipv4 ? Family::ipv4 : Family::ipv6;
    const std::size_t headers_size = roce::payload_offset(family, frame.headers.opcode);
    ASSERT_EQ(frame.time, other.sent[i].time) << i;
    ASSERT_EQ(frame.size, other.sent[i].size) << i;
    ASSERT_EQ(frame.head.slice(0, headers_size), other.sent[i].head.slice(0, headers_size)) << i;
  }
}

TEST(NicHeadersOnly, GivesTheSameHeadersAtTheSameTimesAndMovesNoPayload) {
  NicPair whole{&paper};
  NicPair heads{&paper};
  heads.client.room = heads.server.room = nic::FrameSink::min_room;
  exercise(whole, false);
  exercise(heads, false);
  expect_same_headers_and_times(whole.client, heads.client);
  expect_same_headers_and_times(whole.server, heads.server);
  // Only frames that fit the room move anything: the atomics, and short last packets.
  EXPECT_LT(heads.client.ram.bytes_moved + heads.server.ram.bytes_moved, 1024);
}

TEST(NicRate, AskingForItChangesNothing) {
  NicPair watched{&paper};
  NicPair alone{&paper};
  exercise(watched, true);
  exercise(alone, false);
  expect_same_headers_and_times(watched.client, alone.client);
  expect_same_headers_and_times(watched.server, alone.server);
}

}  // namespace
}  // namespace weft::test
