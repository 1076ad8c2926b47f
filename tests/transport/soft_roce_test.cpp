// Puts weft in the place of one end of each Soft-RoCE capture, and compares what it sends.
#include <gtest/gtest.h>

#include <utility>

#include "mgmt/capture/capture.hpp"
#include "tests/support/bench.hpp"
#include "tests/transport/nic_rig.hpp"

namespace weft::test {
namespace {

using namespace std::chrono_literals;
using nic::RxStatus;
using roce::Opcode;
using roce::Operation;
using roce::Status;

/// Zeros at every address, under every key but one.
class SparseMemory final : public roce::Memory {
 public:
  static constexpr std::uint32_t wrong_key = 0xf91;  // the one in nak-access

  bool allows(const roce::Extent& extent, roce::Access /*access*/) const override { return extent.key != wrong_key; }
  bool read(std::uint32_t /*key*/, std::uint64_t address, ByteSpan into) override {
    for (std::uint8_t& byte : into) byte = bytes_[address++];
    return true;
  }
  bool write(std::uint32_t /*key*/, std::uint64_t address, ByteView from) override {
    for (const std::uint8_t byte : from) bytes_[address++] = byte;
    return true;
  }

 private:
  std::map<std::uint64_t, std::uint8_t> bytes_;
};

using RoceFrames = std::vector<RoceFrame>;

IpView ip_of(RoceFrame& frame) { return IpView::in_frame(frame.head); }

/// From the BTH to the padding. The rest differs with the IPv4 identification, which weft leaves at 0.
Octets transport_bytes(RoceFrame frame) {
  const ByteView inner = ip_of(frame).payload().subspan(sizeof(UdpHeader));
  return {inner.begin(), inner.end() - roce::icrc_size};
}

/// One end of a capture. The client's address ends in 1 and the server's in 2.
struct End {
  End(const std::string& capture, std::uint8_t host, roce::Service service = roce::Service::rc) {
    CaptureReader reader{fixture("roce/" + capture + ".pcap")};
    std::optional<Time> start;
    while (const std::optional<TimedFrame> timed = reader.next()) {
      RoceFrame frame = RoceFrame::of({timed->bytes.begin(), timed->bytes.end()});
      start = start.value_or(timed->time);
      frame.time = Time{timed->time - *start};
      if (roce::service_of(frame.headers.opcode) != service) continue;
      const bool incoming = ip_of(frame).destination().octets().back() == host;
      const bool response = frame.headers.traits().is_response();
      (incoming ? (response ? responses_in : requests_in) : (response ? responses_out : requests_out)).push_back(frame);
    }
  }

  nic::QpNumber connect(nic::Nic& nic, const nic::Reliability& settings) const {
    RoceFrame in = (requests_in.empty() ? responses_in : requests_in).at(0);
    const RoceFrames& out = requests_out.empty() ? responses_out : requests_out;
    nic.connect(nic.create_reliable(settings, in.headers.dest_qp),
                {.path = {.source = ip_of(in).destination(), .destination = ip_of(in).source()},
                 .remote_qp = out.empty() ? 0 : out[0].headers.dest_qp,
                 .first_sent = out.empty() ? roce::Psn{} : out[0].headers.psn,
                 .first_expected = in.headers.psn});
    return in.headers.dest_qp;
  }

  RoceFrames requests_in, responses_in, requests_out, responses_out;
};

struct Replay {
  std::string capture;
  std::uint8_t host = 2;
  bool memory_is_known = true;                // or else what reads and atomics find is not compared
  std::optional<std::size_t> lost_request{};  // it is in the capture, but never arrived
  std::optional<std::size_t> lost_response{};
  Duration buffers_from{};
  std::uint32_t buffer_size = 4096;
};

class SoftRoce : public testing::Test {
 protected:
  /// What weft answers to the requests that came to one end.
  RoceFrames answers(const End& end, const Replay& replay) {
    const nic::QpNumber qp = end.connect(station.nic, settings);
    for (std::size_t i = 0; i < end.requests_in.size(); ++i) {
      const RoceFrame& frame = end.requests_in[i];
      if (frame.time >= Time{replay.buffers_from}) {
        station.nic.post_receive(qp, {i, {extent(0, replay.buffer_size)}}, frame.time);
      }
      if (i == replay.lost_request) continue;
      EXPECT_EQ(station.receive(frame, frame.time), RxStatus::accepted);
      station.drain(frame.time);
    }
    RoceFrames frames = std::exchange(station.sent, {});
    if (replay.lost_response) frames.erase(frames.begin() + static_cast<std::ptrdiff_t>(*replay.lost_response));
    station.nic.destroy(qp);
    return frames;
  }

  static void expect_same(const RoceFrames& ours, const RoceFrames& theirs, bool with_content = true) {
    ASSERT_EQ(ours.size(), theirs.size());
    constexpr std::size_t bth_and_aeth = 16;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const bool has_aeth = ours[i].headers.traits().has(roce::Traits::aeth);
      const std::size_t compared = with_content ? SIZE_MAX : has_aeth ? bth_and_aeth : sizeof(roce::Bth);
      EXPECT_EQ(transport_bytes(ours[i]).slice(0, compared), transport_bytes(theirs[i]).slice(0, compared)) << i;
      EXPECT_EQ(ours[i].size, theirs[i].size) << i;
    }
  }

  /// Posts the work and takes the captured responses, in their time.
  RoceFrames requests(const End& end, const std::vector<roce::SendRequest>& work) {
    Octets pattern(6000);
    for (std::size_t i = 0; i < pattern.size(); ++i) pattern[i] = i % 251;
    memory.write(0, 0, pattern);
    const nic::QpNumber qp = end.connect(station.nic, settings);
    for (const roce::SendRequest& one : work) station.nic.post_send(qp, one, {});
    station.drain();
    for (const RoceFrame& frame : end.responses_in) {
      station.drain(frame.time);
      EXPECT_EQ(station.receive(frame, frame.time), RxStatus::accepted);
      station.drain(frame.time);
    }
    EXPECT_EQ(station.statuses(), std::vector(work.size(), Status::success));
    return station.sent;
  }

  nic::Reliability settings{.mtu = 1024, .timeout = Duration{4096 << 15}, .rnr_timer = 24};
  SparseMemory memory;
  RoceHost station{{gbps(10)}, &memory};
};

TEST_F(SoftRoce, TheResponderGivesTheSameAnswers) {
  const std::vector<Replay> replays{
      {"rc-all-ops"},
      {"rc-pingpong"},
      {"rc-pingpong", 1},
      {"rc-pingpong-ipv6"},
      {"rc-pingpong-ipv6", 1},
      {"write-bw"},
      {"send-bw"},
      {.capture = "read-bw", .memory_is_known = false},
      {.capture = "atomic-bw", .memory_is_known = false},
      {"cm-rping"},
      {.capture = "cm-rping", .host = 1, .memory_is_known = false},
      {.capture = "loss-nak", .lost_request = 2},
      {.capture = "loss-tail", .lost_request = 2},
      {.capture = "loss-atomic-ack", .lost_response = 0},
      {.capture = "rnr", .buffers_from = 200ms},
      {.capture = "rnr-exceeded", .buffers_from = 1h},
      {"nak-access"},
      {"ce-marked"},
  };
  for (const Replay& replay : replays) {
    SCOPED_TRACE(replay.capture);
    const End end{replay.capture, replay.host};
    expect_same(answers(end, replay), end.responses_out, replay.memory_is_known);
  }
}

TEST_F(SoftRoce, ARepeatedReadDiffersOnlyInBeginningWithFirst) {
  const End end{"loss-read", 2};
  RoceFrames ours = answers(end, {.capture = {}, .lost_response = 1});
  roce::Headers again = ours.at(3).headers;
  EXPECT_EQ(again.opcode, Opcode::read_response_first);
  again.opcode = Opcode::read_response_middle;
  ours[3] = RoceFrame::make(client_path(), again, ours[3].payload_size);
  expect_same(ours, end.responses_out);
}

TEST_F(SoftRoce, ASendThatIsTooLongDiffersOnlyInItsNaksCode) {
  const End end{"nak-send-too-long", 2};
  roce::Headers nak = answers(end, {.capture = {}, .buffer_size = 16}).at(0).headers;
  EXPECT_EQ(nak.aeth.syndrome(), roce::syndrome::invalid_request);
  nak.aeth = roce::Aeth::make(roce::syndrome::remote_operation_error, nak.aeth.msn());
  expect_same({RoceFrame::make(client_path(), nak)}, end.responses_out);
}

TEST_F(SoftRoce, ABadIcrcGetsNoAnswer) {
  const End end{"bad-icrc-ip-id", 2};
  end.connect(station.nic, settings);
  ASSERT_EQ(end.requests_in.size(), 4);
  for (const RoceFrame& frame : end.requests_in) EXPECT_EQ(station.receive(frame), RxStatus::bad_icrc);
  EXPECT_TRUE(station.drain().empty());
}

TEST_F(SoftRoce, DatagramsAreDelivered) {
  for (const std::string capture : {"ud-pingpong", "cm-rping", "cm-reject"}) {
    const RoceFrames frames = End{capture, 2, roce::Service::ud}.requests_in;
    const roce::Headers& first = frames.at(0).headers;
    const nic::QpNumber qp = station.nic.create_datagram(first.deth.queue_key, settings, 3, first.dest_qp);
    for (const RoceFrame& frame : frames) {
      station.nic.post_receive(qp, {0, {extent(0, 1064)}}, {});
      ASSERT_EQ(station.receive(frame), RxStatus::accepted);
      Octets payload(capture == "ud-pingpong" ? 301 : 256);
      memory.read(0, 40, payload);
      EXPECT_EQ(payload, frame.head.slice(62, payload.size()));
      EXPECT_EQ(station.completions.back().length, 40 + payload.size());
    }
    station.nic.destroy(qp);
  }
}

TEST_F(SoftRoce, TheRequesterSendsTheSameRequests) {
  constexpr std::uint64_t buffer = 0x55a8'729a'a000;
  constexpr std::uint64_t word = buffer + 0x6000;
  constexpr std::uint64_t old_values = 0x1'0000;
  constexpr std::uint32_t key = 0xccc;
  constexpr std::uint32_t immediate = 0x1122'3344;
  const End end{"rc-all-ops", 1};
  const std::vector<roce::SendRequest> work{
      {0, Operation::send, {extent(0, 5)}},
      {0, Operation::send, {extent(0, 2101)}, 0, 0, immediate, 0, 0, true},
      {0, Operation::send, {extent(0, 6)}, 0, 0, immediate, 0, 0, true},
      {0, Operation::write, {}, buffer, key},
      {0, Operation::write, {extent(0, 2101)}, buffer, key, immediate},
      {0, Operation::write, {extent(0, 7)}, buffer, key},
      {0, Operation::read, {extent(old_values, 2101)}, buffer, key},
      {0, Operation::read, {extent(old_values, 9)}, buffer, key},
      {0, Operation::fetch_add, {extent(old_values, 8)}, word, key, {}, 5},
      {0, Operation::compare_swap, {extent(old_values, 8)}, word, key, {}, 0x0102'0304'0506'0708, 5},
      {0, Operation::read, {extent(old_values, 8)}, word, key},
  };
  expect_same(requests(end, work), end.requests_out);
}

TEST_F(SoftRoce, TheRequesterAcceptsAReplyThatBeginsWithMiddle) {
  settings.timeout = 1s;
  const End end{"loss-read", 1};
  expect_same(requests(end, {{0, Operation::read, {extent(0, 4000)}, 0x55be'350f'1000, 0x464}}), end.requests_out);
}

TEST_F(SoftRoce, TheRequesterGoesBackTheSameWay) {
  const End end{"loss-nak", 1};
  expect_same(requests(end, {{0, Operation::write, {extent(0, 6000)}, 0x55ce'be60'1000, 0x217}}), end.requests_out);
}

}  // namespace
}  // namespace weft::test
