// Two real endpoints, or two switches' edges, with a meddler between them.

#include "tests/fuzz/targets.hpp"
#include "tests/pipeline/edge_pair.hpp"

namespace weft::test::fuzz {
namespace {

void between_hosts(Input input) {
  const std::uint8_t flags = input.byte();
  uet::EndpointProfile profile = uet_profile();
  profile.congestion = uet_scheme(std::array{"nscc", "nscc+rccc", "nscc", "rccc"}.at(flags & 3));
  // Short, since a receiver gives credit for a forged backlog until the connection ends.
  profile.idle_limit = 200us;
  profile.linger = 1ms;
  UetRig rig{profile, (flags & 4) != 0 ? Family::ipv6 : Family::ipv4};
  const uet::PdcId id = rig.open((flags & 8) != 0 ? uet::Mode::rod : uet::Mode::rud);
  constexpr std::array opcodes{uet::Opcode::write, uet::Opcode::send, uet::Opcode::read};
  const std::size_t count = 1 + input.below(4);
  for (std::size_t posted = 0; posted < count; ++posted) {
    const uet::Opcode opcode = opcodes.at(input.below(opcodes.size()));
    rig.post(id, opcode, 8U * input.byte(), 0x1000 * posted);
  }
  if ((flags & 16) != 0) rig.alice.endpoint->close(id, rig.now);

  Meddler meddler{input};
  rig.toward_bob = rig.toward_alice = [&](UetFrame& frame) { frame.delays = meddler(frame.bytes); };
  rig.run(5ms);
  EXPECT_LE(rig.alice.completions.size(), count);
}

/// The pair fails unless every frame is accounted for, and every connection ends.
void between_edges(Input input) {
  const std::uint8_t flags = input.byte();
  const std::uint32_t count = 1 + input.below(24);
  Meddler meddler{input};
  EdgePair pair{1U + (flags & 1), {}, (flags & 2) != 0 ? Family::ipv6 : Family::ipv4};
  pair.meddle = [&](EdgePair::Side /*from*/, PortId /*port*/, UetFrame& frame) { frame.delays = meddler(frame.bytes); };
  pair.hosts_read = false;
  pair.send({.count = count, .size = 200});
  pair.send({.from = 3, .to = 1, .count = 2, .size = 200, .dscp = 0});
  pair.run_for(10ms);
}

}  // namespace

void uet_packets(Input input) { input.below(4) == 3 ? between_edges(input) : between_hosts(input); }

}  // namespace weft::test::fuzz
