// Frames into a whole switch. The bench fails unless each is accounted for, and every buffer comes back.

#include "packet/burst.hpp"
#include "tests/fuzz/switches.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/bench.hpp"

namespace weft::test::fuzz {
namespace {

constexpr std::array port_names{"up", "side", "a", "b"};

/// Reading a file takes longer than all the frames do.
const SwitchPlan& plan_numbered(std::size_t number) {
  static const std::array plans{
      plan_of(busy_leaf, {}, {.operated = true}),
      plan_of(busy_leaf, {"balance=flowlet", "qos.preset=uet"}, {.shards = 2, .operated = true}),
      plan_of(busy_leaf, {"ports.a.dcqcn=true", "ports.side.dcqcn=true"}),
      plan_of(busy_leaf, {"qos.preset=infiniband", "ports.a.pkeys=[0x8001]"}),
  };
  return plans.at(number % plans.size());
}

}  // namespace

/// Each part is a port, a wait, a number of copies, and a frame.
void frames(Input input) {
  Bench bench{plan_numbered(input.byte())};
  for (Input part : input.parts(16)) {
    const std::uint8_t choice = part.byte();
    const std::string port = port_names.at(choice % port_names.size());
    bench.run_for(part.span(4s));
    const std::size_t copies = 1 + part.below(Burst::capacity);
    Octets frame = part.rest();
    frame.resize(std::min(frame.size(), max_frame_size));
    if ((choice & 0x80) == 0) mend_checksums(frame);
    if (frame.empty()) {
      bench.set_link(port, copies % 2 == 1);
    } else {
      bench.burst(port, std::vector(copies, frame));
    }
  }
  expect_to_describe(bench.node(), Time{bench.now()}, "events");
  for (const char* port : port_names) bench.set_link(port, false);
}

/// Each part is a wait, and what follows the Ethernet header.
void lldp_frames(Input input) {
  Bench bench{plan_numbered(0)};
  for (Input part : input.parts(16)) {
    bench.run_for(part.span(200s));
    bench.burst("b", {Link{station(1), "01:80:c2:00:00:0e"}.carrying(0x88cc, part.rest().slice(0, 9000))});
  }
  for (const char* topic : {"lldp", "events"}) expect_to_describe(bench.node(), Time{bench.now()}, topic);
}

}  // namespace weft::test::fuzz
