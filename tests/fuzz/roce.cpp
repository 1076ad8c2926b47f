// Two real NICs, or two ends of a handshake, with a meddler between them.

#include <gtest/gtest.h>

#include "tests/fuzz/targets.hpp"
#include "tests/transport/nic_rig.hpp"
#include "transport/cm/handshake.hpp"
#include "transport/congestion_places.hpp"
#include "transport/schemes.hpp"

namespace weft::test::fuzz {
namespace {

using namespace std::chrono_literals;
using State = cm::Handshake::State;

void post_work(NicPair& pair, nic::QpNumber qp, std::uint64_t id, Input& input) {
  const auto operation = static_cast<roce::Operation>(input.below(5));
  const std::uint32_t length = operation >= roce::Operation::compare_swap ? 8 : 8U * input.byte();
  roce::SendRequest work = request(operation, length, 0x4000);
  work.id = id;
  const std::uint8_t flags = input.byte();
  if ((flags & 1) != 0 && operation <= roce::Operation::write) work.immediate = 7;
  work.fenced = (flags & 2) != 0;
  if ((flags & 4) == 0) pair.post_buffer(qp, {extent(0x8000, 700), extent(0x9000, 1400)});
  pair.post(qp, std::move(work));
}

void converse(Input input) {
  const SchemeEntry& entry = congestion_schemes()[input.below(congestion_schemes().size())];
  const auto scheme = entry.make(entry.default_variant(), NicPair::speed);
  NicPair pair{refusal_of(*scheme, CongestionPlace::roce_host) ? nullptr : scheme.get()};
  const std::uint8_t flags = input.byte();
  pair.family = (flags & 1) != 0 ? Family::ipv6 : Family::ipv4;
  pair.settings = {.mtu = 256,
                   .timeout = 100us,
                   .rnr_retries = 2,
                   .rnr_timer = 1,
                   .reads_in_flight = 2,
                   .reads_served = 2,
                   .reorder_wait = (flags & 2) != 0 ? 10us : 0us};
  const nic::QpNumber qp = pair.connect({.path = {}, .first_sent = roce::Psn{(flags & 4) != 0 ? 0xfffffcU : 0}});
  const nic::QpNumber datagrams = pair.server.nic.create_datagram(0, pair.settings);
  pair.server.nic.post_receive(datagrams, {0, {extent(0xa000, 300)}}, pair.now);
  const std::size_t count = 1 + input.below(6);
  for (std::size_t id = 0; id < count; ++id) post_work(pair, qp, id, input);

  Meddler meddler{input};
  pair.to_server = pair.to_client = [&](RoceFrame& frame) {
    std::vector<Duration> delays = meddler(frame.head);
    frame.size = frame.head.size();
    return delays;
  };
  pair.run_for(20s);

  ASSERT_EQ(pair.client.completions.size(), count) << "work must end, well or badly";
  for (std::size_t id = 0; id < count; ++id) EXPECT_EQ(pair.client.completions[id].id, id);
}

void act(cm::Handshake& end, Time now) {
  const auto send = [](const cm::Message& message) { EXPECT_TRUE(cm::decode(cm::encode(message))); };
  if (end.state() == State::request_received) return send(end.accept({.type = cm::Type::reply}, now));
  if (end.state() == State::reply_received) return send(end.confirm());
  if (end.state() == State::established || end.state() == State::reply_sent) send(end.disconnect(now));
}

/// Each part is what the program does, a wait, and a datagram.
void shake_hands(Input input) {
  cm::Handshake end{1};
  Time now;
  if (const std::uint8_t role = input.byte(); role % 2 == 1)
    end.ask({.type = role % 4 == 1 ? cm::Type::request : cm::Type::resolve_request}, now);
  for (Input part : input.parts(12)) {
    const std::uint8_t deed = part.byte();
    now += part.span(30s);
    while (end.deadline() <= now) end.on_deadline(end.deadline());
    Octets datagram = part.rest();
    datagram.resize(cm::datagram_size);
    if (const std::optional<cm::Message> message = cm::decode(datagram)) {
      EXPECT_EQ(cm::decode(cm::encode(*message)), message);
      cm::answer_to_stray(*message);
      if (end.state() != State::idle) end.receive(*message, now);
      if (end.state() == State::idle && message->opens()) end.take(*message);
    }
    if ((deed & 1) != 0) act(end, now);
    if ((deed & 2) != 0) end.on_data();
    if ((deed & 4) != 0 && end.state() == State::request_received) end.refuse({});
    end.teardown_message();
  }
  for (int repeats = 0; end.deadline() != never && repeats < 100; ++repeats) end.on_deadline(end.deadline());
  EXPECT_EQ(end.deadline(), never);
}

}  // namespace

void roce_and_cm(Input input) { input.below(4) == 3 ? shake_hands(input) : converse(input); }

}  // namespace weft::test::fuzz
