// A live switch's rewrite cache changes nothing but its speed.
#include <fmt/format.h>

#include "pipeline/rewrite/rewrite_table.hpp"
#include "tests/support/bench.hpp"
#include "tests/support/dice.hpp"

namespace weft::test {
namespace {

constexpr const char* cached_leaf = R"(
loopback: 10.255.0.1
ageing: 80s
ports:
  trunk: {trunk: [10, 20], mtu: 1400}
  access: {vlan: 10}
  up1: {address: 10.0.1.1/24, mac: "02:00:00:00:00:f1", mtu: 1600, lldp: false}
  up2: {address: 10.0.2.1/24, mac: "02:00:00:00:00:f2", mtu: 1300, lldp: false}
routes: {10.255.0.0/24: [10.0.1.2, 10.0.2.2], 172.16.0.0/12: [10.0.1.2, 10.0.2.2]}
neighbors:
  10.0.1.2: "02:00:00:00:00:e1"
  10.0.2.2: "02:00:00:00:00:e2"
  192.168.10.17: "02:00:00:00:00:11"
  192.168.10.34: "02:00:00:00:00:22"
  192.168.10.51: "02:00:00:00:00:33"
  192.168.20.68: "02:00:00:00:00:44"
  192.168.20.85: "02:00:00:00:00:55"
vlans:
  10: {vni: 100, flood: [10.255.0.3, 10.255.0.5], gateway: 192.168.10.254/24, gateway_mac: "02:00:00:00:00:fe"}
  20: {vni: 200, flood: [10.255.0.3, 10.255.0.5], gateway: 192.168.20.254/24, gateway_mac: "02:00:00:00:00:fe"}
)";

const BenchOptions as_live{.deployment = {.slack = {.reaction = 1ms}}};

/// A host of cached_leaf. No flip of one bit makes one's addresses another's.
struct LeafHost {
  unsigned number;
  unsigned vlan;
  std::string place;  // a port, or a VTEP

  bool is_remote() const { return place.starts_with("10."); }
  std::string port() const { return is_remote() ? "up1" : place; }
  std::string address() const { return fmt::format("192.168.{}.{}", vlan, number); }

  /// The frame that carries one of its packets to the leaf.
  Octets sending(const std::string& mac, const Octets& packet, Ip outer = {}) const {
    Octets frame = Link{station(number), mac}.carrying(packet);
    if (!is_remote()) return place == "trunk" ? tagged(frame, vlan, 3) : frame;
    outer.from = place;
    outer.to = "10.255.0.1";
    const UdpChecksum checksum = outer.id % 4 == 1 ? UdpChecksum::present : UdpChecksum::zero;
    return Link{station(0xe1), station(0xf1)}.carrying(vxlan(outer, 10 * vlan, frame, 50'000 + outer.id % 7, checksum));
  }
  Octets to(const LeafHost& other, std::size_t size = 100) const {
    return sending(station(vlan == other.vlan ? other.number : 0xfe), datagram({address(), other.address()}, size));
  }
  Octets hello() const { return sending(everyone, datagram({address(), "255.255.255.255"})); }
};

std::uint64_t hits_of(Bench& bench) { return bench.report().rewrite_cache_hits; }

constexpr std::size_t header_bytes = 92;

/// It may then mend the IPv4 checksums, so that the flip gets past them.
void flip_bit(Octets& frame, std::size_t bit, bool mends) {
  frame[bit / 8] ^= 1U << bit % 8;
  if (!mends) return;
  for (const std::size_t at : {14, 18, 64}) {
    if (frame.size() < at + 20 || frame.word_at(at - 2) != 0x0800) continue;
    frame.set_word(at + 10, 0);
    frame.set_word(at + 10, internet_checksum(frame.slice(at, 20)));
  }
}

/// A frame of one of a few flows from the host, whose last byte names the flow.
Octets frame_from(const LeafHost& from, const std::vector<LeafHost>& hosts, Dice& dice) {
  const unsigned choice = dice.below(hosts.size() + 1);
  const bool leaves = choice == hosts.size() || hosts[choice].number == from.number;
  const bool passes_through = from.is_remote() && choice == hosts.size();
  const Ip ip{passes_through ? "172.17.0.1" : from.address(),
              leaves ? "172.16.0.9" : hosts[choice].address(),
              26,
              ect0,
              64,
              dice.below(0x10000),
              choice % 2 == 0 ? 0x4000U : 0};
  const std::size_t size = dice.one_in(40) ? 1200 + dice.below(320) : dice.one_in(40) ? 1 : 30 + dice.below(30);
  Octets payload = filler(size);
  payload.back() = static_cast<std::uint8_t>(from.number + choice);
  const Octets packet = choice % 3 == 0 ? tcp(ip, dice.below(1000), tcp_ack, payload) : udp(ip, choice, 9, payload);
  if (passes_through) return Link{station(0xe1), station(0xf1)}.carrying(packet);
  const bool is_bridged = !leaves && hosts[choice].vlan == from.vlan;
  return from.sending(station(is_bridged ? hosts[choice].number : 0xfe), packet,
                      {"", "", 26, dice.one_in(3) ? ce : ect0, 60 + dice.below(4), dice.below(0x10000)});
}

/// What has left, with each flow in its order. Different flows may overtake each other.
Output flows_out_of(Bench& bench) {
  bench.run_for(1ms);
  Output output = bench.take();
  const auto flow_of = [](const Octets& frame) {
    const std::size_t addresses_at = frame.word_at(12) == 0x8100 ? 30 : 26;
    return frame.slice(addresses_at, 8) + Octets{frame.back()};
  };
  for (auto& [port, frames] : output) std::ranges::stable_sort(frames, {}, flow_of);
  return output;
}

TEST(RewriteCache, EveryFrameFaresAsItDoesInTheStages) {
  Dice dice{first_seed(0, 1)};
  std::vector<LeafHost> hosts{{0x11, 10, "trunk"},
                              {0x22, 10, "access"},
                              {0x33, 10, "10.255.0.3"},
                              {0x44, 20, "trunk"},
                              {0x55, 20, "10.255.0.5"}};
  Bench cached{cached_leaf, as_live};
  Bench staged{cached_leaf};
  const auto on_both = [&](auto action) {
    action(cached);
    action(staged);
  };
  const auto announce = [&](const LeafHost& host) {
    on_both([&](Bench& bench) { bench.burst(host.port(), {host.hello()}); });
  };
  std::ranges::for_each(hosts, announce);
  std::uint64_t offered = 0;
  for (int round = 0; round < 6000; ++round) {
    LeafHost& from = hosts[dice.below(hosts.size())];
    std::vector<Octets> frames(1 + dice.below(10));
    for (Octets& frame : frames) {
      frame = frame_from(from, hosts, dice);
      if (dice.one_in(12)) flip_bit(frame, dice.below(8 * std::min(frame.size() - 1, header_bytes)), !dice.one_in(4));
      if (dice.one_in(60)) frame = frame + Octets{frame.back()};
    }
    offered += frames.size();
    on_both([&](Bench& bench) { bench.burst(from.port(), frames); });
    ASSERT_EQ(flows_out_of(cached), flows_out_of(staged)) << round;
    ASSERT_EQ(cached.drops(), staged.drops()) << round;

    if (round % 2000 == 1000) {
      from.place = from.is_remote() ? "trunk" : "10.255.0.5";
      announce(from);
    } else if (round % 2000 == 1999) {
      on_both([&](Bench& bench) { bench.set_link("up2", round != 1999); });
    }
  }
  EXPECT_EQ(cached.report().ecn_unexpected, staged.report().ecn_unexpected);
  EXPECT_EQ(cached.report().ports[0].counters.rx_bytes, staged.report().ports[0].counters.rx_bytes);
  EXPECT_GT(hits_of(cached), offered / 25);
  EXPECT_EQ(hits_of(staged), 0U);
}

TEST(RewriteCache, AFrameThatDiffersFromAKnownFlowsInAnyOneBitFaresAsItDoesInTheStages) {
  const std::array<LeafHost, 4> hosts{
      {{0x11, 10, "trunk"}, {0x22, 10, "access"}, {0x33, 10, "10.255.0.3"}, {0x55, 20, "10.255.0.5"}}};
  for (const auto& [from, to] : {std::pair{0, 1}, {0, 2}, {1, 3}, {2, 0}, {3, 1}, {3, 2}}) {
    Bench cached{cached_leaf, as_live};
    Bench staged{cached_leaf};
    const std::vector<Octets> known(4, hosts[from].to(hosts[to]));
    for (Bench* bench : {&cached, &staged}) {
      for (const LeafHost& host : hosts) bench->offer(host.port(), host.hello());
      bench->run_for(200ms);
      bench->burst(hosts[from].port(), known);
    }
    constexpr std::size_t cases = 2 * 8 * header_bytes;
    for (std::size_t number = 0; number < cases; ++number) {
      std::vector<Octets> frames = known;
      flip_bit(frames.back(), number / 2, number % 2 == 0);
      for (Bench* bench : {&cached, &staged}) bench->burst(hosts[from].port(), frames);
      ASSERT_EQ(flows_out_of(cached), flows_out_of(staged)) << from << " to " << to << ", bit " << number / 2;
      ASSERT_EQ(cached.drops(), staged.drops()) << from << " to " << to << ", bit " << number / 2;
    }
    EXPECT_GE(hits_of(cached), 3 * cases);
  }
}

class CachedFlow : public testing::Test {
 protected:
  void SetUp() override {
    for (const LeafHost& host : {near, far}) bench.offer(host.port(), host.hello());
    ASSERT_NO_FATAL_FAILURE(teach("access", near.to(far)));
  }

  /// Repeats a frame until the cache takes it.
  void teach(const std::string& port, const Octets& frame) {
    const std::uint64_t before = hits_of(bench);
    bench.run_for(200ms);
    for (int copy = 0; copy < 40 && hits_of(bench) == before; ++copy) bench.offer(port, frame);
    ASSERT_GT(hits_of(bench), before);
  }

  const LeafHost near{0x22, 10, "access"};
  const LeafHost far{0x33, 10, "10.255.0.3"};
  Bench bench{cached_leaf, as_live};
};

TEST_F(CachedFlow, FollowsAnAddressThatMovesEarlierInItsBurst) {
  const Octets frame = near.to(far);
  bench.burst("access", {frame, LeafHost{far.number, 10, "access"}.hello(), frame, frame, frame});
  EXPECT_EQ(bench.drops(), (Drops{{"same_port", 3}}));
}

TEST_F(CachedFlow, KeepsItsSourceFromAgeingButNotItsDestination) {
  for (int step = 0; step < 100; ++step) {
    bench.run_for(1s);
    bench.offer("access", near.to(far));
  }
  EXPECT_TRUE(bench.offer("access", near.to(far)).contains("trunk"));
  EXPECT_THAT(bench.offer("up1", far.to(near)), testing::ElementsAre(testing::Key("access")));
}

TEST_F(CachedFlow, IsNotLearnedWhileItIsFlooded) {
  const LeafHost silent{0x11, 10, "trunk"};
  const std::vector<std::string> one_way_out{"vlans.10.flood=", "vlans.10.macs={'02:00:00:00:00:99': 10.255.0.3}"};
  reconfigure(bench.node(), cached_leaf, one_way_out, Time{bench.now()});
  bench.run_for(200ms);
  for (int copy = 0; copy < 40; ++copy) ASSERT_TRUE(bench.offer("access", near.to(silent)).contains("trunk"));
  bench.offer("up1", LeafHost{silent.number, 10, "10.255.0.3"}.hello());
  EXPECT_FALSE(bench.offer("access", near.to(silent)).contains("trunk"));
}

TEST_F(CachedFlow, MeetsAnAclThatIsAddedToItsPort) {
  reconfigure(bench.node(), cached_leaf, {"acls.none=[{action: deny}]", "ports.access.acl=none"}, Time{bench.now()});
  bench.run_for(200ms);
  for (int copy = 0; copy < 40; ++copy) EXPECT_EQ(bench.offer("access", near.to(far)), Output{});
}

TEST_F(CachedFlow, IsLeftToTheStagesWhileAnotherAddressFlaps) {
  const auto flap_for = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      const LeafHost flapping{0x11, 10, round % 2 == 0 ? "trunk" : "access"};
      bench.offer(flapping.port(), flapping.hello());
      for (int copy = 0; copy < 5; ++copy) bench.offer("access", near.to(far));
    }
  };
  flap_for(4);
  const std::uint64_t before = hits_of(bench);
  flap_for(50);
  EXPECT_EQ(hits_of(bench), before);
  teach("access", near.to(far));
}

TEST_F(CachedFlow, IsDroppedByItsPortsWatchdog) {
  reconfigure(bench.node(), cached_leaf, {"ports.access.speed=1G", "qos.watchdog={detect: 10us, restore: 1s}"},
              Time{bench.now()});
  const Octets lossless = near.sending(station(far.number), datagram({near.address(), far.address(), 26}));
  teach("access", lossless);
  bench.offer("access", pause_frame(station(near.number), priority_3, longest_pause));
  bench.offer("up1", far.sending(station(near.number), datagram({far.address(), near.address()}), {"", "", 26}));
  ASSERT_EQ(bench.drops(), (Drops{{"pfc_watchdog", 1}}));
  EXPECT_EQ(bench.offer("access", lossless), Output{});
}

TEST(RewriteTable, FindsWhatWasSetSinceItWasClearedAndNothingElse) {
  Octets frame = Link{station(1), station(2)}.carrying(datagram({"10.0.0.1", "10.0.0.2"}));
  const auto key_of = [&](std::uint32_t flow) {
    HeaderKey key;
    store(&frame[34], flow);
    EXPECT_TRUE(key.read(frame, 0));
    return key;
  };
  RewriteTable table;
  // The rounds overlap, so each finds the index full of the last one's slots.
  for (const std::uint32_t first : {0U, 100'000U, 50'000U}) {
    std::uint32_t end = first;
    for (; !table.is_full(); ++end)
      table.set(key_of(end), {header<Ipv4Header>(&frame[14]), frame, static_cast<PortId>(end), 0});
    EXPECT_LT(end - first, RewriteTable::capacity * 11 / 10);
    std::size_t found = 0;
    for (std::uint32_t flow = 0; flow < 250'000; ++flow) {
      const HeaderKey key = key_of(flow);
      const RewriteTable::Entry* entry = table.candidate(key.hash());
      if (entry == nullptr || entry->key != key) continue;
      ASSERT_TRUE(flow >= first && flow < end && entry->rewrite.egress() == static_cast<PortId>(flow)) << flow;
      ++found;
    }
    EXPECT_EQ(found, RewriteTable::capacity);
    table.clear();
  }
}

}  // namespace
}  // namespace weft::test
