#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "base/random.hpp"
#include "transport/roce/frame.hpp"
#include "transport/roce/icrc.hpp"

namespace weft::roce {
namespace {

using Octets = std::vector<std::uint8_t>;

Path path_over(Family family) {
  const bool ipv4 = family == Family::ipv4;
  return {.source_mac = MacAddress::parse("02:00:00:00:00:01"),
          .destination_mac = MacAddress::parse("02:00:00:00:00:02"),
          .source = IpAddress::parse(ipv4 ? "192.0.2.1" : "2001:db8::1"),
          .destination = IpAddress::parse(ipv4 ? "192.0.2.2" : "2001:db8::2"),
          .source_port = 0xc28a,
          .traffic_class = {0x6a}};
}

/// Every field differs from every other.
Headers headers_for(Opcode opcode) {
  return {.opcode = opcode,
          .solicited = true,
          .ack_request = true,
          .partition = 0x8123,
          .dest_qp = 0xabcdef,
          .psn = Psn{0xfedcba},
          .deth = {0x1112'1314, 0x15'1617},
          .reth = {0x2122'2324'2526'2728, 0x292a'2b2c, 0x2d2e'2f20},
          .atomic = {0x3132'3334'3536'3738, 0x393a'3b3c, 0x4142'4344'4546'4748, 0x5152'5354'5556'5758},
          .aeth = Aeth::make(0x61, 0x62'6364),
          .original = 0x7172'7374'7576'7778,
          .immediate = 0x8182'8384};
}

Octets payload_of_size(std::size_t size) {
  Octets payload(size);
  for (std::size_t i = 0; i < size; ++i) payload[i] = static_cast<std::uint8_t>(i % 251);
  return payload;
}

/// In a buffer that is not clean, and no longer than the frame.
Octets written(const Path& path, const Headers& headers, std::size_t payload_size) {
  const Family family = path.source.family();
  Octets frame(frame_size(family, headers.opcode, payload_size), 0xee);
  write_headers(frame.data(), path, headers, payload_size);
  std::ranges::copy(payload_of_size(payload_size), &frame[payload_offset(family, headers.opcode)]);
  seal(frame);
  return frame;
}

Octets from_hex(std::string text) {
  std::erase(text, ' ');
  Octets bytes;
  for (std::size_t i = 0; i < text.size(); i += 2) bytes.push_back(std::stoi(text.substr(i, 2), nullptr, 16));
  return bytes;
}

std::vector<Opcode> known_opcodes() {
  std::vector<Opcode> known;
  for (unsigned code = 0; code < opcode_traits.size(); ++code) {
    if (opcode_traits[code].kind != Kind::unknown) known.push_back(static_cast<Opcode>(code));
  }
  return known;
}

TEST(Psn, ArithmeticAndOrderCarryAcrossTheWrap) {
  const Psn last{0xff'ffff};
  EXPECT_EQ((last + 1).value(), 0U);
  EXPECT_EQ((Psn{2} - 5).value(), 0xff'fffdU);
  EXPECT_EQ(Psn{0x8100'0005}.value(), 5U);
  EXPECT_EQ(Psn{2} - last, 3);
  EXPECT_EQ(last - Psn{2}, -3);
  EXPECT_TRUE(last < Psn{0});
}

TEST(Psn, HalfTheSpaceIsBehind) {
  for (const Psn expected : {Psn{0}, Psn{0x7f'ffff}, Psn{0xff'fffe}}) {
    EXPECT_TRUE(expected + 0x7f'ffff > expected);
    EXPECT_TRUE(expected + 0x80'0000 < expected);
  }
}

TEST(Opcodes, EachHasItsOwnNameAndTheirNumberIsKnown) {
  std::set<std::string> names;
  for (const Opcode opcode : known_opcodes()) names.insert(to_text(opcode));
  EXPECT_EQ(names.size(), 23U + 12 + 2 + 1 + 2);  // RC, UC, UD, the CNP, and a probe and its echo
  EXPECT_EQ(known_opcodes().size(), names.size());
  EXPECT_THAT(names, testing::IsSupersetOf({"RC write first", "UC send last with immediate", "UD send only", "CNP"}));
  EXPECT_EQ(to_text(Opcode{0x2c}), "unknown opcode 44");  // UC has no reads
}

TEST(RoceFrame, ExtendedHeadersLieWhereTheSpecificationPutsThem) {
  const std::string deth = "11121314 00151617";
  const std::string reth = "2122232425262728 292a2b2c 2d2e2f20";
  const std::string aeth = "61626364";
  const std::string immediate = "81828384";
  const std::vector<std::pair<Octets, std::string>> layouts{
      {{0x00, 0x01, 0x02, 0x04, 0x07, 0x08, 0x0e, 0x20, 0x21, 0x22, 0x24, 0x27, 0x28}, ""},
      {{0x03, 0x05, 0x09, 0x16, 0x17, 0x23, 0x25, 0x29}, immediate},
      {{0x06, 0x0a, 0x0c, 0x26, 0x2a}, reth},
      {{0x0b, 0x2b}, reth + immediate},
      {{0x0d, 0x0f, 0x10, 0x11}, aeth},
      {{0x12}, aeth + "7172737475767778"},
      {{0x13, 0x14}, "3132333435363738 393a3b3c 4142434445464748 5152535455565758"},
      {{0x64}, deth},
      {{0x65}, deth + immediate},
      {{0x81}, std::string(32, '0')}};
  for (const auto& [codes, extended] : layouts) {
    for (const std::uint8_t code : codes) {
      Octets frame = written(path_over(Family::ipv4), headers_for(Opcode{code}), 0);
      const ByteView datagram = IpView::in_frame(frame).payload();
      const std::string bth = code == 0x81 ? "80 8123 40abcdef 80fedcba" : "80 8123 00abcdef 80fedcba";
      EXPECT_EQ(datagram[sizeof(UdpHeader)], code);
      EXPECT_EQ(Octets(datagram.begin() + sizeof(UdpHeader) + 1, datagram.end() - icrc_size), from_hex(bth + extended))
          << to_text(Opcode{code});
    }
  }
}

TEST(RoceFrame, AnAcknowledgementIsSoftRocesByteForByte) {
  Path path = path_over(Family::ipv6);
  std::swap(path.source, path.destination);
  path.source_port = 0xc258;
  path.traffic_class = {};
  const Octets frame = written(
      path, {.opcode = Opcode::acknowledge, .dest_qp = 0x19, .psn = Psn{0x29'd8b1}, .aeth = Aeth::make(0x1f, 1)}, 0);
  EXPECT_EQ(Octets(frame.begin() + ethernet_size, frame.end()),
            from_hex("60000000 001c1140 20010db8 00000000 00000000 00000002 20010db8 00000000 00000000 00000001"
                     "c25812b7 001c0000 1100ffff 00000019 0029d8b1 1f000001 b6d07174"));
}

TEST(RoceFrame, ReadsASendOfSoftRoces) {
  Octets bytes = from_hex(
      "456a0034 d6324000 4011e018 c0000201 c0000202 c28a12b7 00200000"
      "0430ffff 00000019 80fffffd 00010203 04000000 9eaff5f7");
  const Received packet = parse(IpView::at(bytes, ether_type::ipv4));
  ASSERT_EQ(packet.status, ParseStatus::valid);
  EXPECT_EQ(packet.headers.opcode, Opcode::send_only);
  EXPECT_EQ(packet.headers.psn, Psn{0xff'fffd});
  EXPECT_EQ(Octets(packet.payload, packet.payload + packet.payload_size), payload_of_size(5));
  EXPECT_EQ(icrc_of(packet.ip), 0xf7f5'af9eU);
}

class RoceFamily : public testing::TestWithParam<Family> {
 protected:
  Path path = path_over(GetParam());
  Octets sample = written(path, headers_for(Opcode::write_only), 5);
  IpView sample_ip = IpView::in_frame(sample);
};

INSTANTIATE_TEST_SUITE_P(Both, RoceFamily, testing::Values(Family::ipv4, Family::ipv6));

TEST_P(RoceFamily, WhatIsWrittenReadsBackForEveryOpcode) {
  for (const Opcode opcode : known_opcodes()) {
    for (const std::size_t size : {0, 1, 2, 3, 4, 255, 4096}) {
      if (size > 0 && !traits_of(opcode).has(Traits::payload)) continue;
      SCOPED_TRACE(to_text(opcode) + " of " + std::to_string(size));
      Octets frame = written(path, headers_for(opcode), size);
      const Received packet = parse(IpView::in_frame(frame));
      ASSERT_EQ(packet.status, ParseStatus::valid);
      EXPECT_TRUE(packet.ip.checksum_is_valid() && icrc_is_valid(packet.ip));
      EXPECT_EQ(packet.source_port, path.source_port);
      EXPECT_EQ(Octets(packet.payload, packet.payload + packet.payload_size), payload_of_size(size));
      EXPECT_EQ(written(path, packet.headers, size), frame);
      EXPECT_LE(payload_offset(GetParam(), opcode), longest_headers);
    }
  }
}

TEST_P(RoceFamily, NothingOfTheBuffersPastIsSent) {
  for (const std::size_t size : {0, 1}) {
    const Octets frame = written(path, {}, size);
    EXPECT_GE(frame.size(), min_frame_size);
    Octets clean(frame.size());
    write_headers(clean.data(), path, {}, size);
    seal(clean);
    EXPECT_EQ(frame, clean);
  }
}

TEST_P(RoceFamily, TheIcrcSurvivesWhatSwitchesDo) {
  sample_ip.set_ecn(Ecn::ce);
  EXPECT_TRUE(icrc_is_valid(sample_ip));
  sample_ip.set_traffic_class({48 << 2});
  EXPECT_TRUE(icrc_is_valid(sample_ip));
  sample_ip.decrement_hop_limit();
  EXPECT_TRUE(icrc_is_valid(sample_ip));
}

TEST_P(RoceFamily, TheIcrcCoversEveryOtherBit) {
  // The bits that may change: in IP, UDP's checksum, and the BTH's fifth byte.
  const std::string in_ip = sample_ip.is_ipv4() ? "00ff0000 00000000 ff00ffff" + std::string(16, '0')
                                                : "0fffffff 000000ff" + std::string(64, '0');
  Octets variant = from_hex(in_ip + "00000000 0000ffff 00000000 ff");
  variant.resize(sample_ip.total_size());
  for (std::size_t bit = 0; bit < 8 * variant.size(); ++bit) {
    Octets frame = sample;
    frame[ethernet_size + bit / 8] ^= 1U << bit % 8;
    const IpView ip = IpView::in_frame(frame);
    const bool readable = ip && ip.well_formed() && ip.payload().size() >= sizeof(UdpHeader) + sizeof(Bth) + icrc_size;
    EXPECT_EQ(readable && icrc_is_valid(ip), (variant[bit / 8] >> bit % 8 & 1) != 0) << "bit " << bit;
  }
}

TEST_P(RoceFamily, HeadersAloneGiveTheSizeButNoPayload) {
  const std::size_t headers_size = payload_offset(GetParam(), Opcode::write_only) - ethernet_size;
  const Received packet = parse(sample_ip, headers_size);
  EXPECT_EQ(packet.status, ParseStatus::valid);
  EXPECT_EQ(packet.payload_size, 5U);
  EXPECT_EQ(packet.payload, nullptr);
  EXPECT_EQ(parse(sample_ip, headers_size - 1).status, ParseStatus::bad_length);
}

TEST_P(RoceFamily, EachDefectHasItsStatus) {
  const auto status_with = [&](std::size_t offset_in_udp, std::uint8_t value) {
    Octets frame = sample;
    IpView::in_frame(frame).payload()[offset_in_udp] = value;
    return parse(IpView::in_frame(frame)).status;
  };
  EXPECT_EQ(status_with(3, 0xb8), ParseStatus::not_roce);
  EXPECT_EQ(status_with(5, 24), ParseStatus::bad_length);
  EXPECT_EQ(status_with(8, 0x13), ParseStatus::bad_length);  // an atomic's header does not fit
  EXPECT_EQ(status_with(8, 0x15), ParseStatus::unknown_opcode);
  EXPECT_EQ(status_with(9, 0x01), ParseStatus::unknown_version);
  EXPECT_EQ(parse(IpView::in_frame(ByteSpan{sample}.first(sample.size() - 1))).status, ParseStatus::bad_length);
  EXPECT_EQ(parse(IpView{}).status, ParseStatus::not_roce);
}

/// A frame with a few bytes changed, or with noise from some point on, and now and then cut short.
Octets damaged(Octets frame, Random& random) {
  const auto below = [&](std::size_t limit) { return random.next() % limit; };
  for (std::size_t changes = below(4); changes > 0; --changes) frame[below(frame.size())] = below(256);
  if (below(4) == 0)
    std::generate(frame.begin() + static_cast<int>(below(frame.size())), frame.end(), [&] { return below(256); });
  // A copy ends where its allocation does, so that AddressSanitizer sees a read past it.
  return {frame.data(), frame.data() + (below(4) == 0 ? below(frame.size()) : frame.size())};
}

TEST_P(RoceFamily, NoBytesLeadTheParserOutsideTheFrame) {
  Random random{1};
  const std::vector<Opcode> opcodes = known_opcodes();
  std::set<ParseStatus> seen;
  for (std::size_t round = 0; round < 20'000; ++round) {
    Octets frame = damaged(written(path, headers_for(opcodes[round % opcodes.size()]), random.next() % 9), random);
    const Received packet = parse(IpView::in_frame(frame));
    seen.insert(packet.status);
    if (packet.status != ParseStatus::valid) continue;
    ASSERT_GE(packet.payload, frame.data());
    ASSERT_LE(packet.payload + packet.payload_size + icrc_size, frame.data() + frame.size());
    seal(frame);
    ASSERT_TRUE(icrc_is_valid(packet.ip));
  }
  EXPECT_EQ(seen.size(), 5U);
}

}  // namespace
}  // namespace weft::roce
