// BGP's messages: real ones, weft's own, and broken ones.

#include "base/random.hpp"
#include "tests/control/bgp_rig.hpp"

namespace weft::test {
namespace {

using bgp::MessageType;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

/// The BGP messages of every TCP stream in a capture.
std::vector<Octets> messages_in(const std::string& name) {
  std::map<std::pair<IpAddress, unsigned>, Octets> streams;
  std::vector<Octets> messages;
  for (Octets& frame : frames_in(fixture("evpn/" + name + ".pcap"))) {
    const IpView ip = IpView::in_frame(frame);
    if (!ip || !is_bgp(ip)) continue;
    const auto& tcp = header<TcpHeader>(ip.payload().data());
    Octets& stream = streams[{ip.source(), tcp.source_port + tcp.destination_port}];
    stream.insert(stream.end(), ip.payload().begin() + static_cast<std::ptrdiff_t>(tcp.size()), ip.payload().end());
    while (const auto message = bgp::first_message(stream)) {
      messages.push_back(stream.slice(0, bgp::header_size + message->body.size()));
      stream = stream.slice(messages.back().size());
    }
  }
  return messages;
}

void expect_to_survive_rewriting(const bgp::Update& update, bgp::Dialect dialect) {
  for (const auto& [key, details] : update.announced) {
    bgp::Attributes attributes = update.attributes;
    attributes.details = details;
    bgp::UpdateWriter writer{dialect};
    ASSERT_TRUE(writer.announce(key, std::make_shared<bgp::Attributes>(attributes)));
    const weft::Octets bytes = writer.take();
    const bgp::Update again = bgp::read_update(bgp::first_message(bytes)->body, dialect);
    ASSERT_THAT(again.announced, SizeIs(1));
    EXPECT_TRUE(again.announced[0].key == key && again.announced[0].details == details);
    EXPECT_TRUE(again.attributes == update.attributes);
  }
}

TEST(BgpWire, EveryCapturedMessageParsesAndItsRoutesSurviveRewriting) {
  const std::map<std::string, std::array<int, 5>> expected{{"frr-ebgp", {2, 91, 1, 20, 3}},
                                                           {"frr-ibgp-reflector", {2, 53, 1, 18, 3}},
                                                           {"frr-unnumbered", {3, 89, 1, 18, 3}},
                                                           {"gobgp-ebgp", {2, 41, 1, 14, 0}},
                                                           {"frr-symmetric-irb", {2, 26, 2, 12, 0}}};
  std::set<bgp::RouteType> types;
  std::set<std::string> notifications;
  for (const auto& [name, counts] : expected) {
    std::array<int, 5> seen{};
    const bgp::Dialect dialect{.internal = name == "frr-ibgp-reflector"};
    for (const Octets& bytes : messages_in(name)) {
      const bgp::Message message = *bgp::first_message(bytes);
      ++seen[static_cast<std::size_t>(message.type) - 1];
      if (message.type == MessageType::notification)
        notifications.insert(to_text(bgp::read_notification(message.body)));
      if (message.type == MessageType::open) {
        EXPECT_TRUE(bgp::read_open(message.body).families.has(bgp::Afi::evpn));
      }
      if (message.type != MessageType::update) continue;
      const bgp::Update update = bgp::read_update(message.body, dialect);
      EXPECT_EQ(update.malformation, "");
      for (const auto& route : update.announced) types.insert(route.key.type);
      expect_to_survive_rewriting(update, dialect);
    }
    EXPECT_EQ(seen, counts) << name;
  }
  EXPECT_THAT(types, SizeIs(6));
  EXPECT_TRUE(notifications.contains("shutdown (6/2): 'maintenance'"));
}

TEST(BgpWire, ACapturedHostRouteHasItsKnownValues) {
  for (const Octets& bytes : messages_in("gobgp-ebgp")) {
    const bgp::Message message = *bgp::first_message(bytes);
    const bgp::Update update = message.type == MessageType::update ? bgp::read_update(message.body, {}) : bgp::Update{};
    if (update.announced.empty() || update.announced[0].key.address != IpAddress::parse("192.168.10.32")) continue;
    const auto& [key, details] = update.announced[0];
    EXPECT_EQ(to_text(key.mac()), "02:00:00:00:03:02");
    EXPECT_EQ(std::pair(details.label, *details.second_label), std::pair(100U, 5000U));
    EXPECT_EQ(to_text(*update.attributes.router_mac()), "02:00:00:00:b0:03");
    EXPECT_THAT(update.attributes.extended, testing::Contains(bgp::ExtendedCommunity::parse_target("65003:5000")));
    return;
  }
  FAIL();
}

TEST(BgpWire, ALongAsCrossesASpeakerOfShortOnes) {
  bgp::Update update{{}, {{bgp::RouteKey::of(IpPrefix::parse("10.1.0.0/16")), {IpAddress::parse("10.0.0.1")}}}, {}, {}};
  update.attributes.as_path = {{false, {65001, 4'200'000'000}}};
  update.attributes.aggregator = {4'200'000'001, 0x0a000001};
  expect_to_survive_rewriting(update, {.four_octet_asns = false});
}

TEST(BgpWire, AShortAggregatorMakesTheLongAttributesStale) {
  const auto read_with = [](unsigned aggregator) {
    const Octets attributes =
        path_attribute(0x40, 1, {0}) + path_attribute(0x40, 2, Octets{2, 1} + be16(23456)) +
        path_attribute(0x40, 3, address_octets("10.0.1.1")) + path_attribute(0xc0, 7, be16(aggregator) + be32(1)) +
        path_attribute(0xc0, 17, Octets{2, 1} + be32(70'000)) + path_attribute(0xc0, 18, be32(70'001) + be32(2));
    const Octets body = update_message(attributes, {16, 10, 7}).slice(bgp::header_size);
    const bgp::Attributes read = bgp::read_update(body, {.four_octet_asns = false}).attributes;
    return std::pair{read.as_path.at(0).numbers.at(0), read.aggregator.value().first};
  };
  EXPECT_EQ(read_with(23456), std::pair(70'000U, 70'001U));
  EXPECT_EQ(read_with(65001), std::pair(23456U, 65001U));
}

constexpr const char* spine = R"(
ports:
  a: {address: 10.0.1.0/31}
  b: {address: 10.0.2.0/31}
bgp: {asn: 65000, peers: {10.0.1.1: {asn: 65001}, 10.0.2.1: {asn: 65002}}}
)";

TEST(BgpErrors, EachFaultHasTheCostThatRfc7606GivesIt) {
  const Octets origin = path_attribute(0x40, 1, {0});
  const Octets path = path_attribute(0x40, 2, Octets{2, 1} + be32(65001));
  const Octets next_hop = path_attribute(0x40, 3, address_octets("10.0.1.1"));
  const Octets good = origin + path + next_hop;
  const Octets nlri{16, 10, 7};
  const Octets no_routes = path_attribute(0x80, 15, {0, 25, 70});
  enum Cost : std::uint8_t { nothing, withdrawn, reset };
  const std::vector<std::pair<Octets, Cost>> cases{
      {update_message(good + path_attribute(0x40, 1, {9}), nlri), nothing},
      {update_message(good + path_attribute(0x40, 5, {1}), nlri), nothing},
      {update_message(good + path_attribute(0x40, 6, {1}), nlri), nothing},
      {update_message(good + path_attribute(0xc0, 7, {1}), nlri), nothing},
      {update_message(good + path_attribute(0x80, 99, {1}), nlri), nothing},
      {update_message(good + path_attribute(0x80, 15, {0, 25, 70, 9, 1, 0}), nlri), nothing},
      {update_message(path_attribute(0x40, 1, {3}) + path + next_hop, nlri), withdrawn},
      {update_message(path_attribute(0xc0, 1, {0}) + path + next_hop, nlri), withdrawn},
      {update_message(origin + path_attribute(0x40, 2, {2, 0}) + next_hop, nlri), withdrawn},
      {update_message(origin + path_attribute(0x40, 2, Octets{2, 1} + be32(0)) + next_hop, nlri), withdrawn},
      {update_message(origin + next_hop, nlri), withdrawn},
      {update_message(origin + path, nlri), withdrawn},
      {update_message(good + path_attribute(0x80, 4, {1}), nlri), withdrawn},
      {update_message(good + path_attribute(0xc0, 8, {}), nlri), withdrawn},
      {update_message(good + path_attribute(0xc0, 16, Octets(9)), nlri), withdrawn},
      {update_message(good + Octets{0xc0, 8, 200}, nlri), withdrawn},
      {update_message(good + path_attribute(0x80, 4, {1})), reset},
      {update_message(good + path_attribute(0x40, 99, {}), nlri), reset},
      {update_message(good + no_routes + no_routes, nlri), reset},
      {update_message(good + path_attribute(0x80, 15, {0, 25, 70, 2, 1, 0}), nlri), reset},
      {update_message(good + path_attribute(0x80, 14, {0, 25, 70, 3, 1, 1, 1, 0}), nlri), reset},
      {update_message(good, {33, 1, 2, 3, 4, 5}), reset},
      {bgp_message(2, {0, 9, 0, 0}), reset},
  };
  for (const auto& [message, cost] : cases) {
    SCOPED_TRACE(testing::PrintToString(message));
    BgpRig rig{spine};
    rig.establish(0, 65001);
    rig.say(0, update_message(good, nlri + Octets{16, 10, 8}));
    rig.say(0, message);
    EXPECT_EQ(rig.session(0).is_up(), cost != reset);
    EXPECT_THAT(rig.peers[0].notifications, SizeIs(cost == reset ? 1 : 0));
    EXPECT_THAT(rig.next_hops("10.7.0.0/16"), SizeIs(cost == nothing ? 1 : 0));
    EXPECT_THAT(rig.next_hops("10.8.0.0/16"), SizeIs(cost == reset ? 0 : 1));
  }
}

TEST(BgpErrors, ADamagedUpdateTouchesOnlyItsOwnRoutesOrItsOwnSession) {
  std::vector<Octets> updates = messages_in("gobgp-ebgp");
  for (const Octets& message : messages_in("frr-symmetric-irb")) updates.push_back(message);
  std::erase_if(updates, [](const Octets& message) { return message[18] != 2; });
  BgpRig rig{spine, {"loopback=10.255.0.9", "vlans={10: {vni: 100}}", "vrfs={red: {vni: 5000}}", "bgp.asn=64999"}};
  rig.establish(1, 65002);
  const EvpnRoute others{.vtep = "10.0.2.1", .mac = station(0x77)};
  const EvpnRoute own{.vtep = "10.0.1.1", .mac = station(0x78)};
  rig.announce(others, 1);
  Random random{1};
  std::array<int, 2> outcomes{};
  for (int round = 0; round < 4000 && !HasFailure(); ++round) {
    if (!rig.session(0).is_up()) {
      rig.establish(0, 65001);
      rig.announce(own);
    }
    Octets message = updates[random.next() % updates.size()];
    for (std::uint64_t flips = 1 + random.next() % 3; flips > 0; --flips) {
      message[19 + random.next() % (message.size() - 19)] ^=
          random.chance({0.5}) ? 1 << random.next() % 8 : random.next();
    }
    rig.peers[0].notifications.clear();
    rig.say(0, message);
    const bool is_up = rig.session(0).is_up();
    ++outcomes[is_up ? 1 : 0];
    EXPECT_THAT(rig.peers[0].notifications, SizeIs(is_up ? 0 : 1));
    EXPECT_EQ(rig.place_of(own.mac), is_up ? "10.0.1.1" : "");
    EXPECT_EQ(rig.place_of(others.mac), "10.0.2.1");
    if (is_up) continue;
    EXPECT_THAT(rig.peers[1].routes, SizeIs(2)) << "only the switch's loopback and flood route are left";
  }
  EXPECT_TRUE(rig.session(1).is_up());
  EXPECT_GT(std::ranges::min(outcomes), 400);
}

TEST(BgpErrors, ABadHeaderOrOpenIsAnswered) {
  using bgp::Error;
  const std::vector<std::pair<Octets, Error>> cases{{Octets(19), Error::bad_marker},
                                                    {Octets(16, 0xff) + be16(5000) + Octets{2}, Error::bad_length},
                                                    {bgp_message(9), Error::bad_type},
                                                    {bgp_message(4), Error::fsm_error},
                                                    {bgp_message(1, Octets(10, 3)), Error::bad_version},
                                                    {open_message(65009, "1.1.1.1"), Error::bad_peer_as},
                                                    {open_message(65001, "0.0.0.0"), Error::bad_router_id},
                                                    {open_message(65001, "1.1.1.1", 2), Error::bad_hold_time}};
  for (const auto& [message, error] : cases) {
    BgpRig rig{spine};
    rig.connect(0);
    for (const std::uint8_t byte : message) rig.say(0, {byte});
    EXPECT_THAT(rig.peers[0].notifications, ElementsAre(error));
    EXPECT_THAT(rig.session(0).last_error(), testing::Not(IsEmpty()));
  }
}

}  // namespace
}  // namespace weft::test
