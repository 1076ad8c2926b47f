#pragma once

#include "net/ethernet.hpp"
#include "net/priority.hpp"

namespace weft {

/// One virtual lane's credit, in both directions. weft's extension: what InfiniBand's flow control packet says, as an
/// organisation-specific MAC control frame (802.3 annex 31C). Counts are of buffer cells, and wrap.
struct [[gnu::may_alias]] CreditFrame {
  using Organisation = std::array<std::uint8_t, 3>;

  EthernetHeader ethernet;
  Be16 opcode;
  Organisation organisation;
  Priority lane;
  std::uint8_t flags;
  Be32 sent;   // all that the frame's sender has sent in the lane: InfiniBand's FCTBS
  Be32 limit;  // how far the neighbour's `sent` may go: FCCL

  static constexpr std::uint16_t extension_opcode = 0xfffe;
  /// weft's organisation code. It is locally administered, so that it is nobody's OUI.
  static constexpr Organisation weft{0x02, 'w', 'f'};
  static constexpr std::uint8_t has_limit = 1;  // flag: the sender has heard the neighbour's count, so `limit` is valid
  static constexpr std::uint8_t asks = 2;       // flag: the sender wants a credit frame in return
};

static_assert(sizeof(CreditFrame) == 29);

inline const CreditFrame* credit_frame_in(ByteView frame) {
  const auto* credit = header_in<CreditFrame>(frame);
  const bool matches = credit != nullptr && credit->ethernet.type == ether_type::mac_control &&
                       credit->opcode == CreditFrame::extension_opcode && credit->organisation == CreditFrame::weft &&
                       credit->lane < priority_count;
  return matches ? credit : nullptr;
}

}  // namespace weft
