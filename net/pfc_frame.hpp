#pragma once

#include <cstdint>

#include "base/units.hpp"
#include "net/ethernet.hpp"
#include "net/priority.hpp"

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

  /// weft's extension. A live switch can need longer to drain its headroom than its neighbour's watchdog will wait. So
  /// while its queue moves, it takes 1 to 8 quanta off an XOFF, which any other device obeys as usual. That number is
  /// how many switches the news may still reach, so that it dies out in a deadlocked ring.
  static constexpr std::uint8_t progress_hops = 8;
  std::uint8_t progress(Priority priority) const {
    const unsigned shortfall = xoff_quanta - quanta[priority];
    return shortfall <= progress_hops ? shortfall : 0;
  }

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
