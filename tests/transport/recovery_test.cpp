// Loss, NAKs, limits and errors.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/transport/nic_rig.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using nic::RxStatus;
using roce::Opcode;
using roce::Operation;
using roce::Psn;
using roce::Status;
using testing::ElementsAre;
using testing::IsEmpty;

class RoceRecovery : public testing::Test, public NicPair {
 protected:
  RoceRecovery() {
    settings.timeout = 1ms;
    client.ram.fill(0, filler(20'000));
  }

  std::vector<unsigned> syndromes() const {
    std::vector<unsigned> codes;
    codes.reserve(server.sent.size());
    for (const RoceFrame& frame : server.sent) codes.push_back(frame.headers.aeth.syndrome());
    return codes;
  }

  RxStatus tell_server(const roce::Headers& headers, std::size_t payload_size = 0) {
    return server.receive(RoceFrame::make(client_path(), headers, payload_size), now);
  }

  void tell_client(Opcode opcode, std::uint32_t psn, std::uint8_t syndrome, std::size_t payload_size = 0) {
    const roce::Headers headers{
        .opcode = opcode, .dest_qp = qp, .psn = Psn{psn}, .aeth = roce::Aeth::make(syndrome, 0)};
    client.receive(RoceFrame::make(reversed(client_path()), headers, payload_size), now);
  }

  /// The work fails with `status` between two others, of which the first succeeds.
  void expect_failure(roce::SendRequest work, Status status) {
    post(qp, request(Operation::write, 0));
    post(qp, std::move(work));
    post(qp, request(Operation::write, 0));
    run();
    EXPECT_THAT(client.statuses(), ElementsAre(Status::success, status, Status::flushed));
    EXPECT_THAT(client.errors, ElementsAre(status));
  }

  const nic::QpNumber qp = connect();
};

TEST_F(RoceRecovery, AGapGetsOneNakAndTheRequesterGoesBackToIt) {
  to_server = losing({2});
  post(qp, request(Operation::write, 6000));
  run();
  EXPECT_THAT(client.psns(), ElementsAre(0, 1, 2, 3, 4, 5, 2, 3, 4, 5));
  EXPECT_THAT(server.psns(), ElementsAre(2, 5));
  EXPECT_THAT(syndromes(), ElementsAre(0x60, 0x1f));
  EXPECT_EQ(server.ram.bytes.slice(0, 6000), filler(6000));
  EXPECT_EQ(client.nic.counters(qp).packets_sent, 10);
  EXPECT_EQ(client.nic.counters(qp).retransmits, 4);
  EXPECT_EQ(client.nic.counters(qp).timeouts, 0);
}

TEST_F(RoceRecovery, ALostLastPacketIsFoundByTheTimeout) {
  to_server = losing({2});
  post(qp, request(Operation::write, 3000));
  run();
  ASSERT_THAT(client.psns(), ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_EQ(client.sent[3].time - client.sent[2].time, 1ms);
  EXPECT_EQ(client.nic.counters(qp).timeouts, 1);
  EXPECT_EQ(server.nic.counters(qp).bytes_received, 3000);
  EXPECT_THAT(client.statuses(), ElementsAre(Status::success));
}

TEST_F(RoceRecovery, ASendWhoseAckIsLostIsDeliveredOnce) {
  to_client = losing({0});
  post_buffer(qp, {extent(0, 10)});
  post_buffer(qp, {extent(0, 10)});
  post(qp, request(Operation::send, 10));
  run();
  EXPECT_THAT(client.statuses(), ElementsAre(Status::success));
  EXPECT_THAT(server.statuses(), ElementsAre(Status::success));
}

TEST_F(RoceRecovery, AReadAsksAgainAtOnceForOnlyItsTail) {
  to_client = losing({1});
  server.ram.fill(100, filler(4000));
  post(qp, {0, Operation::read, {extent(30'000, 4000)}, 100, Ram::open_key});
  run();
  ASSERT_THAT(client.psns(), ElementsAre(0, 1));
  EXPECT_EQ(client.sent[1].headers.reth.address, 1124);
  EXPECT_EQ(client.sent[1].headers.reth.length, 2976);
  ASSERT_THAT(server.psns(), ElementsAre(0, 1, 2, 3, 1, 2, 3));
  EXPECT_EQ(server.sent[4].headers.opcode, Opcode::read_response_first);
  EXPECT_EQ(server.nic.counters(qp).retransmits, 3);
  EXPECT_EQ(client.nic.counters(qp).timeouts, 0);
  EXPECT_EQ(client.ram.bytes.slice(30'000, 4000), filler(4000));
}

TEST_F(RoceRecovery, AnAckDoesNotCompleteAnAtomicAndTheRepeatIsNotExecuted) {
  to_client = losing({0});
  post(qp, {0, Operation::fetch_add, {extent(0, 8)}, 64, Ram::open_key, {}, 5});
  post(qp, request(Operation::write, 0));
  run();
  EXPECT_THAT(client.psns(), ElementsAre(0, 1, 0, 1));
  EXPECT_EQ(client.nic.counters(qp).timeouts, 0);
  EXPECT_EQ(client.ram.word(0), 0);
  EXPECT_EQ(server.ram.word(64), 5);
}

TEST_F(RoceRecovery, ADuplicateOlderThanTheSavedRepliesIsDropped) {
  for (int i = 0; i <= settings.reads_served; ++i) post(qp, request(Operation::fetch_add, 8));
  run();
  server.receive(client.sent[0], now);
  EXPECT_THAT(server.drain(now), IsEmpty());
  server.receive(client.sent[1], now);
  EXPECT_EQ(server.drain(now).size(), 1);
}

TEST_F(RoceRecovery, RetriesRunOutAndAllOtherWorkIsFlushed) {
  settings.retries = 3;
  to_server = lose_all;
  client.nic.post_receive(qp, {}, now);
  post(qp, request(Operation::write, 10));
  post(qp, request(Operation::write, 10));
  run();
  EXPECT_EQ(client.sent.size(), 8);
  EXPECT_EQ(client.nic.counters(qp).timeouts, 4);
  EXPECT_THAT(client.statuses(), ElementsAre(Status::retry_exceeded, Status::flushed, Status::flushed));

  client.completions.clear();
  post(qp, request(Operation::write, 10));
  client.nic.post_receive(qp, {}, now);
  EXPECT_THAT(client.statuses(), ElementsAre(Status::flushed, Status::flushed));
  EXPECT_THAT(client.errors, ElementsAre(Status::retry_exceeded));
  EXPECT_EQ(client.receive(RoceFrame::make(reversed(client_path()), {.dest_qp = qp}), now), RxStatus::qp_in_error);
  EXPECT_EQ(client.nic.next_deadline(), never);
}

TEST_F(RoceRecovery, SequenceNaksUseUpRetries) {
  settings.retries = 2;
  post(qp, request(Operation::write, 10));
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(client.drain().size(), 1);
    tell_client(Opcode::acknowledge, 0, 0x60);
  }
  EXPECT_THAT(client.errors, ElementsAre(Status::retry_exceeded));
}

TEST_F(RoceRecovery, ProgressRestoresRetries) {
  settings.retries = 1;
  to_server = losing({0, 2, 4});
  for (int i = 0; i < 3; ++i) {
    post(qp, request(Operation::write, 10));
    run();
  }
  EXPECT_EQ(client.statuses(), std::vector(3, Status::success));
}

TEST_F(RoceRecovery, ATimeoutOfZeroIsNone) {
  settings.timeout = {};
  to_server = lose_all;
  post(qp, request(Operation::write, 10));
  run();
  EXPECT_EQ(client.sent.size(), 1);
  EXPECT_THAT(client.completions, IsEmpty());
}

TEST_F(RoceRecovery, ASendWaitsWithoutLimitForItsBuffer) {
  settings.rnr_timer = 14;  // 1.28 ms, which is longer than the timeout
  post(qp, request(Operation::send, 2000));
  run_for(12ms);
  EXPECT_EQ(syndromes(), std::vector(10, 0x2eU));
  EXPECT_EQ(client.sent.at(2).time - server.sent.at(0).time, 1280us + cable_delay + wire_size(62) / speed);
  post_buffer(qp, {extent(0, 2000)});
  run();
  EXPECT_THAT(client.statuses(), ElementsAre(Status::success));
  EXPECT_EQ(client.nic.counters(qp).timeouts, 0);
}

TEST_F(RoceRecovery, AWriteWithImmediateNeedsItsBufferOnlyAtTheEnd) {
  post(qp, {0, Operation::write, {extent(0, 3000)}, 0, Ram::open_key, 1});
  run_for(100us);
  post_buffer(qp, {});
  run();
  EXPECT_THAT(client.psns(), ElementsAre(0, 1, 2, 2));
  EXPECT_EQ(server.completions.at(0).length, 3000);
}

TEST_F(RoceRecovery, ASequenceNakDoesNotCutAnRnrWaitShort) {
  post(qp, request(Operation::send, 2000));
  client.drain();
  tell_client(Opcode::acknowledge, 0, 0x20 + 12);
  tell_client(Opcode::acknowledge, 0, 0x60);
  EXPECT_THAT(client.drain(now + 639us), IsEmpty());
  EXPECT_EQ(client.drain(now + 640us).size(), 2);
}

TEST_F(RoceRecovery, RnrRetriesRunOut) {
  settings.rnr_retries = 2;
  expect_failure(request(Operation::send, 10), Status::rnr_retry_exceeded);
  EXPECT_EQ(std::ranges::count(client.psns(), 1), 3);
  EXPECT_THAT(server.errors, IsEmpty());
}

TEST_F(RoceRecovery, KeysBoundsAndRightsAreChecked) {
  const std::uint64_t end = server.ram.bytes.size();
  const std::vector<roce::SendRequest> refused{
      {0, Operation::write, {extent(0, 8)}, 0, Ram::wrong_key},
      {0, Operation::read, {extent(0, 8)}, 0, Ram::wrong_key},
      {0, Operation::write, {extent(0, 8)}, 0, Ram::read_only_key},
      {0, Operation::fetch_add, {extent(0, 8)}, 0, Ram::read_only_key},
      request(Operation::write, 3000, end - 2999),
      request(Operation::read, 3000, end - 2999),
  };
  for (const roce::SendRequest& work : refused) {
    post(connect(), work);
    run();
  }
  EXPECT_EQ(syndromes(), std::vector(refused.size(), 0x62U));
  EXPECT_EQ(client.statuses(), std::vector(refused.size(), Status::remote_access_error));
  EXPECT_EQ(server.errors, client.errors);
  EXPECT_EQ(server.ram.bytes_moved, 0);
}

TEST_F(RoceRecovery, AReadIsAnsweredBeforeALaterRequestIsRefused) {
  post(qp, request(Operation::read, 20'000));
  post(qp, {0, Operation::write, {extent(0, 8)}, 0, Ram::wrong_key});
  run();
  EXPECT_THAT(client.statuses(), ElementsAre(Status::success, Status::remote_access_error));
}

TEST_F(RoceRecovery, AnUnalignedAtomicIsInvalid) {
  expect_failure(request(Operation::fetch_add, 8, 4), Status::remote_invalid_request);
}

TEST_F(RoceRecovery, ASendLongerThanItsBufferIsInvalid) {
  post_buffer(qp, {extent(0, 1500)});
  post_buffer(qp, {extent(0, 1500)});
  expect_failure(request(Operation::send, 1501), Status::remote_invalid_request);
  EXPECT_THAT(server.statuses(), ElementsAre(Status::local_length_error, Status::flushed));
  EXPECT_EQ(server.ram.bytes[1500], 0);
}

TEST_F(RoceRecovery, ABufferThatCannotBeWrittenIsAnOperationError) {
  post_buffer(qp, {extent(0, 100, Ram::read_only_key)});
  expect_failure(request(Operation::send, 10), Status::remote_operation_error);
  EXPECT_THAT(server.statuses(), ElementsAre(Status::local_protection_error));
}

TEST_F(RoceRecovery, OnlyTheBytesThatAMessageUsesNeedAKey) {
  const roce::Extent unusable = extent(1 << 30, 1024, Ram::wrong_key);
  const roce::Extent nothing = extent(1 << 30, 0, Ram::wrong_key);
  post_buffer(qp, {unusable});
  post(qp, {0, Operation::send, {nothing}});
  post_buffer(qp, {nothing, extent(0, 2000), unusable});
  post(qp, {0, Operation::send, {extent(0, 2000), nothing}});
  post_buffer(qp, {unusable});
  post(qp, {0, Operation::write, {nothing}, unusable.address, Ram::wrong_key, 7});
  post(qp, {0, Operation::read, {nothing}, unusable.address, Ram::wrong_key});
  run();
  EXPECT_EQ(client.statuses(), std::vector(4, Status::success));
  EXPECT_EQ(server.statuses(), std::vector(3, Status::success));

  post_buffer(qp, {extent(0, 2000), unusable});
  post(qp, request(Operation::send, 2001));
  run();
  EXPECT_EQ(server.statuses().back(), Status::local_protection_error);
}

TEST_F(RoceRecovery, ABadLocalKeyFailsInItsTurnAndSendsNothing) {
  expect_failure({0, Operation::read, {extent(0, 8, Ram::read_only_key)}}, Status::local_protection_error);
  EXPECT_EQ(client.sent.size(), 1);
}

TEST_F(RoceRecovery, AnAtomicNeedsEightLocalBytes) {
  expect_failure(request(Operation::fetch_add, 4), Status::local_length_error);
}

TEST_F(RoceRecovery, AMessageHasALongestLength) {
  expect_failure(request(Operation::write, roce::longest_message + 1), Status::local_length_error);
}

TEST_F(RoceRecovery, APacketWhoseMemoryHasGoneIsNotAccepted) {
  client.ram.gone = true;
  expect_failure(request(Operation::write, 10), Status::local_protection_error);
  EXPECT_EQ(server.receive(client.sent.at(1), now), RxStatus::bad_icrc);
}

TEST_F(RoceRecovery, RemoteMemoryThatHasGoneIsAnAccessError) {
  server.ram.gone = true;
  for (const Operation operation : {Operation::write, Operation::read, Operation::fetch_add}) {
    post(connect(), request(operation, 8));
    run();
  }
  EXPECT_EQ(client.statuses(), std::vector(3, Status::remote_access_error));
}

TEST_F(RoceRecovery, PacketsOfTheWrongOrderOrSizeAreInvalid) {
  struct Step {
    Opcode opcode;
    std::size_t payload_size;
    std::uint32_t message_length = 0;
  };
  using enum Opcode;
  const std::vector<std::vector<Step>> cases{
      {{send_middle, 1024}},
      {{write_last, 8}},
      {{send_first, 1020}},
      {{send_only, 1028}},
      {{send_first, 1024}, {send_first, 1024}},
      {{send_first, 1024}, {write_last, 8}},
      {{send_first, 1024}, {read_request, 0}},
      {{send_first, 1024}, {send_last, 0}},
      {{write_only, 8, 9}},
      {{write_first, 1024, 1024}},
      {{write_first, 1024, 1030}, {write_last, 8}},
      {{read_request, 4}},
      {{read_request, 0, roce::longest_message + 1}},
      {{send_only_invalidate, 8}},
  };
  for (const std::vector<Step>& steps : cases) {
    const nic::QpNumber fresh = connect();
    post_buffer(fresh, {extent(0, 9000)});
    Psn psn;
    for (const auto& [opcode, size, length] : steps) {
      tell_server({.opcode = opcode, .dest_qp = fresh, .psn = psn, .reth = {0, Ram::open_key, length}}, size);
      psn += 1;
    }
    ASSERT_EQ(server.drain().size(), 1);
    EXPECT_EQ(server.sent.back().headers.psn, psn - 1);
  }
  EXPECT_EQ(syndromes(), std::vector(cases.size(), 0x61U));
}

TEST_F(RoceRecovery, MoreReadsThanAllowedAreInvalid) {
  settings.reads_in_flight = settings.reads_served = 2;
  for (const unsigned psn : {0, 1, 2}) tell_server({.opcode = Opcode::read_request, .dest_qp = qp, .psn = Psn{psn}});
  server.drain();
  EXPECT_THAT(syndromes(), ElementsAre(0x1f, 0x1f, 0x61));
}

TEST_F(RoceRecovery, AResponseThatDoesNotFitItsRequestIsBad) {
  post(qp, request(Operation::read, 8));
  client.drain();
  tell_client(Opcode::read_response_only, 0, 0x1f, 12);
  EXPECT_THAT(client.statuses(), ElementsAre(Status::bad_response));
}

TEST_F(RoceRecovery, AResponseToWhatWasNeverSentIsIgnored) {
  post(qp, request(Operation::write, 8));
  client.drain();
  tell_client(Opcode::acknowledge, 1, 0x1f);
  tell_client(Opcode::acknowledge, Psn::mask, 0x62);
  EXPECT_THAT(client.completions, IsEmpty());
  tell_client(Opcode::acknowledge, 0, 0x04);  // with a count of credits
  EXPECT_THAT(client.statuses(), ElementsAre(Status::success));
}

TEST_F(RoceRecovery, PartitionsMustMatchAndOneSideBeAFullMember) {
  settings.partition = 0x0005;
  EXPECT_EQ(tell_server({.partition = 0x8006, .dest_qp = qp}), RxStatus::bad_partition);
  EXPECT_EQ(tell_server({.partition = 0x0005, .dest_qp = qp}), RxStatus::bad_partition);
  EXPECT_THAT(server.drain(), IsEmpty());
  EXPECT_EQ(tell_server({.partition = 0x8005, .dest_qp = qp}), RxStatus::accepted);
  EXPECT_EQ(server.drain().at(0).headers.partition, 0x0005);
}

TEST_F(RoceRecovery, StrayFramesAreDroppedForANamedReason) {
  EXPECT_EQ(tell_server({.dest_qp = 99}), RxStatus::unknown_qp);
  EXPECT_EQ(tell_server({.dest_qp = server.nic.create_reliable(settings)}), RxStatus::wrong_peer);
  EXPECT_EQ(tell_server({.opcode = Opcode::ud_send, .dest_qp = qp}), RxStatus::wrong_peer);
  EXPECT_EQ(server.receive(RoceFrame::make(client_path(Family::ipv6), {.dest_qp = qp})), RxStatus::wrong_peer);

  const Octets good = RoceFrame::make(client_path(), {.dest_qp = qp}, 100).head;
  const auto with_flipped = [&](std::size_t place) {
    Octets frame = good;
    frame[place] ^= 0x08;
    return server.nic.receive(frame, frame.size(), now);
  };
  EXPECT_EQ(with_flipped(13), RxStatus::not_roce);   // the EtherType
  EXPECT_EQ(with_flipped(24), RxStatus::malformed);  // the IP checksum
  EXPECT_EQ(with_flipped(37), RxStatus::not_roce);   // the UDP port
  EXPECT_EQ(with_flipped(39), RxStatus::malformed);  // the UDP length
  EXPECT_EQ(with_flipped(43), RxStatus::malformed);  // the BTH's version
  EXPECT_EQ(with_flipped(60), RxStatus::bad_icrc);
  for (std::size_t size = 0; size < good.size(); ++size) {
    EXPECT_NE(server.nic.receive(good.slice(0, size), size, now), RxStatus::accepted);
    EXPECT_NE(server.nic.receive(good.slice(0, size % 54), good.size(), now), RxStatus::accepted)
        << "part of the headers";
  }
  EXPECT_EQ(server.nic.next_deadline(), never);
}

TEST_F(RoceRecovery, ADatagramNeedsItsKeyAndABufferThatFits) {
  const nic::QpNumber to = server.nic.create_datagram(5, settings);
  const roce::Headers good{.opcode = Opcode::ud_send, .dest_qp = to, .deth = {5, 2}};
  EXPECT_EQ(tell_server(good), RxStatus::no_receive);
  post_buffer(to, {extent(0, 49)});
  post_buffer(to, {extent(0, 50)});
  EXPECT_EQ(tell_server({.opcode = Opcode::ud_send, .dest_qp = to, .deth = {6, 2}}), RxStatus::bad_queue_key);
  EXPECT_EQ(tell_server({.dest_qp = to}), RxStatus::wrong_peer);
  EXPECT_EQ(tell_server(good, 1028), RxStatus::malformed);
  tell_server(good, 10);
  tell_server(good, 10);
  EXPECT_THAT(server.statuses(), ElementsAre(Status::local_length_error, Status::success));
}

TEST_F(RoceRecovery, ADatagramLongerThanTheMtuFails) {
  const nic::QpNumber from = client.nic.create_datagram(5, settings);
  for (const std::uint32_t length : {1024, 1025, 1}) {
    client.nic.post_datagram(from, request(Operation::send, length), {client_path(), 2, 0x8000'0000}, now);
  }
  ASSERT_EQ(client.drain().size(), 1);
  EXPECT_EQ(client.sent[0].headers.deth.queue_key, 5) << "a controlled key stands for the queue pair's own";
  EXPECT_THAT(client.statuses(), ElementsAre(Status::success, Status::local_length_error, Status::flushed));
}

TEST_F(RoceRecovery, CallsThatMakeNoSenseThrow) {
  EXPECT_THROW(client.nic.create_reliable({.mtu = 1500}), std::invalid_argument);
  EXPECT_THROW(client.nic.create_reliable(settings, qp), std::invalid_argument);
  EXPECT_THROW(client.nic.connect(qp, {.path = client_path()}), std::invalid_argument);
  EXPECT_THROW(connect({.path = {}, .priority = 8}), std::invalid_argument);
  EXPECT_THROW(connect({.path = {}, .rate_limit = Rate{}}), std::invalid_argument);
  EXPECT_THROW(post(99, {}), std::invalid_argument);
  EXPECT_THROW(post(qp, {.operation = Operation::receive}), std::invalid_argument);
  EXPECT_THROW(client.nic.post_datagram(qp, {}, {}, now), std::invalid_argument);
}

}  // namespace
}  // namespace weft::test
