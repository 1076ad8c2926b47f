// Every retry of UET's ends in progress or in an error, whatever the network and the peer do.

#include <gmock/gmock.h>

#include <set>

#include "tests/transport/uet_rig.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::SizeIs;
using uet::NackCode;
using uet::ReturnCode;

/// Loses all on the paths that hash to one of two uplinks.
std::function<void(UetFrame&)> dead_uplink(std::uint64_t salt) {
  return [salt](UetFrame& frame) {
    if (Random{salt + frame.read().entropy}.chance({0.5})) frame.lose();
  };
}

/// Has Bob's address answer a request with a NACK, in place of Bob.
void refuse_request(UetRig& rig, UetFrame& request, NackCode code, std::uint32_t payload = 0) {
  uet::Outgoing nack = uet::nack_of(request.read(), code);
  nack.pds.payload = payload;
  rig.send_to_alice(nack);
  request.lose();
}

uet::EndpointProfile random_profile(Random& random) {
  uet::EndpointProfile profile = uet_profile();
  profile.seed = random.next();
  profile.window = 128;
  const bool has_credit = random.chance({0.3});
  profile.sender.recycles_every_path = random.chance({0.5});
  profile.sender.spraying = random.chance({0.7}) ? uet::Spraying::reps : uet::Spraying::oblivious;
  const bool has_window = !random.chance({0.3});
  profile.congestion = uet_scheme(has_window ? (has_credit ? "nscc+rccc" : "nscc") : (has_credit ? "rccc" : "none"));
  return profile;
}

void post_at_random(UetRig& rig, Random& random, std::size_t messages, std::uint32_t longest) {
  const uet::PdcId id = rig.open(random.chance({0.3}) ? uet::Mode::rod : uet::Mode::rud);
  for (std::size_t message = 0; message < messages; ++message) {
    const uet::Opcode opcode = std::array{uet::Opcode::write, uet::Opcode::send, uet::Opcode::read}[random.next() % 3];
    rig.post(id, opcode, static_cast<std::uint32_t>(random.next() % longest));
  }
  rig.alice.endpoint->close(id, rig.now);
}

TEST(UetProgress, NoMessageFailsWhileOneOfTwoUplinksLosesAll) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed};
    UetRig rig{random_profile(random)};
    rig.toward_bob = dead_uplink(random.next());
    rig.toward_alice = dead_uplink(random.next());
    post_at_random(rig, random, 3, seed % 2 == 0 ? 200 : 5000);
    rig.run(1s);
    ASSERT_THAT(rig.alice.codes(), testing::AllOf(SizeIs(3), Each(ReturnCode::ok)));
  }
}

TEST(UetProgress, ResendsBackOffAndPollsTryOtherPathsBetweenThem) {
  UetRig rig;
  rig.toward_bob = &UetFrame::lose;
  rig.post(rig.open(), uet::Opcode::write, 10);
  rig.run();
  EXPECT_THAT(rig.alice.codes(), testing::ElementsAre(ReturnCode::undeliverable));
  std::vector<int> resent_at;
  std::set<uet::Entropy> paths;
  for (int timeouts = 0; const UetFrame& frame : rig.alice.sent) {
    EXPECT_EQ(frame.time, Time{timeouts * 8 * 2100ns});
    if (frame.pds().is_request()) resent_at.push_back(timeouts);
    paths.insert(frame.read().entropy);
    ++timeouts;
  }
  EXPECT_THAT(resent_at, testing::ElementsAre(0, 1, 3, 7, 15, 31));
  EXPECT_THAT(rig.alice.sent, SizeIs(63));
  EXPECT_GT(paths.size(), 48);
}

TEST(UetProgress, ATargetThatReadsNoClearPastItsWindowIsSentOne) {
  // As the reference provider does: its ACKs do not tell its window, and past that it refuses a request unread.
  for (const bool loses_first_response : {false, true}) {
    uet::EndpointProfile profile = uet_profile();
    profile.congestion = uet_scheme("none");
    UetRig rig{profile};
    const uet::PdcId id = rig.open();
    rig.post(id, uet::Opcode::write, 1);
    rig.toward_alice = [](UetFrame& frame) {
      frame.rewrite([](uet::Pds& pds, uet::Ses& /*ses*/) { pds.window_steps = 0; });
    };
    rig.run();

    uet::Psn cumulative = rig.bob.sent.back().pds().psn;
    rig.toward_alice = [&, to_lose = loses_first_response](UetFrame& frame) mutable {
      if (!frame.pds().is_ack()) return;
      cumulative = std::max(cumulative, frame.pds().psn);
      frame.rewrite([](uet::Pds& pds, uet::Ses& /*ses*/) {
        pds.window_steps = 0;
        pds.request = uet::TargetRequest::none;
      });
      if (std::exchange(to_lose, false)) frame.lose();
    };
    rig.toward_bob = [&](UetFrame& frame) {
      if (frame.pds().is_request() && frame.pds().psn - cumulative > 8) {
        refuse_request(rig, frame, NackCode::beyond_window);
      }
    };
    // A short read's response is kept until it is cleared.
    for (int message = 0; message < 40; ++message) rig.post(id, uet::Opcode::read, 8);
    rig.run(1ms);
    EXPECT_THAT(rig.alice.codes(), testing::AllOf(SizeIs(41), Each(ReturnCode::ok)));
  }
}

TEST(UetProgress, EveryKindOfRefusalThatNeverEndsFailsTheConnection) {
  for (const NackCode code : {NackCode::trimmed, NackCode::no_connection, NackCode::no_buffer, NackCode::beyond_window,
                              NackCode::out_of_order, NackCode::never_arrived, NackCode::still_processing}) {
    SCOPED_TRACE(static_cast<int>(code));
    UetRig rig;
    rig.toward_bob = [&](UetFrame& frame) { refuse_request(rig, frame, code, frame.pds().psn.value()); };
    rig.post(rig.open(), uet::Opcode::write, 10);
    rig.run(60s);
    EXPECT_THAT(rig.alice.codes(), testing::ElementsAre(ReturnCode::undeliverable));
    EXPECT_LE(rig.alice.sent.size(), uet::LossRecovery::max_refusals + 1);
  }
}

TEST(UetProgress, AReceiverThatAnswersAndNeverGivesCreditCannotHoldAMessageForEver) {
  uet::EndpointProfile profile = uet_profile();
  profile.congestion = uet_scheme("nscc+rccc");
  UetRig rig{profile};
  rig.toward_alice = [](UetFrame& frame) {
    if (!frame.pds().is_control(uet::ControlType::credit)) return;
    frame.rewrite([](uet::Pds& pds, uet::Ses& /*ses*/) { pds.payload = 0; });
  };
  const uet::PdcId id = rig.open();
  for (int message = 0; message < 2; ++message) {
    rig.post(id, uet::Opcode::write, 10);
    rig.run(100ms);
  }
  EXPECT_THAT(rig.alice.codes(), testing::ElementsAre(ReturnCode::ok, ReturnCode::ok));
}

/// From some frame on, does one kind of harm to one kind of frame, for ever.
std::function<void(UetFrame&)> lasting_fault(UetRig& rig, Random& random, bool toward_bob) {
  return [&rig, toward_bob, harm = random.next() % (toward_bob ? 4 : 3), victims = random.next() % 6,
          salt = random.next(), spared = random.next() % 12](UetFrame& frame) mutable {
    if (spared > 0) return void(--spared);
    const uet::Received packet = frame.read();
    const std::array is_victim{true,
                               packet.payload.size() == 256,
                               mix(packet.pds.psn.value(), salt) % 8 == 0,
                               Random{salt + packet.entropy}.chance({0.9}),
                               packet.pds.type == uet::PdsType::control,
                               packet.ses.code == ReturnCode::ok && packet.pds.is_ack()};
    if (!is_victim.at(victims)) return;
    if (harm == 1) frame.lose();
    if (harm == 2) frame.trim();
    if (harm == 3 && !packet.pds.is_ack() && !packet.pds.is_nack()) {
      refuse_request(rig, frame, static_cast<NackCode>(1 + salt % 0x1a), packet.pds.psn.value());
    }
  };
}

TEST(UetProgress, UnderAnyLastingFaultEveryMessageEndsAndBothEndsFallQuiet) {
  std::map<ReturnCode, int> outcomes;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random{seed};
    uet::EndpointProfile profile = random_profile(random);
    profile.sender.refusal_limit = 1ms;
    if (seed % 5 == 0) profile.sender.spraying = uet::Spraying::single;
    UetRig rig{profile};
    rig.toward_bob = lasting_fault(rig, random, true);
    rig.toward_alice = lasting_fault(rig, random, false);
    post_at_random(rig, random, 3, 1200);
    rig.run(60s);
    ASSERT_THAT(rig.alice.codes(), SizeIs(3));
    for (const ReturnCode code : rig.alice.codes()) ++outcomes[code];
    for (const UetHost* host : {&rig.alice, &rig.bob}) {
      ASSERT_EQ(host->endpoint->connection_count(), 0);
      ASSERT_EQ(host->endpoint->next_deadline(), never);
    }
  }
  EXPECT_GT(outcomes[ReturnCode::ok], 0);
  EXPECT_GT(outcomes[ReturnCode::undeliverable], 0);
}

}  // namespace
}  // namespace weft::test
