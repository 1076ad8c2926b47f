// What PDS and SES do about each thing that a network or a peer can do to them.

#include <gmock/gmock.h>

#include "tests/transport/uet_rig.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::SizeIs;
using uet::ControlType;
using uet::ReturnCode;

/// Does something to the nth request, counting from 0, and leaves the rest alone.
std::function<void(UetFrame&)> on_request(int place, const std::function<void(UetFrame&)>& act) {
  return [=, seen = 0](UetFrame& frame) mutable {
    if (frame.pds().is_request() && seen++ == place) act(frame);
  };
}

bool same_start(const UetRig& rig, std::uint32_t length) {
  return rig.alice.ram.bytes.slice(0, length) == rig.bob.ram.bytes.slice(0, length);
}

std::size_t count_of(const UetHost& host, ControlType type) {
  return std::ranges::count_if(host.sent, [&](const UetFrame& frame) { return frame.pds().is_control(type); });
}

TEST(UetDelivery, TheFirstPacketCarriesDataAndTheLastClosesBothEnds) {
  for (const Family family : {Family::ipv4, Family::ipv6}) {
    UetRig rig{uet_profile(), family};
    const uet::PdcId id = rig.open();
    rig.alice.endpoint->post(id, {5, uet::Opcode::write, extent(0, 60'000), 0, Ram::open_key, 0xfeed}, rig.now);
    rig.alice.endpoint->close(id, rig.now);
    rig.run();

    const uet::Received first = rig.alice.sent.front().read();
    EXPECT_TRUE(first.pds.syn && first.ses.first);
    EXPECT_THAT(first.payload, SizeIs(256));
    EXPECT_FALSE(rig.alice.sent[200].pds().syn);
    EXPECT_TRUE(rig.alice.sent.back().pds().is_control(ControlType::close));
    EXPECT_TRUE(same_start(rig, 60'000));
    EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::ok));
    ASSERT_THAT(rig.bob.arrivals, SizeIs(1));
    EXPECT_EQ(rig.bob.arrivals[0].immediate, 0xfeed);
    EXPECT_EQ(rig.alice.endpoint->totals().retransmits, 0);
    EXPECT_EQ(rig.alice.endpoint->connection_count() + rig.bob.endpoint->connection_count(), 0);
  }
}

TEST(UetDelivery, ATrimIsRepairedInOneRoundTrip) {
  UetRig rig;
  rig.toward_bob = on_request(0, [](UetFrame& frame) { frame.trim(); });
  rig.post(rig.open(), uet::Opcode::write, 1000);
  rig.run(5us);
  EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::ok));
  EXPECT_EQ(rig.bob.sent[0].pds().source, 0) << "a trimmed packet opens nothing";
  EXPECT_EQ(rig.alice.endpoint->totals().trims, 1);
  EXPECT_EQ(rig.alice.sent.back().read().traffic_class.dscp(), uet::dscp::trimmable_resend);
}

TEST(UetDelivery, ALatePacketIsNotALostOne) {
  UetRig rig;
  rig.toward_bob = on_request(3, [](UetFrame& frame) { frame.delays = {4us}; });
  rig.post(rig.open(), uet::Opcode::write, 200'000);
  rig.run();
  EXPECT_TRUE(same_start(rig, 200'000));
  EXPECT_EQ(rig.alice.endpoint->totals().retransmits, 0);
}

TEST(UetDelivery, ALossIsSeenFromLaterArrivalsAndOnlyThatPacketIsResent) {
  UetRig rig;
  rig.toward_bob = on_request(3, &UetFrame::lose);
  rig.post(rig.open(), uet::Opcode::write, 200'000);
  rig.run();
  EXPECT_TRUE(same_start(rig, 200'000));
  EXPECT_EQ(rig.alice.endpoint->totals().retransmits, 1);
  EXPECT_EQ(rig.alice.endpoint->totals().timeouts, 0);
}

TEST(UetDelivery, APathThatProvesSlowStopsCausingResends) {
  UetRig rig;
  rig.toward_bob = [count = 0](UetFrame& frame) mutable { frame.delays = {++count % 10 == 0 ? 9us : 0us}; };
  const uet::PdcId id = rig.open();
  rig.post(id, uet::Opcode::write, 200'000);
  rig.run();
  const std::uint64_t while_learning = rig.alice.endpoint->totals().retransmits;
  rig.post(id, uet::Opcode::write, 200'000);
  rig.run();
  EXPECT_GT(while_learning, 0);
  EXPECT_EQ(rig.alice.endpoint->totals().retransmits, while_learning);
}

TEST(UetDelivery, OnOnePathTheTimerDoublesAndThenTheConnectionFailsAndOpensAgain) {
  uet::EndpointProfile profile = uet_profile();
  profile.sender.spraying = uet::Spraying::single;
  UetRig rig{profile};
  rig.toward_bob = &UetFrame::lose;
  const uet::PdcId id = rig.open();
  rig.post(id, uet::Opcode::write, 10);
  rig.run();
  ASSERT_THAT(rig.alice.sent, SizeIs(6));
  for (int retry = 0; retry < 5; ++retry) {
    EXPECT_EQ(rig.alice.sent[retry + 1].time - rig.alice.sent[retry].time, 8 * 2100ns * (1 << retry));
  }
  rig.toward_bob = [](UetFrame& /*frame*/) {};
  rig.post(id, uet::Opcode::write, 10);
  rig.run();
  EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::undeliverable, ReturnCode::ok));
  EXPECT_GT(std::abs(rig.alice.sent[6].pds().psn - rig.alice.sent[0].pds().psn), 1 << 16);
}

TEST(UetDelivery, NoPsnGoesPastTheWindowWhileAHoleStays) {
  uet::EndpointProfile profile = uet_profile();
  profile.window = 128;
  profile.sender.retries = 100;
  UetRig rig{profile};
  const uet::PdcId id = rig.open();
  rig.post(id, uet::Opcode::write, 1);
  rig.run();
  const uet::Psn hole = rig.alice.sent[0].pds().psn + 1;
  rig.toward_bob = [&](UetFrame& frame) {
    if (frame.pds().psn == hole) frame.lose();
  };
  rig.post(id, uet::Opcode::write, 100'000);
  rig.run(1ms);
  std::int32_t furthest = 0;
  for (const UetFrame& frame : rig.alice.sent) furthest = std::max(furthest, frame.pds().psn - hole);
  EXPECT_EQ(furthest, 127);

  UetFrame beyond = rig.alice.sent[5];
  beyond.rewrite([&](uet::Pds& pds, uet::Ses& /*ses*/) { pds.psn = hole + 128; });
  EXPECT_EQ(rig.give_bob(beyond), uet::RxStatus::beyond_window);
}

TEST(UetDelivery, OrderedModeKeepsOnePathAndGoesBack) {
  UetRig rig;
  rig.toward_bob = on_request(2, &UetFrame::lose);
  const uet::PdcId id = rig.open(uet::Mode::rod);
  for (std::uint64_t message = 0; message < 8; ++message) rig.post(id, uet::Opcode::send, 100, message * 100);
  rig.run();
  ASSERT_THAT(rig.bob.arrivals, SizeIs(8));
  for (std::uint64_t message = 0; message < 8; ++message)
    EXPECT_EQ(rig.bob.arrivals[message].place.address, message * 100);
  for (const UetFrame& frame : rig.alice.sent) EXPECT_EQ(frame.read().entropy, rig.alice.sent[0].read().entropy);
  EXPECT_EQ(rig.alice.endpoint->totals().retransmits, 6);
}

TEST(UetDelivery, AShortReadReturnsInItsAckAndALongOneInRequests) {
  for (const std::uint32_t length : {0, 16, 17, 100'000}) {
    UetRig rig;
    rig.post(rig.open(), uet::Opcode::read, length);
    rig.run();
    EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::ok));
    EXPECT_TRUE(same_start(rig, length));
    EXPECT_EQ(rig.bob.endpoint->totals().packets, length <= 16 ? 0 : (length + 255) / 256);
  }
}

TEST(UetDelivery, AnErrorIsKeptUntilItsSenderHasSeenIt) {
  UetRig rig;
  rig.toward_alice = [lost = false](UetFrame& frame) mutable {
    if (frame.read().ses.code == ReturnCode::not_permitted && !std::exchange(lost, true)) frame.lose();
  };
  const uet::PdcId id = rig.open();
  rig.post(id, uet::Opcode::write, 10, 0, Ram::wrong_key);
  rig.post(id, uet::Opcode::write, 10, 10);
  rig.run();
  EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::not_permitted, ReturnCode::ok));
  EXPECT_EQ(count_of(rig.alice, ControlType::ack_request), 1);
  EXPECT_EQ(rig.bob.sent.back().pds().psn, rig.alice.sent[1].pds().psn) << "the clear lets the cumulative ACK pass";
}

TEST(UetDelivery, EachRefusalHasItsCode) {
  UetRig rig;
  const uet::PdcId id = rig.open();
  rig.bob.buffer_size = 500;
  rig.post(id, uet::Opcode::send, 501);
  rig.post(id, uet::Opcode::read, 1000, 0, Ram::wrong_key);
  rig.post(id, uet::Opcode::write, 1000, 0, Ram::read_only_key);
  rig.post(id, uet::Opcode::tagged_send, 10);
  rig.run();
  rig.bob.buffer_size = 0;
  rig.post(id, uet::Opcode::send, 10);
  rig.run();
  EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::too_long, ReturnCode::not_permitted, ReturnCode::not_permitted,
                                             ReturnCode::unsupported_operation, ReturnCode::no_match));
  EXPECT_EQ(rig.bob.ram.bytes_moved, 0);
}

TEST(UetDelivery, ASendIsRefusedIfItsBufferIsOutsideMemory) {
  UetRig rig;
  rig.alice.endpoint->post(rig.open(), {0, uet::Opcode::send, extent(0, 100), rig.bob.ram.bytes.size() - 99}, rig.now);
  rig.run();
  EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::not_permitted));
  EXPECT_EQ(rig.bob.ram.bytes_moved, 0);
}

TEST(UetDelivery, ADatagramNeedsNoConnectionAndNoAck) {
  UetRig rig;
  rig.alice.endpoint->post_datagram(rig.to_bob, extent(0, 200));
  rig.run();
  EXPECT_EQ(rig.alice.sent.at(0).pds().type, uet::PdsType::uud);
  EXPECT_TRUE(same_start(rig, 200));
  EXPECT_THAT(rig.bob.sent, SizeIs(0));
  EXPECT_EQ(rig.bob.endpoint->connection_count(), 0);
}

TEST(UetDelivery, ALateSynDoesNotReopenAClosedConnection) {
  UetRig rig;
  rig.toward_bob = on_request(0, [](UetFrame& frame) { frame.delays = {0ms, 1ms}; });
  const uet::PdcId id = rig.open();
  rig.post(id, uet::Opcode::send, 10);
  rig.alice.endpoint->close(id, rig.now);
  rig.run();
  EXPECT_THAT(rig.bob.arrivals, SizeIs(1));
}

TEST(UetDelivery, ARestartedTargetEndsTheConnectionAndTakesTheNext) {
  UetRig rig;
  const uet::PdcId id = rig.open();
  for (int message = 0; message < 3; ++message) {
    if (message == 1) rig.bob.restart(uet_profile());
    rig.post(id, uet::Opcode::write, 10);
    rig.run();
  }
  EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::ok, ReturnCode::undeliverable, ReturnCode::ok));
  EXPECT_EQ(rig.bob.rx_statuses[uet::RxStatus::stale_connection], 1);
}

TEST(UetDelivery, AFullTargetMakesOthersWaitAndAsksTheIdleToClose) {
  uet::EndpointProfile small = uet_profile();
  small.max_connections = 1;
  small.idle_limit = 1ms;
  UetRig rig;
  rig.bob.restart(small);
  rig.post(rig.open(), uet::Opcode::write, 10);
  rig.post(rig.open(), uet::Opcode::write, 10);
  rig.run();
  EXPECT_THAT(rig.alice.codes(), ElementsAre(ReturnCode::ok, ReturnCode::ok));
  EXPECT_GT(rig.bob.rx_statuses[uet::RxStatus::too_many_connections], 0);
  EXPECT_EQ(count_of(rig.bob, ControlType::close_request), 2);
  EXPECT_EQ(rig.bob.endpoint->connection_count(), 0);
}

TEST(UetDelivery, CreditHoldsASenderToItsReceiversRate) {
  uet::EndpointProfile profile = uet_profile();
  profile.congestion = uet_scheme("rccc");
  UetRig rig{profile};
  profile.network.speed = gbps(10);
  rig.bob.restart(profile);
  const uet::PdcId id = rig.open();
  for (int message = 0; message < 20; ++message) rig.post(id, uet::Opcode::write, 200'000);
  rig.run(100us);
  const std::size_t before = rig.alice.endpoint->totals().packets;
  rig.run(1ms);
  const Bytes each = uet::nominal_size(rig.alice.sent[0].read().udp_length);
  const Bytes sent = static_cast<std::int64_t>(rig.alice.endpoint->totals().packets - before) * each;
  EXPECT_NEAR(static_cast<double>((sent / 1ms).bits_per_second), 9.9e9, 0.05e9);
}

/// Each frame may be lost, repeated, delayed, marked or trimmed.
std::function<void(UetFrame&)> storm(Random& random) {
  return [&random](UetFrame& frame) {
    const auto delay = [&] { return Duration{random.next() % (random.chance({0.05}) ? 40'000 : 2'000)}; };
    frame.delays = {delay()};
    if (random.chance({0.05})) frame.delays.push_back(delay());
    if (random.chance({0.1})) frame.mark();
    if (random.chance({0.1})) frame.trim(random.chance({0.5}) ? uet::dscp::trimmed : uet::dscp::trimmed_at_last_hop);
    if (random.chance({0.1})) frame.lose();
  };
}

TEST(UetDelivery, InAStormEveryMessageArrivesOnceAndWhole) {
  constexpr std::uint32_t room = 6000;
  constexpr std::uint32_t messages = 30;
  for (std::uint64_t seed = 0; seed < 96; ++seed) {
    SCOPED_TRACE(seed);
    uet::EndpointProfile profile = uet_profile();
    profile.seed = seed;
    profile.window = 128;
    profile.sender = {.spraying = static_cast<uet::Spraying>(seed / 3 % 3), .retries = 50};
    profile.congestion = uet_scheme(std::array{"nscc", "rccc", "nscc+rccc"}.at(seed % 3));
    const uet::Mode mode = seed % 4 == 0 ? uet::Mode::rod : uet::Mode::rud;
    UetRig rig{profile};
    Random random{seed};
    rig.toward_bob = rig.toward_alice = storm(random);

    const uet::PdcId id = rig.open(mode);
    Octets at_alice = rig.alice.ram.bytes;
    Octets at_bob = rig.bob.ram.bytes;
    std::vector<ReturnCode> codes;
    std::vector<std::uint64_t> placed;
    for (std::uint32_t address = 0; address < messages * room; address += room) {
      const uet::Opcode opcode =
          std::array{uet::Opcode::write, uet::Opcode::send, uet::Opcode::read}[random.next() % 3];
      const auto length = static_cast<std::uint32_t>(1 + random.next() % (random.chance({0.3}) ? 20 : room));
      const bool refused = opcode != uet::Opcode::send && random.chance({0.1});
      rig.post(id, opcode, length, address, refused ? Ram::wrong_key : Ram::open_key);
      codes.push_back(refused ? ReturnCode::not_permitted : ReturnCode::ok);
      if (refused) continue;
      auto [from, to] = opcode == uet::Opcode::read ? std::tie(at_bob, at_alice) : std::tie(at_alice, at_bob);
      std::copy_n(&from[address], length, &to[address]);
      if (opcode != uet::Opcode::read) placed.push_back(address);
    }
    rig.alice.endpoint->close(id, rig.now);
    rig.run(2s);

    ASSERT_EQ(rig.alice.codes(), codes);
    ASSERT_TRUE(rig.alice.ram.bytes == at_alice && rig.bob.ram.bytes == at_bob);
    std::vector<std::uint64_t> arrived;
    arrived.reserve(placed.size());
    for (const uet::Arrival& arrival : rig.bob.arrivals) arrived.push_back(arrival.place.address);
    if (mode == uet::Mode::rud) std::ranges::sort(arrived);
    ASSERT_EQ(arrived, placed);
    ASSERT_EQ(rig.alice.endpoint->connection_count() + rig.bob.endpoint->connection_count(), 0);
  }
}

}  // namespace
}  // namespace weft::test
