#pragma once

#include "net/pfc_frame.hpp"
#include "packet/packet.hpp"
#include "transport/roce/headers.hpp"

// What a lab's links can tell about the frames that cross them, none of which has a tag.
namespace weft::lab {

inline const PfcFrame* pause_in(const Packet& packet) {
  const auto& frame = header<PfcFrame>(packet.data());
  return frame.ethernet.type == ether_type::mac_control ? &frame : nullptr;
}

inline const roce::Bth* bth_of(const Packet& packet) { return roce::bth_in(IpView::in_untagged(packet.head())); }

inline bool is_data(const Packet& packet) {
  const roce::Bth* bth = bth_of(packet);
  return bth != nullptr && roce::traits_of(bth->opcode).has(roce::Traits::payload);
}

}  // namespace weft::lab
