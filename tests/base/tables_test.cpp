// Checksums and lookup tables, each against a trivial model.
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "base/flat_table.hpp"
#include "net/address_table.hpp"
#include "net/checksum.hpp"
#include "net/flow_hash.hpp"
#include "pipeline/prefix_table.hpp"
#include "pipeline/tables.hpp"
#include "tests/support/frames.hpp"

namespace weft::test {
namespace {

TEST(Checksum, GivesTheSumInRfc1071) {
  const Octets example{0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7};
  EXPECT_EQ(Checksum{}.add(example).sum(), 0xddf2);
  EXPECT_EQ(internet_checksum(example), 0x220dU);
}

TEST(Checksum, IsTheSameWhereverTheBytesAreSplit) {
  std::mt19937 random{1};
  for (std::size_t size = 0; size < 300; ++size) {
    Octets bytes(size);
    for (std::uint8_t& byte : bytes) byte = size % 5 == 0 ? 0xff : random();
    const std::size_t cut = random() % (size + 1);
    ASSERT_EQ(Checksum{}.add(bytes.slice(0, cut)).add(bytes.slice(cut), cut).field(), internet_checksum(bytes)) << size;
  }
}

TEST(Checksum, AnAdjustmentEqualsSummingAgain) {
  Octets bytes = filler(20);
  Be16 field = static_cast<std::uint16_t>(internet_checksum(bytes));
  for (unsigned word = 0; word <= 0xffff; ++word) {
    adjust_checksum(field, bytes.word_at(8), word);
    bytes.set_word(8, word);
    ASSERT_EQ(field, internet_checksum(bytes)) << word;
  }
}

TEST(Checksum, ALowerTtlAdjustsEveryChecksumAsRfc1624Does) {
  std::array<std::uint8_t, 20> packet{};
  const IpView ip = write_ip_header(packet, {Ipv4Octets{10, 0, 0, 1}, Ipv4Octets{10, 0, 0, 2}});
  for (unsigned before = 0; before <= 0xffff; ++before) {
    Be16 expected = ip.ipv4().checksum = static_cast<std::uint16_t>(before);
    adjust_checksum(expected, 0x100, 0);
    ip.decrement_hop_limit();
    ASSERT_EQ(std::uint16_t{ip.ipv4().checksum}, std::uint16_t{expected}) << before;
  }
}

TEST(Checksum, AMarkAdjustsEveryChecksumAsRfc1624Does) {
  std::array<std::uint8_t, 20> packet{};
  const IpView ip = write_ip_header(packet, {Ipv4Octets{10, 0, 0, 1}, Ipv4Octets{10, 0, 0, 2}});
  for (unsigned before = 0; before <= 0xffff; ++before) {
    for (const Ecn ecn : {Ecn::ect0, Ecn::ect1}) {
      const TrafficClass given = ip.ipv4().traffic_class = TrafficClass::of(26, ecn);
      Be16 expected = ip.ipv4().checksum = static_cast<std::uint16_t>(before);
      adjust_checksum(expected, given.bits, given.with(Ecn::ce).bits);
      ip.mark_ce();
      ASSERT_EQ(std::uint16_t{ip.ipv4().checksum}, std::uint16_t{expected}) << before;
    }
  }
}

TEST(Checksum, AHeaderIsValidExactlyWhenItsWordsSumToAllOnes) {
  Octets packet = ip_packet({"255.255.255.255", "255.255.254.255", 63, ce, 255, 0xffff}, 255, {});
  for (unsigned checksum = 0; checksum <= 0xffff; ++checksum) {
    packet.set_word(10, checksum);
    ASSERT_EQ(IpView::of(packet, Family::ipv4).checksum_is_valid(), internet_checksum(packet) == 0) << checksum;
  }
}

TEST(Mix, GivesTheSameAtRunTimeAsTheCompilerWorksOut) {
  constexpr std::uint64_t worked_out = hash_text("every bit of both halves counts");
  EXPECT_EQ(hash_text(std::string{"every bit of both halves counts"}), worked_out);
}

TEST(Checksum, UdpSendsZeroAsAllOnes) { EXPECT_EQ(Checksum{}.add_word(0xffff).udp_field(), 0xffff); }

/// Hashes to the last few slots, so that probes collide and wrap around.
struct CrowdedKey {
  unsigned value = 0;
  std::uint64_t hash() const { return ~std::uint64_t{value % 5}; }
  bool operator==(const CrowdedKey&) const = default;
};

TEST(MacKey, ConsecutiveAddressesSpreadOverATable) {
  constexpr std::size_t slots = 1024;
  std::set<std::size_t> taken;
  for (unsigned number = 0; number < 250; ++number) {
    taken.insert(MacKey{10, {{2, 0x0a, 0, 0, 0, static_cast<std::uint8_t>(number)}}}.hash() % slots);
  }
  EXPECT_GT(taken.size(), 200U);  // chance would give 222
}

TEST(PathHash, ConsecutiveHostsCollideAsChanceHasIt) {
  constexpr std::size_t paths = 8;
  constexpr unsigned seeds = 4000;
  unsigned crowded = 0;
  unsigned even = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::array<unsigned, paths> flows{};
    for (std::uint8_t host = 0; host < paths; ++host) {
      std::array<std::uint8_t, 64> packet{};
      const IpView header = write_ip_header(packet, {Ipv4Octets{10, 7, host, 2}, Ipv4Octets{10, 0, host, 2}});
      flows[pick(path_hash(header, mix(seed, seed)), paths)] += 1;
    }
    crowded += std::ranges::max(flows) >= 5;
    even += std::ranges::max(flows) == 1;
  }
  // Of the 8^8 ways to place eight flows, 0.98% have five on one path, and 0.24% one on each.
  EXPECT_NEAR(crowded, 0.0098 * seeds, 20);
  EXPECT_NEAR(even, 0.0024 * seeds, 10);
}

TEST(FlatTable, BehavesAsAMapOfLimitedSize) {
  std::mt19937 random{1};
  FlatTable<CrowdedKey, int> table{16};
  std::map<unsigned, int> model;
  for (int step = 0; step < 2000; ++step) {
    const unsigned key = 1 + random() % 30;
    if (random() % 2 == 0) {
      table.erase({key});
      model.erase(key);
    } else {
      const bool fits = model.contains(key) || model.size() < 16;
      ASSERT_EQ(table.set({key}, step), fits);
      if (fits) model[key] = step;
    }
    ASSERT_EQ(table.size(), model.size());
    for (unsigned probe = 0; probe <= 30; ++probe) {
      const int* found = table.find({probe});
      ASSERT_EQ(found != nullptr ? *found : -1, model.contains(probe) ? model[probe] : -1);
    }
  }
}

TEST(AddressTable, TellsFamiliesAndScopesApart) {
  const std::array addresses{IpAddress::parse("0.0.0.0"), IpAddress::parse("10.0.0.1"), IpAddress::parse("a00:1::"),
                             IpAddress::parse("::")};
  AddressTable<int> table{6, 6};
  std::map<std::pair<IpAddress, std::uint16_t>, int> model;
  for (const IpAddress& address : addresses) {
    for (const std::uint16_t scope : {0, 1, 0xffff}) {
      EXPECT_EQ(table.find(address, scope), nullptr);
      const int value = model[{address, scope}] = static_cast<int>(table.size());
      ASSERT_TRUE(table.set(address, value, scope));
    }
  }
  EXPECT_EQ(table.size(), model.size());
  for (const auto& [key, value] : model) {
    const int* found = table.find(key.first, key.second);
    EXPECT_EQ(found != nullptr ? *found : -1, value) << to_text(key.first) << " " << key.second;
  }
}

TEST(AddressTable, EvenlySpacedAddressesDoNotCrowd) {
  for (const unsigned shift : {0, 2, 8, 12, 16}) {
    AddressTable<int> table{256, 0};
    std::set<const void*> starts;
    for (std::uint32_t number = 0; number < 256; ++number) {
      const Be32 address = 0x0afe'0001 + (number << shift);
      starts.insert(table.search_for(load<Ipv4Octets>(&address), 0).start);
    }
    EXPECT_GT(starts.size(), 140U) << shift;  // of 256 pairs of slots, chance would give 162
  }
}

bool covers(const IpPrefix& prefix, const IpAddress& address) {
  if (prefix.address.family() != address.family()) return false;
  const ByteView a = prefix.address.octets();
  const ByteView b = address.octets();
  for (unsigned bit = 0; bit < prefix.length; ++bit) {
    if (((a[bit / 8] ^ b[bit / 8]) & 0x80 >> bit % 8) != 0) return false;
  }
  return true;
}

TEST(PrefixTable, FindsWhatALinearSearchFinds) {
  std::mt19937 random{1};
  // Addresses with few bits set, so that prefixes nest.
  const auto address = [&] {
    Ipv6Octets octets{};
    const bool ipv4 = random() % 2 == 0;
    for (int i = 0; i < 2; ++i) octets[random() % (ipv4 ? 4 : 16)] ^= 1U << random() % 8;
    return ipv4 ? IpAddress{load<Ipv4Octets>(octets.data())} : IpAddress{octets};
  };
  for (const std::uint32_t count : {0, 1, 5, 30, 100}) {
    PrefixList entries;
    for (std::uint32_t i = 0; i < count; ++i) {
      const IpAddress start = address();
      entries.push_back({IpPrefix{start, static_cast<unsigned>(random() % (start.bit_count() + 1))}.network(), i});
    }
    PrefixList in_order = entries;
    std::ranges::stable_sort(in_order, {}, &PrefixEntry::prefix);
    const PrefixTable table{in_order};
    for (std::size_t i = 0; i < 300; ++i) {
      const IpAddress wanted = i < count ? entries[i].prefix.address : address();
      std::optional<std::uint32_t> best;
      for (const auto& [prefix, value] : entries) {
        if (covers(prefix, wanted) && (!best || prefix.length >= entries[*best].prefix.length)) best = value;
      }
      table.prefetch(std::array{wanted, address()});  // must stay within the trie, as the sanitised build checks
      ASSERT_EQ(table.find(wanted), best) << to_text(wanted);
    }
  }
}

}  // namespace
}  // namespace weft::test
