#include "dataplane/segmenter.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <random>

#include "tests/support/frames.hpp"

namespace weft::test {
namespace {

using Frames = std::vector<Octets>;

constexpr unsigned fin_and_push = 0x09;
constexpr unsigned window_reduced = 0x80;

const Link one_to_two{station(1), station(2)};
const std::vector<Ip> both_versions{{"10.0.0.1", "10.0.0.2"}, {"2001:db8::1", "2001:db8::2"}};

std::optional<Frames> segments(Octets frame, const OffloadRequest& request) {
  std::optional<Segmenter> segmenter = Segmenter::start(frame, request);
  if (!segmenter) return std::nullopt;
  Frames frames;
  while (!segmenter->done()) segmenter->write_next(frames.emplace_back(segmenter->next_size()));
  return frames;
}

OffloadRequest request_for(unsigned segmentation, std::size_t transport_at, std::uint16_t checksum_offset) {
  return {OffloadRequest::needs_checksum,
          static_cast<std::uint8_t>(segmentation),
          0,
          1001,
          static_cast<std::uint16_t>(transport_at),
          checksum_offset};
}

/// Wraps an IP packet that is the nth of its super-frame.
using Wrapper = std::function<Octets(const Octets& packet, unsigned index)>;

/// The sequence number and the identification both wrap on the way.
void expect_tcp_is_cut(Ip ip, const Wrapper& wrap) {
  const Octets payload = filler(2500);
  ip.id = 0xffff;
  const Octets whole = wrap(tcp(ip, 0xffff'fe00, tcp_ack | fin_and_push | window_reduced, payload), 0);

  Frames expected;
  for (const unsigned flags : {tcp_ack | window_reduced, tcp_ack, tcp_ack | fin_and_push}) {
    const auto index = static_cast<unsigned>(expected.size());
    expected.push_back(wrap(tcp(ip, 0xffff'fe00 + 1001 * index, flags, payload.slice(1001 * index, 1001)), index));
    ++ip.id;
  }

  const unsigned kind = ip.is_ipv6() ? OffloadRequest::tcp_over_ipv6 : OffloadRequest::tcp_over_ipv4;
  OffloadRequest request = request_for(kind | OffloadRequest::ecn_flag, whole.size() - payload.size() - 32, 16);
  EXPECT_EQ(segments(whole, request), expected);
  // GRO leaves a super-frame with no offsets.
  request.flags = request.checksum_start = request.checksum_offset = 0;
  EXPECT_EQ(segments(whole, request), expected);
}

TEST(Segmenter, PassesOnAFrameThatNeedsNothing) { EXPECT_EQ(segments(filler(77), {}), Frames{filler(77)}); }

TEST(Segmenter, FinishesAChecksumFromThePseudoHeadersSum) {
  for (const Ip& ip : both_versions) {
    for (const auto& [packet, protocol, offset] :
         {std::tuple{datagram(ip, 101), 17, 6}, {tcp(ip, 1, tcp_ack, filler(33)), 6, 16}}) {
      const std::size_t start = 14 + ip.header_size();
      Octets frame = one_to_two.carrying(packet);
      frame.set_word(start + offset, ~internet_checksum(pseudo_header(ip, protocol, frame.size() - start)));
      EXPECT_EQ(segments(frame, request_for(0, start, offset)), Frames{one_to_two.carrying(packet)});
    }
  }
}

TEST(Segmenter, GivesSctpItsCrc) {
  // RFC 3720 appendix B.4: 32 zero bytes.
  EXPECT_EQ(segments(filler(34) + Octets(32), request_for(0, 34, 8)),
            Frames{filler(34) + Octets(8) + be32(0xaa36'918a) + Octets(20)});
}

TEST(Segmenter, CutsPlainAndTaggedTcp) {
  for (const Ip& ip : both_versions) {
    expect_tcp_is_cut(ip, [](const Octets& packet, unsigned /*index*/) { return one_to_two.carrying(packet); });
    expect_tcp_is_cut(ip,
                      [](const Octets& packet, unsigned /*index*/) { return tagged(one_to_two.carrying(packet), 10); });
  }
}

TEST(Segmenter, CutsTcpInsideVxlan) {
  for (const Ip& inner : both_versions) {
    for (Ip outer : both_versions) {
      for (const UdpChecksum checksum : {UdpChecksum::present, UdpChecksum::zero}) {
        expect_tcp_is_cut(inner, [&](const Octets& packet, unsigned index) {
          outer.id = 500 + index;
          return one_to_two.carrying(vxlan(outer, 100, one_to_two.carrying(packet), 50'000, checksum));
        });
      }
    }
  }
}

TEST(Segmenter, CutsUdpIntoDatagrams) {
  for (Ip ip : both_versions) {
    const Octets payload = filler(2002);
    const Octets whole = one_to_two.carrying(udp(ip, 1, 2, payload));
    Frames expected{one_to_two.carrying(udp(ip, 1, 2, payload.slice(0, 1001)))};
    ++ip.id;
    expected.push_back(one_to_two.carrying(udp(ip, 1, 2, payload.slice(1001))));
    EXPECT_EQ(segments(whole, request_for(OffloadRequest::udp_datagrams, 14 + ip.header_size(), 6)), expected);
  }
}

TEST(Segmenter, RefusesARequestThatDoesNotFitTheFrame) {
  const Octets frame = one_to_two.carrying(tcp(both_versions[0], 1, tcp_ack, filler(3000)));
  OffloadRequest no_size = request_for(OffloadRequest::tcp_over_ipv4, 34, 16);
  no_size.segment_size = 0;
  EXPECT_FALSE(segments(frame, no_size));
  EXPECT_FALSE(segments(frame, request_for(0, frame.size() - 17, 16)));
  EXPECT_FALSE(segments(frame, request_for(3, 34, 6)));
  EXPECT_FALSE(segments(frame, request_for(OffloadRequest::udp_datagrams, 34, 6)));
  EXPECT_FALSE(segments(frame.slice(0, 60), request_for(OffloadRequest::tcp_over_ipv4, 34, 16)));
}

TEST(Segmenter, GarbageIsRefusedOrCutWithinItsBounds) {
  std::mt19937 random{1};
  int accepted = 0;
  for (int i = 0; i < 10'000; ++i) {
    const Ip& ip = both_versions[random() % 2];
    Octets frame = one_to_two.carrying(random() % 2 == 0 ? tcp(ip, 1, tcp_ack, filler(60)) : datagram(ip));
    if (random() % 2 == 0) frame = one_to_two.carrying(vxlan(both_versions[random() % 2], 1, frame));
    for (unsigned changes = random() % 4; changes > 0; --changes) frame[random() % frame.size()] = random();
    frame = frame.slice(0, 1 + random() % (2 * frame.size()));
    OffloadRequest request = request_for(random() % 6, random() % 160, random() % 20);
    request.flags = random() % 2;
    request.segment_size = random() % 100;

    const std::optional<Frames> cut = segments(frame, request);
    if (!cut) continue;
    ++accepted;
    std::size_t total = 0;
    for (const Octets& segment : *cut) {
      ASSERT_LE(segment.size(), frame.size());
      total += segment.size();
    }
    ASSERT_GE(total, frame.size());
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace weft::test
