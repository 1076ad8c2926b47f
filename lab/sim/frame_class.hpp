#pragma once

#include "net/pfc_frame.hpp"
#include "packet/packet.hpp"
#include "transport/roce/headers.hpp"

// What a lab's links can tell about the frames that cross them, none of which has a tag.
namespace weft::lab {

/// Whether the frame is a pause or a credit frame.
inline bool is_flow_control(const Packet& packet) {
  return header<EthernetHeader>(packet.data()).type == ether_type::mac_control;
}

inline const PfcFrame* pause_in(const Packet& packet) {
  const auto& frame = header<PfcFrame>(packet.data());
  return is_flow_control(packet) && frame.opcode == PfcFrame::pfc_opcode ? &frame : nullptr;
}

enum class FrameClass : std::uint8_t { other, data, last_data, ack, nak, read_request, cnp };

/// The class of a frame or, for a tunnel's frame, of the frame inside.
FrameClass class_of(const Packet& packet);

/// The IP header of the frame inside a tunnel's, or else its own. Empty if it has none.
IpView innermost_ip(const Packet& packet);

/// Whether a frame's class is `data` or `last_data`. Every hop asks, so this reads no more of the headers than it must.
bool is_data(const Packet& packet);

}  // namespace weft::lab
