// Quantities, addresses and attachments as people write them.
#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "base/unit_text.hpp"
#include "config/attachment.hpp"
#include "net/address.hpp"

namespace weft {
namespace {

using namespace std::chrono_literals;

template <typename Parser>
void expect_refused(Parser parse, std::initializer_list<const char*> texts) {
  for (const char* text : texts) EXPECT_THROW(parse(text), InputError) << text;
}

TEST(UnitText, Sizes) {
  EXPECT_EQ(parse_bytes("1500").count, 1500);
  EXPECT_EQ(parse_bytes("2MB").count, 2'000'000);
  EXPECT_EQ(parse_bytes("2MiB").count, 2'097'152);
  EXPECT_EQ(parse_bytes(" 1.5 kb ").count, 1500);
  EXPECT_EQ(to_text(Bytes{1'500'001}), "1.500001MB");
  expect_refused(parse_bytes, {"", "MB", "-1", "1,500", "1.2.3", "1e3", "2 parsecs", "99999999999999999999GB"});
}

TEST(UnitText, Rates) {
  for (const char* text : {"100G", "100Gbps", "100 gbit/s", "100Gb/s", "100GbE", "0.1T", "100000M"}) {
    EXPECT_EQ(parse_rate(text), gbps(100)) << text;
  }
  EXPECT_EQ(to_text(mbps(2500)), "2.5G");
  // A bare number could be bits or megabits, and a capital B is bytes.
  expect_refused(parse_rate, {"100", "100GB/s", "100MBps", "fast", "G"});
}

TEST(UnitText, TimesLengthsAndChances) {
  EXPECT_EQ(parse_duration("500ns"), 500ns);
  EXPECT_EQ(parse_duration("1.5µs"), 1500ns);
  EXPECT_EQ(parse_duration("2MS"), 2ms);
  EXPECT_EQ(parse_duration("5min"), 300s);
  EXPECT_EQ(parse_duration("0"), 0s);
  expect_refused(parse_duration, {"5", "5m", "-1s"});

  EXPECT_EQ(parse_length("2.5km"), metres(2500));
  expect_refused(parse_length, {"30", "30ft"});

  EXPECT_EQ(parse_probability("20%").value, 0.2);
  EXPECT_EQ(parse_probability("0.2").value, 0.2);
  expect_refused(parse_probability, {"20", "101%", "-1%"});
}

TEST(UnitText, WhatIsWrittenReadsBackExactly) {
  std::mt19937_64 random{1};
  for (int i = 0; i < 1000; ++i) {
    const auto value = static_cast<std::int64_t>(random() >> (4 + i % 60));
    ASSERT_EQ(parse_bytes(to_text(Bytes{value})).count, value);
    ASSERT_EQ(parse_rate(to_text(Rate{value})).bits_per_second, value);
    ASSERT_EQ(parse_duration(to_text(Duration{value})).count(), value);
    ASSERT_EQ(parse_length(to_text(Length{value})).millimetres, value);
    const Probability chance{static_cast<double>(value % 1'000'001) / 1e6};
    ASSERT_EQ(parse_probability(to_text(chance)).value, chance.value);
  }
}

TEST(AddressText, MacAddresses) {
  for (const char* text : {"02:00:5e:0a:ff:01", "02-00-5E-0A-FF-01", "0200.5e0a.ff01", " 2:0:5e:a:ff:1 "}) {
    EXPECT_EQ(to_text(MacAddress::parse(text)), "02:00:5e:0a:ff:01") << text;
  }
  expect_refused(MacAddress::parse, {"", "02:00:5e:0a:ff", "02:00:5e:0a:ff:01:02", "02:00:5e:0a:ff:0g",
                                     "02:00:5e:0a::01", "002:00:5e:0a:ff:01", "02:00-5e:0a:ff:01"});
}

TEST(AddressText, Prefixes) {
  EXPECT_EQ(to_text(IpPrefix::parse("10.0.0.1")), "10.0.0.1/32");
  EXPECT_EQ(to_text(IpPrefix::parse("10.1.255.1/17").network()), "10.1.128.0/17");
  EXPECT_EQ(to_text(IpPrefix::parse("2001:DB8:0:0::1/64")), "2001:db8::1/64");
  EXPECT_TRUE(IpPrefix::parse("0.0.0.0/0").contains(IpAddress::parse("10.0.0.1")));
  EXPECT_FALSE(IpPrefix::parse("0.0.0.0/0").contains(IpAddress::parse("::1")));
  expect_refused(IpPrefix::parse, {"10.0.0", "10.0.0.256", "10.0.0.1/33", "::1/129", "10.0.0.1/", "1::2::3", "/8"});
}

TEST(AddressText, OnlyUnicastAddressesAreHosts) {
  for (const char* text : {"10.0.0.1", "223.255.255.254", "2001:db8::1", "fe80::1"}) {
    EXPECT_TRUE(IpAddress::parse(text).is_host()) << text;
  }
  for (const char* text : {"0.0.0.0", "127.0.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "ff02::1"}) {
    EXPECT_FALSE(IpAddress::parse(text).is_host()) << text;
  }
}

TEST(AttachmentText, IsPutInOneForm) {
  const auto parse = [](const char* text) { return to_text(Attachment::parse(text, "/lab")); };
  EXPECT_EQ(parse("AF_PACKET: eth1"), "af_packet:eth1");
  EXPECT_EQ(parse("pci:3B:00.0"), "pci:0000:3b:00.0");
  EXPECT_EQ(parse("vhost:./vm.sock,Client"), "vhost:/lab/vm.sock,client");
  expect_refused(parse, {"eth1", "tap:", "tup:eth1", "pci:3", "tap:a-name-that-is-too-long", "vhost:a,server"});
}

}  // namespace
}  // namespace weft
