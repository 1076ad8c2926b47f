#include "dataplane/coalescer.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/support/frames.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

constexpr unsigned push = 0x08;

struct Segment {
  unsigned number = 0;
  std::size_t size = 1000;
  unsigned flags = tcp_ack;
  unsigned ecn = ect0;
  bool ipv6 = false;

  Octets frame() const {
    const Ip ip{ipv6 ? "fd00::1" : "10.0.0.1", ipv6 ? "fd00::2" : "10.0.0.2", 0, ecn, 64, (0xfffe + number) & 0xffff};
    return Link{station(1), station(2)}.carrying(tcp(ip, 0xffff'f000 + 1000 * number, flags, filler(size)));
  }
};

struct Sent {
  std::vector<std::size_t> runs;
  std::vector<Octets> cut_again;
};

Sent send(std::vector<Octets> frames) {
  Sent sent;
  for (std::size_t first = 0; first < frames.size(); first += sent.runs.back()) {
    Coalescer run;
    std::size_t end = first + 1;
    for (const bool open = run.start(frames[first]); open && end < frames.size() && run.add(frames[end]);) ++end;
    sent.runs.push_back(end - first);
    if (end == first + 1) {
      sent.cut_again.push_back(frames[first]);
      continue;
    }
    const ByteSpan prefix = run.finish();
    Octets whole(prefix.begin() + sizeof(OffloadRequest), prefix.end());
    for (std::size_t index = first; index < end; ++index) whole = whole + frames[index].slice(run.headers_size());
    for (Segmenter cutter = Segmenter::start(whole, load<OffloadRequest>(prefix.data())).value(); !cutter.done();) {
      cutter.write_next(sent.cut_again.emplace_back(cutter.next_size()));
    }
  }
  return sent;
}

std::vector<std::size_t> runs_of(const std::vector<Segment>& segments) {
  std::vector<Octets> frames;
  frames.reserve(segments.size());
  for (const Segment& segment : segments) frames.push_back(segment.frame());
  const Sent sent = send(frames);
  EXPECT_THAT(sent.cut_again, ElementsAreArray(frames));
  return sent.runs;
}

TEST(Coalescer, ARunEndsWhereSegmentsCouldNotBeMadeAgain) {
  EXPECT_THAT(runs_of({{0}, {1}, {2}, {3, 1000, tcp_ack | push}, {4}}), ElementsAre(4, 1));
  EXPECT_THAT(runs_of({{0}, {1, 999}, {2}}), ElementsAre(2, 1));
  EXPECT_THAT(runs_of({{0}, {1, 1001}}), ElementsAre(1, 1));
  EXPECT_THAT(runs_of({{0}, {1}, {3}, {4}}), ElementsAre(2, 2));
  EXPECT_THAT(runs_of({{0}, {1, 1000, tcp_ack | 0x01}}), ElementsAre(1, 1));
  EXPECT_THAT(runs_of({{0}, {1}, {2, 1000, tcp_ack, ce}, {3, 1000, tcp_ack, ce}, {4}}), ElementsAre(2, 2, 1));
  EXPECT_THAT(runs_of({{0}, {.number = 1, .size = 900, .ipv6 = true}}), ElementsAre(1, 1));
}

TEST(Coalescer, ASuperFrameHoldsAtMost64KiB) {
  for (const bool ipv6 : {false, true}) {
    std::vector<Segment> segments(70);
    for (unsigned number = 0; number < segments.size(); ++number) segments[number] = {.number = number, .ipv6 = ipv6};
    EXPECT_THAT(runs_of(segments), ElementsAre(65, 5));
  }
}

TEST(Coalescer, DamageIsNeverHidden) {
  std::mt19937 random{1};
  for (int round = 0; round < 2000; ++round) {
    std::vector<Octets> frames(3);
    for (unsigned number = 0; number < 3; ++number) {
      frames[number] = Segment{.number = number, .ipv6 = round % 2 == 0}.frame();
    }
    Octets& damaged = frames[random() % 3];
    damaged[random() % 100] ^= 1U << random() % 8;
    if (round % 10 == 0) damaged = damaged.slice(0, random() % 100);
    ASSERT_THAT(send(frames).cut_again, ElementsAreArray(frames)) << round;
  }
}

}  // namespace
}  // namespace weft::test
