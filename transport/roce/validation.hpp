#pragma once

#include "transport/roce/frame.hpp"

// The checks that parse() makes, for a reader that needs only the BTH. Each takes a packet in which bth_in() found one.
namespace weft::roce {

/// Whether IP's and UDP's lengths agree, and leave room for a BTH and an ICRC.
inline bool has_sound_envelope(IpView ip) {
  if (!ip.well_formed() || ip.payload().size() < sizeof(UdpHeader) + sizeof(Bth) + icrc_size) return false;
  return header<UdpHeader>(ip.payload().data()).length == ip.payload().size();
}

/// Where the payload starts in the UDP datagram.
inline std::size_t payload_offset_in_datagram(const Bth& bth) {
  return sizeof(UdpHeader) + sizeof(Bth) + traits_of(bth.opcode).extended_size;
}

/// The status of a packet that has a sound envelope. `at_hand` is as for parse().
inline ParseStatus transport_status(IpView ip, const Bth& bth, std::size_t at_hand) {
  if (traits_of(bth.opcode).kind == Kind::unknown) return ParseStatus::unknown_opcode;
  if ((bth.flags & Bth::version_mask) != 0) return ParseStatus::unknown_version;
  const std::size_t size = ip.payload().size();
  const std::size_t payload_at = payload_offset_in_datagram(bth);
  const bool fits =
      size >= payload_at + bth.pad() + icrc_size && size % 4 == 0 && at_hand >= ip.header_size() + payload_at;
  return fits ? ParseStatus::valid : ParseStatus::bad_length;
}

}  // namespace weft::roce
