// Tenant frames from VTEP to VTEP over UET, on one shard and on two.

#include <set>

#include "tests/pipeline/edge_pair.hpp"

namespace weft::test {
namespace {

using testing::Contains;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using Side = EdgePair::Side;
constexpr Side left = Side::left;
constexpr Side right = Side::right;

class EdgeTransport : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(Shards, EdgeTransport, one_and_two());

bool carries_frame(const UetFrame& frame) { return frame.read().ses.opcode == uet::Opcode::tunnel_frame; }

/// Keeps the frames that the left switch sends on its uplinks.
void record(EdgePair& pair, std::vector<UetFrame>& frames) {
  pair.meddle = [&frames](Side from, PortId /*port*/, UetFrame& frame) {
    if (from == left) frames.push_back(frame);
  };
}

TEST_P(EdgeTransport, OneFlowTakesEveryPathAndArrivesInOrder) {
  for (const auto& [family, overhead] : {std::pair{Family::ipv4, 78}, {Family::ipv6, 98}}) {
    EdgePair pair{GetParam(), {}, family};
    std::set<PortId> ports;
    pair.meddle = [&, added = overhead](Side from, PortId port, UetFrame& frame) {
      EXPECT_TRUE(uet::crc_is_valid(IpView::in_frame(frame.bytes)));
      if (from != left || !carries_frame(frame)) return;
      ports.insert(port);
      EXPECT_THAT(frame.bytes, SizeIs(1514 + added));
    };
    pair.send({.count = 500});
    pair.run_for(700us);
    EXPECT_EQ(pair.arrived(0, 2), first_numbers(500));
    EXPECT_THAT(ports, SizeIs(4));
    EXPECT_GT(pair.report(right).transport.frames_reordered, 0);
    EXPECT_EQ(pair.report(left).transport.retransmits, 0);
    EXPECT_THAT(pair.drops(left), IsEmpty());
    EXPECT_THAT(pair.drops(right), IsEmpty());
  }
}

TEST_P(EdgeTransport, KeepsOrderWhenRssScattersItsPackets) {
  std::vector<std::string> settings;
  for (const std::string port : {"a", "b", "up1", "up2", "up3", "up4"})
    settings.push_back("ports." + port + ".rx_queues=2");
  EdgePair pair{GetParam(), settings};
  for (const unsigned from : {0U, 1U}) {
    for (const unsigned to : {2U, 3U}) pair.send({.from = from, .to = to, .count = 200});
  }
  pair.run_for(5ms);
  for (const unsigned from : {0U, 1U}) {
    for (const unsigned to : {2U, 3U}) EXPECT_EQ(pair.arrived(from, to), first_numbers(200));
  }
  EXPECT_THAT(pair.report(right).ports[2].rx_frames_by_queue, testing::Each(testing::Gt(0)));
  EXPECT_THAT(pair.drops(left), IsEmpty());
  EXPECT_THAT(pair.drops(right), IsEmpty());
}

TEST_P(EdgeTransport, TheBaseRttIsThatOfTheLongestPath) {
  EdgePair pair{GetParam()};
  pair.meddle = [](Side /*from*/, PortId port, UetFrame& frame) { frame.delays = {port == 3 ? 100us : 0us}; };
  pair.send({.count = 10, .gap = 200us});
  pair.run_for(3ms);
  // 103 us each way, and two full frames' time.
  const Duration measured = pair.report(left).lanes.at(0).base_rtt;
  EXPECT_GT(measured, 208us);
  EXPECT_LT(measured, 210us);
}

TEST_P(EdgeTransport, AVtepThatIsNoPeerGetsVxlanAndSoDoFloods) {
  std::vector<UetFrame> frames;
  EdgePair pair{GetParam(), {"overlay.peers=[10.255.0.9]"}};
  record(pair, frames);
  pair.send({.count = 3});
  pair.run_for(1ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(3));
  ASSERT_THAT(frames, SizeIs(3));
  EXPECT_EQ(frames[0].bytes.word_at(36), 4789);

  EdgePair peers{GetParam()};
  record(peers, frames);
  peers.send({.to = 7});
  peers.run_for(1ms);
  ASSERT_THAT(frames, SizeIs(4));
  EXPECT_EQ(frames[3].bytes.word_at(36), 4789);
}

TEST_P(EdgeTransport, AFrameThatDoesNotFitIsANamedDropAndItsSenderIsTold) {
  EdgePair pair{GetParam(), {"ports.up2.mtu=1578"}};
  pair.send({.size = 1514});
  pair.send({.size = 1515});
  pair.run_for(1ms);
  EXPECT_THAT(pair.arrived(0, 2), SizeIs(1));
  EXPECT_EQ(pair.drops(left), (Drops{{"mtu_exceeded", 1}}));
  EXPECT_EQ(pair.icmp_errors, 1);
}

TEST_P(EdgeTransport, APathThatFallsSilentLosesNothingAndIsLeft) {
  EdgePair pair{GetParam()};
  pair.send({.count = 3000});
  pair.run_for(500us);
  int lost = 0;
  pair.meddle = [&](Side from, PortId port, UetFrame& frame) {
    if (port != 4) return;
    lost += from == left && carries_frame(frame) ? 1 : 0;
    frame.lose();
  };
  pair.run_for(10ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(3000));
  EXPECT_GT(lost, 0);
  EXPECT_LT(lost, 150) << "an even spread would lose 650";
}

TEST_P(EdgeTransport, AStalledPortPausesItsOwnSenderAndNoOther) {
  EdgePair pair{GetParam()};
  pair.stall(2, true);
  pair.send({.from = 0, .to = 2, .count = 4000});
  pair.send({.from = 1, .to = 3, .count = 4000});
  pair.run_for(5200us);
  EXPECT_EQ(pair.arrived(1, 3), first_numbers(4000)) << "they take 4,922 us on the wire";
  EXPECT_THAT(pair.arrived(0, 2), IsEmpty());
  EXPECT_GT(pair.report(left).ports[0].counters.priorities[3].pauses_sent, 0);
  EXPECT_EQ(pair.report(left).ports[1].counters.priorities[3].pauses_sent, 0);

  // Longer than a silent peer is waited for.
  pair.run_for(1500ms);
  pair.stall(2, false);
  pair.run_for(10ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(4000));
  EXPECT_THAT(pair.drops(left), IsEmpty());
  EXPECT_LE(pair.report(right).transport.peak_buffer_use, pair.layout(right).qos.tunnel_space);
}

TEST_P(EdgeTransport, ALossyLaneMarksAndThenDropsByName) {
  EdgePair pair{GetParam()};
  pair.send({.from = 0, .to = 2, .count = 3000, .dscp = 0});
  pair.send({.from = 1, .to = 2, .count = 3000, .dscp = 0});
  pair.run_for(10ms);
  const std::uint64_t dropped = pair.drops(left)["uet_window_full"];
  EXPECT_GT(dropped, 0);
  EXPECT_THAT(pair.drops(left), SizeIs(1));
  EXPECT_EQ(pair.arrived(0, 2).size() + pair.arrived(1, 2).size() + dropped, 6000);
  EXPECT_TRUE(std::ranges::is_sorted(pair.arrived(0, 2)));
  EXPECT_EQ(pair.pauses, 0);
  const auto marked = std::ranges::count(pair.delivered, ce, traffic_class_of);
  EXPECT_GT(marked, 0);
  EXPECT_EQ(marked, pair.report(left).transport.ecn_marked);
}

TEST_P(EdgeTransport, TheCoresMarksDoNotReachTheTenant) {
  EdgePair pair{GetParam()};
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) { frame.mark(); };
  pair.send({.count = 20});
  pair.run_for(1ms);
  EXPECT_EQ(std::ranges::count(pair.delivered, 26 << 2 | ect0, traffic_class_of), 20);
}

TEST_P(EdgeTransport, ARestartedPeerGetsAllThatWasSentSince) {
  for (const Duration idle : {Duration{1ms}, Duration{10s}}) {
    EdgePair pair{GetParam()};
    pair.send({.count = 10});
    pair.run_for(1ms);
    pair.restart(right, 1ms);
    pair.run_for(1ms + idle);
    pair.send({.count = 10});
    pair.run_for(1ms);
    EXPECT_EQ(pair.arrived(0, 2), first_numbers(20));
    EXPECT_EQ(pair.report(left).transport.peer_restarts, 1);
  }
}

TEST_P(EdgeTransport, ARestartedPeerDoesNotDeliverAgainWhatOnlyLackedItsAck) {
  EdgePair pair{GetParam()};
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) {
    if (frame.pds().is_ack()) frame.lose();
  };
  pair.send({.count = 5});
  pair.run_for(100us);
  pair.restart(right, 100us);
  pair.run_for(100ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(5));
  EXPECT_THAT(pair.drops(left), Contains(Pair("uet_peer_lost", 5)));
}

TEST_P(EdgeTransport, ASilentPeerDoesNotPauseAHostForEver) {
  EdgePair pair{GetParam()};
  pair.restart(right, 1500ms);
  pair.send({.count = 5000});
  pair.run_for(1400ms);
  EXPECT_EQ(pair.drops(left), (Drops{{"uet_peer_lost", 5000}}));
  pair.send({.count = 100, .gap = 10ms});
  pair.run_for(1s);
  EXPECT_GT(pair.arrived(0, 2).size(), 60) << "it is greeted four times a second";
}

TEST_P(EdgeTransport, AStallOfItsOwnIsNotTakenForAPeersSilence) {
  EdgePair pair{GetParam()};
  pair.send({.count = 3000});
  pair.run_for(500us);
  // So that no answer is on its way when the switch wakes.
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) {
    if (frame.pds().is_ack()) frame.lose();
  };
  pair.run_for(200us);
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& /*frame*/) {};
  pair.now += 60s;
  pair.run_for(20ms);
  // What was in flight is given up, since the far end may have forgotten that it delivered it.
  EXPECT_LT(pair.drops(left)["uet_peer_lost"], 50);
  EXPECT_GT(pair.arrived(0, 2).size(), 3000 - 50);
  EXPECT_EQ(std::ranges::adjacent_find(pair.arrived(0, 2), std::greater_equal{}), pair.arrived(0, 2).end());
}

TEST_P(EdgeTransport, AnOutageOfAnyLengthDeliversNothingTwice) {
  for (const Duration outage : {300ms, 900ms, 1500ms, 5000ms}) {
    EdgePair pair{GetParam(), {"overlay.base_rtt=13ms"}};
    pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) {
      if (frame.pds().is_ack()) frame.lose();
    };
    pair.send({.count = 5});
    pair.run_for(50ms);
    pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) { frame.lose(); };
    pair.run_for(outage);
    EXPECT_EQ(pair.drops(left)["uet_peer_lost"], outage > 1s ? 5 : 0);
    pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& /*frame*/) {};
    pair.run_for(20s);
    EXPECT_EQ(pair.arrived(0, 2), first_numbers(5));
  }
}

TEST_P(EdgeTransport, DeliveryResumesSoonAfterAShortOutage) {
  EdgePair pair{GetParam(), {"overlay.base_rtt=13ms"}};
  pair.send({.count = 1});
  pair.run_for(1ms);
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) { frame.lose(); };
  pair.send({.count = 5});
  pair.run_for(330ms);
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& /*frame*/) {};
  pair.run_for(260ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(6));
}

TEST_P(EdgeTransport, WhatIsNotForALiveConnectionIsANamedDropAndTakesNoMemory) {
  std::vector<UetFrame> frames;
  EdgePair pair{GetParam()};
  record(pair, frames);
  pair.send({.count = 2, .gap = 100us});
  pair.run_for(1ms);
  std::erase_if(frames, [](const UetFrame& frame) { return !carries_frame(frame); });
  const UetFrame opening = frames.front();
  const UetFrame later = frames.back();
  const auto expect_drop = [&](UetFrame frame, const char* reason,
                               const std::function<void(uet::Pds&, uet::Ses&)>& change) {
    const std::uint64_t before = pair.drops(right)[reason];
    if (change) frame.rewrite(change);
    store(frame.bytes.data(), MacAddress::parse(station(33)));
    pair.inject(right, frame.bytes);
    pair.run_for(1us);
    EXPECT_EQ(pair.drops(right)[reason], before + 1) << reason;
    EXPECT_EQ(pair.report(right).transport.connections, 1) << reason;
    EXPECT_EQ(pair.report(right).transport.buffer_use, Bytes{}) << reason;
  };
  expect_drop(later, "uet_duplicate", {});
  expect_drop(opening, "uet_duplicate", {});
  expect_drop(later, "uet_outside_window", [](uet::Pds& pds, uet::Ses&) { pds.psn += 4097; });
  expect_drop(later, "uet_outside_window", [](uet::Pds& pds, uet::Ses&) { pds.psn += -100'000; });
  expect_drop(later, "uet_stale_connection", [](uet::Pds& pds, uet::Ses&) { pds.destination += 8; });
  expect_drop(later, "uet_stale_connection", [](uet::Pds& pds, uet::Ses&) { pds.source += 8; });
  expect_drop(opening, "uet_stale_connection", [](uet::Pds&, uet::Ses& ses) { ses.buffer_offset ^= 1ULL << 40; });
  expect_drop(later, "uet_unsupported", [](uet::Pds&, uet::Ses& ses) { ses.opcode = uet::Opcode::write; });
  expect_drop(later, "uet_malformed", [](uet::Pds&, uet::Ses& ses) { ++ses.length; });
  UetFrame damaged = later;
  damaged.bytes[500] ^= 1;
  expect_drop(damaged, "uet_bad_crc", {});
  UetFrame stranger = opening;
  IpView::in_frame(stranger.bytes).ipv4().source[3] = 77;
  IpView::in_frame(stranger.bytes).ipv4().update_checksum();
  expect_drop(stranger, "uet_unknown_vtep", [](uet::Pds&, uet::Ses&) {});
  expect_drop(later, "vxlan_unknown_vni", [](uet::Pds& pds, uet::Ses& ses) {
    pds.psn += 1;
    ++ses.job;
  });
  EXPECT_THAT(pair.arrived(0, 2), SizeIs(2));
}

/// Has host 0 open a connection, and returns the frame that did it. All that the switches send afterwards is lost.
UetFrame opening_frame(EdgePair& pair) {
  std::vector<UetFrame> frames;
  record(pair, frames);
  pair.send({.size = 100});
  pair.run_for(1ms);
  UetFrame opening = *std::ranges::find_if(frames, carries_frame);
  store(opening.bytes.data(), MacAddress::parse(station(33)));
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) { frame.lose(); };
  return opening;
}

void open_connections(EdgePair& pair, UetFrame opening, int count) {
  for (int opened = 0; opened < count; ++opened) {
    opening.rewrite([](uet::Pds& pds, uet::Ses&) { pds.psn += 1; });
    pair.inject(right, opening.bytes);
    pair.run_for(1us);
  }
}

TEST(EdgeTransportTables, ConnectionsAreBounded) {
  EdgePair pair;
  open_connections(pair, opening_frame(pair), 8200);
  EXPECT_EQ(pair.report(right).transport.connections, 8192);
  EXPECT_THAT(pair.drops(right), Contains(Pair("uet_connections_full", 9)));
}

TEST(EdgeTransportTables, OneVnisConnectionsLeaveRoomForAnothers) {
  EdgePair pair{1, {"vlans.20={vni: 200}"}};
  UetFrame opening = opening_frame(pair);
  opening.rewrite([](uet::Pds&, uet::Ses& ses) { ses.job = 200; });
  open_connections(pair, opening, 8200);
  EXPECT_THAT(pair.drops(right), Contains(Pair("uet_connections_full", 8200 - (7680 - 1))));

  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& /*frame*/) {};
  pair.send({.from = 1, .to = 3, .count = 10});
  pair.run_for(1ms);
  EXPECT_EQ(pair.arrived(1, 3), first_numbers(10));
}

/// Each frame may be lost, repeated, delayed, marked or trimmed.
void storm(EdgePair& pair, Random& random) {
  pair.meddle = [&random, loss = 0.02 * static_cast<double>(random.next() % 8)](Side, PortId, UetFrame& frame) {
    const auto delay = [&] { return Duration{random.next() % (random.chance({0.03}) ? 200'000 : 10'000)}; };
    frame.delays = {delay()};
    if (random.chance({0.05})) frame.delays.push_back(delay());
    if (random.chance({0.1})) frame.mark();
    if (random.chance({0.05})) frame.trim();
    if (random.chance({loss})) frame.lose();
  };
}

constexpr std::array<std::pair<unsigned, unsigned>, 4> pairs_of_hosts{{{0, 2}, {1, 2}, {0, 3}, {2, 1}}};
constexpr std::uint32_t frames_each = 200;

void send_every_way(EdgePair& pair, Random& random, std::uint32_t count = frames_each) {
  for (const auto& [from, to] : pairs_of_hosts) pair.send({from, to, count, 60 + random.next() % 2000});
}

TEST_P(EdgeTransport, InAStormEveryFrameArrivesOnceAndInOrderWithBoundedMemory) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed};
    EdgePair pair{GetParam(), {seed % 2 == 0 ? "overlay.buffer=100KB" : "overlay.paths=oblivious"}};
    storm(pair, random);
    send_every_way(pair, random);
    pair.run_for(Duration{random.next() % 200'000});
    pair.stall(2, true);
    pair.run_for(Duration{random.next() % 5'000'000});
    pair.stall(2, false);
    pair.run_for(900ms);
    for (const auto& [from, to] : pairs_of_hosts) ASSERT_EQ(pair.arrived(from, to), first_numbers(frames_each));
    // Each queue may take one frame more, and each shard has its own peak.
    ASSERT_LE(pair.report(right).transport.peak_buffer_use, pair.layout(right).qos.tunnel_space + kilobytes(20));
  }
}

TEST_P(EdgeTransport, AcrossRestartsInAStormNoFrameComesTwiceOrLateAndTheLastAllCome) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed + 100};
    EdgePair pair{GetParam()};
    storm(pair, random);
    for (int restarts = 0; restarts < 3; ++restarts) {
      send_every_way(pair, random, frames_each / 4);
      pair.run_for(Duration{random.next() % 400'000});
      // No packet outlives a restart.
      pair.restart(random.chance({0.5}) ? left : right, 300us);
      pair.run_for(300us + Duration{random.next() % 300'000});
    }
    pair.run_for(5s);
    send_every_way(pair, random, frames_each / 4);
    pair.run_for(900ms);
    for (const auto& [from, to] : pairs_of_hosts) {
      const std::vector<std::uint32_t>& arrived = pair.arrived(from, to);
      ASSERT_EQ(std::ranges::adjacent_find(arrived, std::greater_equal{}), arrived.end());
      ASSERT_GE(arrived.size(), frames_each / 4);
      ASSERT_EQ(arrived.back(), frames_each - 1);
      ASSERT_EQ(*(arrived.end() - frames_each / 4), frames_each - frames_each / 4);
    }
  }
}

TEST_P(EdgeTransport, InAStormWholeBurstsArriveOnceAndInOrder) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed + 200};
    EdgePair pair{GetParam(),
                  {seed % 2 == 0 ? "overlay.paths=reps" : "overlay.paths=single"},
                  seed % 3 == 0 ? Family::ipv6 : Family::ipv4};
    pair.poll_period = 20us + Duration{random.next() % 60'000};
    // In some runs a packet is still in its device's ring when its frame is sent again.
    pair.ring_time = seed % 4 < 2 ? 1us : 3ms;
    storm(pair, random);
    send_every_way(pair, random);
    pair.run_for(900ms);
    for (const auto& [from, to] : pairs_of_hosts) ASSERT_EQ(pair.arrived(from, to), first_numbers(frames_each));
    EXPECT_GT(pair.longest_burst, 8);
    EXPECT_GT(pair.report(left).transport.retransmits, 0);
    EXPECT_EQ(pair.drops(right)["uet_bad_crc"], 0);
  }
}

TEST_P(EdgeTransport, TheLastBurstIsSentAgainThoughNothingFollowsIt) {
  EdgePair pair{GetParam()};
  pair.poll_period = 50us;
  pair.send({.count = 1});
  pair.run_for(3s);  // the lane closes, so the burst's own lane has no timer yet
  int to_lose = 5;
  pair.meddle = [&](Side /*from*/, PortId /*port*/, UetFrame& frame) {
    if (carries_frame(frame) && to_lose-- > 0) frame.lose();
  };
  pair.send({.count = 5});
  pair.run_for(20ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(6));
  EXPECT_EQ(pair.report(left).transport.retransmits, 5);
}

/// Uplinks that have no `speed`, and a window of about a thousand frames.
std::vector<std::string> unshaped(const std::string& paths) {
  return {"ports.up1.speed=",   "ports.up2.speed=",     "ports.up3.speed=",      "ports.up4.speed=",
          "qos.base_rtt=100us", "overlay.base_rtt=1ms", "overlay.paths=" + paths};
}

TEST(EdgeTransportPool, ManyFramesInFlightMoveToSmallBuffersThoughNoneWaits) {
  EdgePair pair{1, unshaped("single")};
  for (const unsigned from : {0, 1}) pair.send({.from = from, .size = 1514});
  pair.run_for(2ms);
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) {
    if (frame.pds().is_ack()) frame.lose();
  };
  for (const unsigned from : {0, 1}) pair.send({.from = from, .count = 2500, .size = 64, .gap = 200ns});
  pair.run_for(700us);
  ASSERT_EQ(pair.arrived(0, 2).size() + pair.arrived(1, 2).size(), 5002);
  EXPECT_EQ(pair.frames_compacted(), 5000 - uncompacted_frames);
}

TEST_P(EdgeTransport, ALanesBurstSharesOneAck) {
  EdgePair pair{GetParam(), unshaped("single")};
  pair.poll_period = 200us;
  pair.send({.count = 1});
  pair.run_for(2ms);
  int acks = 0;
  pair.meddle = [&](Side /*from*/, PortId /*port*/, UetFrame& frame) { acks += frame.pds().is_ack() ? 1 : 0; };
  pair.now += 1us;
  pair.send({.count = 30, .size = 3000});
  pair.run_for(2ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(31));
  EXPECT_EQ(acks, 1);
}

TEST_P(EdgeTransport, AFrameThatItsOwnUplinkTrimsIsSentAgainWhole) {
  for (const Family family : {Family::ipv4, Family::ipv6}) {
    EdgePair pair{GetParam(), {"overlay.paths=single"}, family};
    pair.poll_period = 100us;  // a poll brings several times what the one uplink's queue holds
    pair.send({.count = 300, .size = 1000});
    pair.run_for(100ms);
    EXPECT_EQ(pair.arrived(0, 2), first_numbers(300));
    EXPECT_GT(pair.report(left).transport.trims, 0);
    EXPECT_THAT(pair.drops(right), IsEmpty());
  }
}

TEST_P(EdgeTransport, FramesStillInADevicesRingGoWholeToARestartedPeer) {
  EdgePair pair{GetParam()};
  pair.poll_period = 20us;
  pair.ring_time = 50ms;
  pair.send({.count = 10});
  pair.run_for(1ms);
  pair.restart(right, 1ms);
  pair.run_for(2ms);
  pair.send({.count = 10});
  pair.run_for(2ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(20));
}

TEST_P(EdgeTransport, UplinksWithNoSpeedAreNotHeldToTheNominalOne) {
  EdgePair pair{GetParam(), unshaped("oblivious")};
  pair.poll_period = 400us;
  pair.send({.count = 1});
  pair.run_for(2ms);
  std::vector<Time> sent_at;
  pair.meddle = [&](Side /*from*/, PortId /*port*/, UetFrame& frame) {
    if (carries_frame(frame)) sent_at.push_back(pair.now);
  };
  pair.now += 1us;
  pair.send({.count = 300});
  pair.run_for(2ms);
  ASSERT_THAT(sent_at, SizeIs(300));
  EXPECT_EQ(sent_at.back(), sent_at.front());
}

TEST_P(EdgeTransport, TheCrcTakesAUdpChecksumAsZero) {
  EdgePair pair{GetParam()};
  pair.meddle = [](Side /*from*/, PortId /*port*/, UetFrame& frame) {
    header<UdpHeader>(IpView::in_frame(frame.bytes).payload().data()).checksum = 0x1234;
  };
  pair.send({.count = 50});
  pair.run_for(1ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(50));
  EXPECT_THAT(pair.drops(right), IsEmpty());
}

TEST_P(EdgeTransport, TheNextFrameOfALaneIsStillChecked) {
  EdgePair pair{GetParam()};
  pair.send({.count = 1});
  pair.run_for(1ms);
  int seen = 0;
  pair.meddle = [&](Side /*from*/, PortId /*port*/, UetFrame& frame) {
    if (!carries_frame(frame) || frame.pds().resent) return;
    if (++seen == 1) frame.bytes[500] ^= 1;
    if (seen == 2) frame.rewrite([](uet::Pds&, uet::Ses& ses) { --ses.length; });
    if (seen == 3) frame.rewrite([](uet::Pds&, uet::Ses& ses) { ses.opcode = uet::Opcode::send; });
    if (seen == 4) {
      IpView::in_frame(frame.bytes).ipv4().source[3] = 77;
      IpView::in_frame(frame.bytes).ipv4().update_checksum();
      frame.rewrite([](uet::Pds&, uet::Ses&) {});
    }
    if (seen == 5) frame.rewrite([](uet::Pds& pds, uet::Ses&) { pds.source += 8; });
  };
  pair.send({.count = 5, .gap = 5ms});
  pair.run_for(30ms);
  EXPECT_EQ(pair.arrived(0, 2), first_numbers(6));
  EXPECT_EQ(pair.drops(right), (Drops{{"uet_bad_crc", 1},
                                      {"uet_malformed", 1},
                                      {"uet_unsupported", 1},
                                      {"uet_unknown_vtep", 1},
                                      {"uet_stale_connection", 1}}));
}

}  // namespace
}  // namespace weft::test
