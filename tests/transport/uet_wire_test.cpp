// UET's headers and CRC, against frames that xdp2's encoders made.

#include <gmock/gmock.h>

#include "tests/support/bench.hpp"
#include "tests/transport/uet_rig.hpp"
#include "transport/uet/codec.hpp"

namespace weft::test {
namespace {

using uet::Trailer;

std::vector<Octets> frames_of(const std::string& name) { return frames_in(fixture("uet/" + name + ".pcap")); }

void expect_same_headers(Octets frame, Trailer trailer) {
  const IpView ip = IpView::in_frame(frame);
  const uet::Received packet = uet::parse(ip, trailer);
  ASSERT_EQ(packet.status, uet::ParseStatus::valid);
  const std::size_t pds_size = size_of(packet.pds.type);
  Octets made(pds_size + (packet.is_trimmed() ? 0 : size_of(packet.pds.next)));
  encode(packet.pds, made.data());
  if (made.size() > pds_size) encode(packet.pds.next, packet.ses, &made[pds_size]);
  EXPECT_EQ(made, frame.slice(ethernet_size + ip.header_size() + sizeof(UdpHeader), made.size()));
}

TEST(UetWire, HeadersEncodeBackToTheSameBytes) {
  const std::vector<Octets> pds = frames_of("xdp2-pds");
  for (const int number : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 17, 18, 19}) {
    SCOPED_TRACE(number);
    expect_same_headers(pds.at(number - 1), Trailer::none);
  }
  const std::vector<Octets> ses = frames_of("xdp2-ses");
  for (const int number : {1, 2, 13, 14}) {
    SCOPED_TRACE(number);
    expect_same_headers(ses.at(number - 1), Trailer::none);
  }
  for (const Octets& frame : frames_of("write-with-trim")) expect_same_headers(frame, Trailer::crc);
}

TEST(UetWire, AGlanceAgreesWithAFullReading) {
  std::size_t requests = 0;
  for (Octets& frame : frames_of("write-with-trim")) {
    const uet::Received packet = uet::parse(IpView::in_frame(frame), Trailer::crc);
    const uet::PacketKind seen = uet::classify(IpView::in_frame(frame)).value();
    EXPECT_EQ(seen.is_whole_request, packet.pds.is_request() && !packet.is_trimmed());
    if (!seen.is_whole_request) continue;
    ++requests;
    EXPECT_EQ(seen.opcode, uet::Opcode::write);
    Octets cut = frame.slice(0, 55);
    EXPECT_FALSE(uet::classify(IpView::in_frame(cut)).value().is_whole_request);
  }
  EXPECT_GT(requests, 0U);
}

TEST(UetWire, TheCrcIsMadeAsTheCaptureHasIt) {
  for (const Octets& frame : frames_of("write-with-trim")) {
    UetFrame copy{frame};
    if (copy.read().is_trimmed()) continue;
    const IpView ip = IpView::in_frame(copy.bytes);
    EXPECT_TRUE(uet::crc_is_valid(ip));
    ip.bytes().back() ^= 1;
    EXPECT_FALSE(uet::crc_is_valid(ip));
    uet::seal(ip);
    EXPECT_EQ(copy.bytes, frame);
    ip.set_ecn(Ecn::ce);
    ip.decrement_hop_limit();
    EXPECT_TRUE(uet::crc_is_valid(ip));
  }
}

TEST(UetWire, ATargetAnswersTheCapturedRequestsAsTheCaptureDoes) {
  const std::vector<Octets> story = frames_of("write-with-trim");
  UetRig rig;
  const uet::Ses write = UetFrame{story[0]}.read().ses;
  for (const auto& [request, answer] : {std::pair{1, 4}, {2, 5}, {3, 6}, {7, 8}, {9, 10}}) {
    SCOPED_TRACE(request);
    UetFrame frame{story[request - 1]};
    if (!frame.read().is_trimmed()) {
      frame.rewrite([&](uet::Pds& pds, uet::Ses& ses) {
        if (!pds.syn) pds.destination = 1;
        ses.buffer_offset = 0;
        ses.match_bits = Ram::open_key;
      });
    }
    EXPECT_EQ(rig.give_bob(frame), uet::RxStatus::accepted);
    rig.run(std::chrono::microseconds{1});
    const uet::Received ours = rig.bob.sent.back().read();
    const UetFrame captured{story[answer - 1]};
    const uet::Received theirs = captured.read();
    const auto essence = [](const uet::Received& packet) {
      const uet::Pds& pds = packet.pds;
      return std::tuple{pds.is_nack(), pds.psn.value(), pds.offset,       pds.marked,     pds.resent,
                        pds.nack_code, pds.destination, pds.out_of_order, packet.entropy, packet.traffic_class.bits};
    };
    EXPECT_EQ(essence(ours), essence(theirs));
    if (theirs.pds.type != uet::PdsType::ack_cc) continue;
    EXPECT_EQ(ours.pds.received, theirs.pds.received);
    EXPECT_EQ(ours.pds.sack, theirs.pds.sack);
    if (theirs.pds.sack != 0) {
      EXPECT_EQ(ours.pds.sack_offset, theirs.pds.sack_offset);
    }
  }
  ASSERT_THAT(rig.bob.arrivals, testing::SizeIs(1));
  EXPECT_EQ(rig.bob.arrivals[0].place.length, write.length);
}

TEST(UetWire, AnEndpointSurvivesAnyBytes) {
  std::vector<Octets> samples = frames_of("write-with-trim");
  for (const char* name : {"xdp2-pds", "xdp2-ses"}) std::ranges::copy(frames_of(name), std::back_inserter(samples));
  uet::EndpointProfile profile = uet_profile();
  profile.max_connections = 16;
  UetRig rig{profile};
  Random random{3};
  std::map<uet::RxStatus, int> rx_statuses;
  for (int round = 0; round < 20'000; ++round) {
    Octets frame = samples[random.next() % samples.size()];
    for (int flips = 0; flips < 2; ++flips)
      frame[42 + random.next() % std::min<std::size_t>(frame.size() - 42, 56)] ^= random.next();
    const IpView ip = IpView::in_frame(frame);
    if (round % 16 != 0) uet::seal(ip);
    if (round % 32 == 1) frame = frame.slice(0, random.next() % frame.size());
    ++rx_statuses[rig.give_bob({frame})];
    rig.run(std::chrono::microseconds{2});
    ASSERT_LE(rig.bob.endpoint->connection_count(), profile.max_connections);
  }
  for (const uet::RxStatus status :
       {uet::RxStatus::accepted, uet::RxStatus::malformed, uet::RxStatus::unsupported, uet::RxStatus::bad_crc,
        uet::RxStatus::stale_connection, uet::RxStatus::beyond_window, uet::RxStatus::too_many_connections}) {
    EXPECT_GT(rx_statuses[status], 0) << to_text(status);
  }
}

}  // namespace
}  // namespace weft::test
