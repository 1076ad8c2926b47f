#pragma once

#include <cstdint>

#include "net/ethernet.hpp"
#include "net/priority.hpp"
#include "net/units.hpp"

namespace weft {

/// A priority flow control frame (802.1Qbb), without its padding.
struct [[gnu::may_alias]] PfcFrame {
  EthernetHeader ethernet;
  Be16 opcode;
  std::uint8_t reserved;
  PrioritySet enabled;
  PerPriority<Be16> quanta;

  static constexpr MacAddress destination{{0x01, 0x80, 0xc2, 0, 0, 0x01}};
  static constexpr std::uint16_t pfc_opcode = 0x0101;
  static constexpr std::uint16_t xoff_quanta = 0xffff;

  /// Pauses the priorities in `xoff` for the longest time, and resumes those in `xon`.
  static PfcFrame make(MacAddress source, PrioritySet xoff, PrioritySet xon) {
    PfcFrame frame{{destination, source, ether_type::mac_control}, pfc_opcode, 0, xoff | xon, {}};
    for (const Priority priority : xoff) frame.quanta[priority] = xoff_quanta;
    return frame;
  }
};

static_assert(sizeof(PfcFrame) == 34);

/// A quantum is 512 bit times.
constexpr Bytes quanta_size(std::int64_t quanta) { return {quanta * 64}; }
constexpr Duration pause_time(std::uint16_t quanta, Rate speed) { return quanta_size(quanta) / speed; }

static_assert(pause_time(PfcFrame::xoff_quanta, gbps(100)) == Duration{335'539});

}  // namespace weft
