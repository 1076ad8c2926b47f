#include <gtest/gtest.h>

#include <deque>

#include "base/random.hpp"
#include "mgmt/capture/capture.hpp"
#include "tests/support/bench.hpp"
#include "transport/cm/handshake.hpp"

namespace weft::test {
namespace {

using cm::Handshake;
using cm::Message;
using cm::Type;
using News = Handshake::News;
using State = Handshake::State;

std::vector<Octets> datagrams_in(const std::string& capture) {
  std::vector<Octets> found;
  CaptureReader reader{fixture("roce/" + capture + ".pcap")};
  while (std::optional<TimedFrame> frame = reader.next()) {
    const roce::Received packet = roce::parse(IpView::in_frame(frame->bytes));
    if (cm::message_in(packet)) found.emplace_back(packet.payload, packet.payload + packet.payload_size);
  }
  return found;
}

TEST(CmMessage, WritesWhatLinuxWrote) {
  std::vector<Octets> datagrams = datagrams_in("cm-rping");
  ASSERT_EQ(datagrams.size(), 5U);
  datagrams.push_back(datagrams_in("cm-reject").at(1));
  for (Octets& linuxs : datagrams) {
    const Message message = *cm::decode(linuxs);
    // What weft leaves at zero: the rate of a REQ, and a REP's ACK delay and failover.
    if (message.type == Type::request) linuxs[24 + 91] &= 0xc0;
    if (message.type == Type::reply) linuxs[24 + 26] &= 1;
    const auto ours = cm::encode(message);
    EXPECT_EQ(Octets(ours.begin(), ours.end()), linuxs) << to_text(message.type);
  }
}

TEST(CmMessage, ReadsLinuxsRequest) {
  const Message request = *cm::decode(datagrams_in("cm-rping").front());
  EXPECT_EQ(request.service, cm::service_of(0x106, 7174));
  EXPECT_EQ(request.mtu_code, 3);
  EXPECT_EQ(request.cm_retries, 15);
  EXPECT_EQ(request.answer_timeout, 20);
  const auto& ip = header<cm::IpHeader>(request.private_data.data());
  const auto ours = cm::IpHeader::make(IpAddress::parse("192.0.2.1"), ip.source_port, IpAddress::parse("192.0.2.2"));
  EXPECT_TRUE(std::ranges::equal(bytes_of(ours), bytes_of(ip)));
}

TEST(CmMessage, RefusesARequestForNobodyAsLinuxDoes) {
  const std::vector<Octets> exchange = datagrams_in("cm-reject");
  Message ours = *cm::answer_to_stray(*cm::decode(exchange.at(0)));
  const Message linuxs = *cm::decode(exchange.at(1));
  ours.local_id = linuxs.local_id;
  ours.private_data = linuxs.private_data;
  EXPECT_EQ(ours, linuxs);
}

TEST(CmMessage, AnyBytesAreRefusedOrSurviveWriting) {
  Random random{1};
  int decoded = 0;
  for (int round = 0; round < 2000; ++round) {
    auto datagram = cm::encode({});
    for (std::uint8_t& byte : std::span{datagram}.subspan(18)) byte = static_cast<std::uint8_t>(random.next());
    datagram[17] = static_cast<std::uint8_t>(0x0e + random.next() % 14);
    const std::optional<Message> message = cm::decode(ByteView{datagram}.first(round % 50 == 0 ? 255 : 256));
    if (!message) continue;
    ++decoded;
    ASSERT_EQ(cm::decode(cm::encode(*message)), message);
  }
  EXPECT_GT(decoded, 1000);
  EXPECT_LT(decoded, 1500);
}

/// Two ends over a link that loses, repeats and reorders. Each program answers at once.
class Conversation {
 public:
  Conversation(std::uint64_t seed, Probability loss) : random_{seed}, loss_{loss} {}

  std::array<Handshake, 2> ends{Handshake{100}, Handshake{200}};
  std::array<std::vector<News>, 2> heard;

  Time now() const { return now_; }

  void send(std::size_t from, const Message& message) {
    for (int copies = random_.chance({0.2}) ? 2 : 1; copies > 0; --copies) {
      if (!random_.chance(loss_)) link_.emplace_back(1 - from, *cm::decode(cm::encode(message)));
    }
  }

  void settle() {
    while (true) {
      while (!link_.empty()) {
        std::swap(link_.front(), link_[random_.next() % link_.size()]);
        const auto [to, message] = link_.front();
        link_.pop_front();
        deliver(to, message);
      }
      const std::size_t due = ends[0].deadline() <= ends[1].deadline() ? 0 : 1;
      if (ends[due].deadline() == never) return;
      now_ = ends[due].deadline();
      follow(due, ends[due].on_deadline(now_));
    }
  }

 private:
  void deliver(std::size_t to, const Message& message) {
    if (ends[to].state() != State::idle) return follow(to, ends[to].receive(message, now_));
    ends[to].take(message);
    send(to, ends[to].accept({.type = Type::reply, .qp = 22}, now_));
  }

  void follow(std::size_t end, const Handshake::Step& step) {
    if (step.send) send(end, *step.send);
    if (step.news != News::none) heard[end].push_back(step.news);
    if (step.news == News::replied) send(end, ends[end].confirm());
  }

  Random random_;
  Probability loss_;
  std::deque<std::pair<std::size_t, Message>> link_;
  Time now_{};
};

TEST(Handshake, EachEndHearsEachThingOnceOverABadLink) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Conversation talk{seed, {0.2}};
    talk.send(0, talk.ends[0].ask({.qp = 11}, talk.now()));
    talk.settle();
    // One end, the other, or both at once.
    for (const std::size_t end : {0, 1}) {
      if (seed % 3 != end) talk.send(end, talk.ends[end].disconnect(talk.now()));
    }
    talk.settle();
    ASSERT_EQ(talk.heard[0], (std::vector{News::replied, News::disconnected})) << seed;
    ASSERT_EQ(talk.heard[1], (std::vector{News::established, News::disconnected})) << seed;
  }
}

TEST(Handshake, GivesUpOnSilence) {
  Conversation talk{1, {1}};
  talk.send(0, talk.ends[0].ask({}, talk.now()));
  talk.settle();
  EXPECT_EQ(talk.heard[0], std::vector{News::unreachable});
  EXPECT_EQ(talk.now(), Time{16 * cm::timeout_of(Handshake::answer_timeout)});
}

TEST(Handshake, AsksAgainForAListenerThatIsLateButNotForEver) {
  Handshake client{1};
  Message request = client.ask({}, {});
  Time now{};
  for (const Duration wait : Handshake::listener_waits) {
    for (int copy = 0; copy < 2; ++copy) EXPECT_EQ(client.receive(*cm::answer_to_stray(request), now).news, News::none);
    ASSERT_EQ(client.deadline(), now += wait);
    request = client.on_deadline(now).send.value();
  }
  EXPECT_EQ(client.receive(*cm::answer_to_stray(request), now).news, News::rejected);
}

TEST(Handshake, AsksForPatienceWhileItsProgramThinksAndTakesDataForTheRtu) {
  Handshake client{1};
  Handshake server{2};
  const Message request = client.ask({.qp = 11}, {});
  server.take(request);
  EXPECT_EQ(server.teardown_message()->type, Type::reject);
  client.receive(*server.receive(request, {}).send, {});
  EXPECT_GT(client.deadline(), Time{std::chrono::minutes{1}});

  server.accept({.type = Type::reply}, {});
  EXPECT_EQ(server.on_data(), News::established);
  EXPECT_EQ(server.deadline(), never);
  EXPECT_EQ(server.teardown_message()->type, Type::disconnect_request);
  EXPECT_EQ(server.teardown_message()->qp, 11U);
}

TEST(Handshake, NoPeerCanPutOffTheEndOfARequestForEver) {
  constexpr std::uint8_t patience = 24;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random{seed};
    Handshake client{1};
    const Message request = client.ask({}, {});
    Time now{};
    while (client.state() == State::request_sent) {
      ASSERT_LT(now, Time{(Handshake::max_repeats + 1) * 2 * cm::timeout_of(patience)}) << seed;
      now = std::min(client.deadline(),
                     now + Duration{random.next() % cm::timeout_of(Handshake::answer_timeout).count()});
      if (now == client.deadline()) {
        client.on_deadline(now);
      } else if (seed % 2 == 0 && random.chance({0.001})) {
        client.receive(*cm::answer_to_stray(request), now);
      } else {
        client.receive({.type = Type::receipt, .remote_id = 1, .answer_timeout = patience}, now);
      }
    }
    EXPECT_EQ(client.deadline(), never);
  }
}

TEST(Handshake, IgnoresAnotherConnectionsDisconnect) {
  Conversation talk{1, {0}};
  talk.send(0, talk.ends[0].ask({}, talk.now()));
  talk.settle();
  const Handshake::Step step =
      talk.ends[0].receive({.type = Type::disconnect_request, .local_id = 199, .remote_id = 100}, {});
  EXPECT_EQ(step.news, News::none);
  EXPECT_EQ(talk.ends[0].state(), State::established);
}

}  // namespace
}  // namespace weft::test
