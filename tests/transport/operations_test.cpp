// Each operation, when nothing goes wrong.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/transport/nic_rig.hpp"

namespace weft::test {
namespace {

using roce::Opcode;
using roce::Operation;
using roce::Status;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

class EveryPath : public testing::TestWithParam<std::tuple<std::uint32_t, bool>>, public NicPair {
 protected:
  EveryPath() {
    settings.mtu = mtu;
    family = std::get<1>(GetParam()) ? Family::ipv6 : Family::ipv4;
    qp = connect({.path = {}, .first_sent = roce::Psn{0xff'fff8}});
  }

  /// Moves messages of every awkward length, between local extents that do not line up with packets.
  void move_each_length(Operation operation, std::optional<std::uint32_t> immediate) {
    for (const std::uint32_t length : {0U, 1U, 2U, 3U, mtu - 1, mtu, mtu + 1, 2 * mtu, 3 * mtu + 5}) {
      SCOPED_TRACE(length);
      move(operation, immediate, length);
    }
    EXPECT_EQ(client.nic.counters(qp).retransmits + server.nic.counters(qp).retransmits, 0);
    EXPECT_EQ(client.nic.counters(qp).bytes_acknowledged, 8 * mtu + 11);
    EXPECT_EQ((operation == Operation::read ? client : server).nic.counters(qp).bytes_received, 8 * mtu + 11);
    EXPECT_EQ(client.nic.next_deadline(), never);
  }

  void move(Operation operation, std::optional<std::uint32_t> immediate, std::uint32_t length) {
    const bool reads = operation == Operation::read;
    const std::vector local{extent(50'000, length / 3), extent(0, 0, Ram::wrong_key), extent(7, length - length / 3)};
    std::vector remote{extent(101, length)};
    if (operation == Operation::send) remote = {extent(30'000, length / 2), extent(3, length - length / 2)};
    RoceHost& source = reads ? server : client;
    RoceHost& target = reads ? client : server;
    source.ram.fill(0, filler(60'000));
    target.ram.fill(0, Octets(60'000));
    target.ram.bytes_moved = 0;
    source.sent.clear();
    client.completions.clear();
    server.completions.clear();

    const bool takes_buffer = operation == Operation::send || immediate;
    if (takes_buffer) post_buffer(qp, operation == Operation::send ? remote : std::vector<roce::Extent>{}, 22);
    post(qp, {11, operation, local, 101, Ram::open_key, immediate});
    run();

    EXPECT_EQ(client.ram.at(local), server.ram.at(remote));
    EXPECT_EQ(target.ram.bytes_moved, length);
    EXPECT_EQ(source.sent.size(), std::max(1U, (length + mtu - 1) / mtu));
    ASSERT_THAT(client.statuses(), ElementsAre(Status::success));
    EXPECT_EQ(client.completions[0].id, 11);
    EXPECT_EQ(client.completions[0].operation, operation);
    EXPECT_EQ(client.completions[0].length, length);
    ASSERT_EQ(server.statuses(), std::vector(takes_buffer ? 1 : 0, Status::success));
    if (!takes_buffer) return;
    const roce::Completion& received = server.completions[0];
    EXPECT_EQ(received.id, 22);
    EXPECT_EQ(received.operation, operation == Operation::send ? Operation::receive : Operation::receive_write);
    EXPECT_EQ(received.length, length);
    EXPECT_EQ(received.immediate, immediate);
  }

  std::uint64_t atomic(Operation operation, std::uint64_t swap_or_add, std::uint64_t compare = 0) {
    post(qp, {0, operation, {extent(0, 3), extent(3, 5)}, 64, Ram::open_key, {}, swap_or_add, compare});
    run();
    return client.ram.word(0);
  }

  const std::uint32_t mtu = std::get<0>(GetParam());
  nic::QpNumber qp = 0;
};

INSTANTIATE_TEST_SUITE_P(Roce, EveryPath,
                         testing::Combine(testing::Values(256, 512, 1024, 2048, 4096), testing::Bool()));

TEST_P(EveryPath, Sends) { move_each_length(Operation::send, {}); }
TEST_P(EveryPath, SendsWithImmediates) { move_each_length(Operation::send, 0x1122'3344); }
TEST_P(EveryPath, Writes) { move_each_length(Operation::write, {}); }
TEST_P(EveryPath, WritesWithImmediates) { move_each_length(Operation::write, 0); }
TEST_P(EveryPath, Reads) { move_each_length(Operation::read, {}); }

TEST_P(EveryPath, AtomicsGiveTheValueTheyFound) {
  EXPECT_EQ(atomic(Operation::fetch_add, 5), 0);
  EXPECT_EQ(atomic(Operation::compare_swap, 99, 4), 5);
  EXPECT_EQ(atomic(Operation::compare_swap, 0x0102'0304'0506'0708, 5), 5);
  EXPECT_EQ(atomic(Operation::fetch_add, ~std::uint64_t{0}), 0x0102'0304'0506'0708);
  EXPECT_EQ(server.ram.word(64), 0x0102'0304'0506'0707);
  EXPECT_THAT(client.statuses(), Each(Status::success));
}

TEST_P(EveryPath, DatagramsArriveBehindTheirIpHeader) {
  const nic::QpNumber from = client.nic.create_datagram(1, settings, 3, 77);
  const nic::QpNumber to = server.nic.create_datagram(0x1111, settings);
  client.ram.fill(0, filler(mtu));
  post_buffer(to, {extent(0, 30), extent(30, mtu + 10)});
  post_buffer(to, {extent(8000, 40)});
  roce::SendRequest empty = request(Operation::send, 0);
  empty.immediate = 9;
  client.nic.post_datagram(from, request(Operation::send, mtu), {client_path(family), to, 0x1111}, now);
  client.nic.post_datagram(from, empty, {client_path(family), to, 0x1111}, now);
  run();

  EXPECT_THAT(client.statuses(), ElementsAre(Status::success, Status::success));
  ASSERT_THAT(server.statuses(), ElementsAre(Status::success, Status::success));
  EXPECT_THAT(server.sent, IsEmpty());
  const std::size_t header_size = ip_header_size(family);
  EXPECT_EQ(server.ram.bytes.slice(40 - header_size, header_size + mtu),
            client.sent[0].head.slice(14, header_size) + filler(mtu));
  EXPECT_EQ(server.completions[0].length, 40 + mtu);
  EXPECT_EQ(server.completions[0].source_qp, 77);
  EXPECT_EQ(server.completions[1].length, 40);
  EXPECT_EQ(server.completions[1].immediate, 9);
}

class RoceOperations : public testing::Test, public NicPair {};

TEST_F(RoceOperations, PsnsWrapAndAReadTakesOneForEachResponse) {
  const nic::QpNumber qp = connect({.path = {}, .first_sent = roce::Psn{0xff'fffd}});
  post(qp, request(Operation::write, 2000));
  post(qp, request(Operation::read, 2049));
  post(qp, request(Operation::write, 1));
  run();
  EXPECT_THAT(client.psns(), ElementsAre(0xff'fffd, 0xff'fffe, 0xff'ffff, 2));
  EXPECT_THAT(server.psns(), ElementsAre(0xff'fffe, 0xff'ffff, 0, 1, 2));
  EXPECT_EQ(server.sent.back().headers.aeth.msn(), 3);
  EXPECT_EQ(client.statuses(), std::vector(3, Status::success));
}

TEST_F(RoceOperations, AcksAreAskedForAtIntervalsAndAtTheEnd) {
  settings.ack_every = 4;
  post(connect(), request(Operation::write, 10 * 1024));
  run();
  EXPECT_THAT(server.psns(), ElementsAre(3, 7, 9));
}

TEST_F(RoceOperations, OneAckStandsForAllThatWaited) {
  const nic::QpNumber qp = connect();
  for (int i = 0; i < 5; ++i) post(qp, request(Operation::write, 10));
  for (const RoceFrame& frame : client.drain()) server.receive(frame);
  run();
  EXPECT_THAT(server.psns(), ElementsAre(4));
  EXPECT_EQ(server.sent[0].traffic_class.bits, 26 << 2) << "an ACK is Not-ECT";
  EXPECT_EQ(client.statuses(), std::vector(5, Status::success));
}

TEST_F(RoceOperations, AnAckWaitsBehindTheResponseToAnEarlierRead) {
  const nic::QpNumber qp = connect();
  post(qp, request(Operation::read, 2000));
  post(qp, request(Operation::fetch_add, 8));
  post(qp, request(Operation::write, 10));
  for (const RoceFrame& frame : client.drain()) server.receive(frame);
  run();
  EXPECT_THAT(server.opcodes(), ElementsAre(Opcode::read_response_first, Opcode::read_response_last,
                                            Opcode::atomic_acknowledge, Opcode::acknowledge));
}

TEST_F(RoceOperations, ReadsAndAtomicsInFlightAreLimited) {
  settings.reads_in_flight = settings.reads_served = 2;
  const nic::QpNumber qp = connect();
  for (int i = 0; i < 6; ++i) post(qp, request(i % 2 == 0 ? Operation::read : Operation::fetch_add, 8));
  run_for(cable_delay);
  EXPECT_EQ(client.sent.size(), 2);
  run();
  EXPECT_EQ(client.statuses(), std::vector(6, Status::success));
}

TEST_F(RoceOperations, AFenceKeepsAWriteFromChangingWhatAnEarlierReadGets) {
  const nic::QpNumber qp = connect();
  server.ram.fill(0, filler(40'000));
  post(qp, request(Operation::read, 40'000));
  post(qp, {.operation = Operation::write,
            .local = {extent(90'000, 100)},
            .remote_address = 39'900,
            .remote_key = Ram::open_key,
            .fenced = true});
  run();
  EXPECT_EQ(client.ram.bytes.slice(0, 40'000), filler(40'000));
  EXPECT_EQ(server.ram.bytes.slice(39'900, 100), Octets(100));
}

TEST_F(RoceOperations, OnlyTheLastPacketIsSolicited) {
  const nic::QpNumber qp = connect();
  post_buffer(qp, {extent(0, 2000)});
  post(qp, {.local = {extent(0, 2000)}, .solicited = true});
  run();
  EXPECT_FALSE(client.sent.at(0).headers.solicited);
  EXPECT_TRUE(server.completions.at(0).solicited);
}

TEST_F(RoceOperations, EmptyWritesAndReadsNeedNoKey) {
  const nic::QpNumber qp = connect();
  post(qp, {.operation = Operation::write, .remote_key = Ram::wrong_key});
  post(qp, {.operation = Operation::read, .remote_key = Ram::wrong_key});
  run();
  EXPECT_EQ(client.statuses(), std::vector(2, Status::success));
}

TEST_F(RoceOperations, WorkWaitsForTheConnection) {
  const nic::QpNumber qp = client.nic.create_reliable(settings);
  post(qp, request(Operation::write, 10));
  EXPECT_EQ(client.nic.next_deadline(), never);
  client.nic.connect(qp, {.path = client_path(), .first_sent = roce::Psn{42}});
  client.drain();
  EXPECT_THAT(client.psns(), ElementsAre(42));
}

}  // namespace
}  // namespace weft::test
