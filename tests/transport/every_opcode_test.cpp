// Has a NIC make every opcode that it can. tests/cli/test_nic_frames.py sets NIC_CAPTURE to get the frames.
#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "mgmt/capture/capture.hpp"
#include "tests/transport/nic_rig.hpp"
#include "transport/dcqcn/scheme.hpp"

namespace weft::test {
namespace {

using roce::Operation;

void make_every_opcode(NicPair& pair) {
  const nic::QpNumber qp = pair.connect({.path = {}, .first_sent = roce::Psn{0xff'fffe}});
  const nic::QpNumber datagrams = pair.client.nic.create_datagram(0x1111, pair.settings);
  pair.server.nic.create_datagram(0x1111, pair.settings, 3, datagrams);
  const auto run = [&](Operation operation, std::uint32_t length, std::optional<std::uint32_t> immediate = {}) {
    pair.post_buffer(qp, {extent(0, 4000)});
    pair.post(qp, {0, operation, {extent(0, length)}, 0x8000, Ram::open_key, immediate, 5, 3});
    pair.run();
  };
  for (const std::optional<std::uint32_t> immediate : {std::optional<std::uint32_t>{}, {0x1122'3344}}) {
    for (const std::uint32_t length : {0, 5, 2101}) {
      for (const Operation operation : {Operation::send, Operation::write, Operation::read}) {
        run(operation, length, immediate);
      }
    }
    pair.client.nic.post_datagram(datagrams, {.local = {extent(0, 301)}, .immediate = immediate},
                                  {client_path(pair.family), datagrams, 0x1111}, pair.now);
  }
  run(Operation::fetch_add, 8);
  run(Operation::compare_swap, 8);
}

TEST(NicFrames, CoverEveryOpcodeButUcAndInvalidation) {
  const dcqcn::Scheme scheme{dcqcn::Parameters::defaults(dcqcn::Variant::paper, NicPair::speed)};
  NicPair pair{&scheme};
  pair.client.ram.fill(0, filler(4000));
  std::vector<RoceFrame> frames;
  pair.to_server = pair.to_client = [&](RoceFrame& frame) {
    frames.push_back(frame);
    if (frame.traffic_class.ecn() != Ecn::not_ect) {
      frame.mark();
      frames.push_back(frame);
    }
    return std::vector<Duration>(1);
  };
  for (const Family family : {Family::ipv4, Family::ipv6}) {
    pair.family = family;
    make_every_opcode(pair);
  }

  std::set<unsigned> made;
  for (const RoceFrame& frame : frames) made.insert(static_cast<unsigned>(frame.headers.opcode));
  std::set<unsigned> wanted{0x64, 0x65, 0x81};
  for (unsigned opcode = 0; opcode <= 0x14; ++opcode) wanted.insert(opcode);
  EXPECT_EQ(made, wanted);

  if (const char* file = std::getenv("NIC_CAPTURE")) {
    CaptureWriter capture{file};
    for (const RoceFrame& frame : frames) capture.write(frame.time, frame.head);
    capture.finish();
  }
}

}  // namespace
}  // namespace weft::test
