#include "lab/sim/frame_class.hpp"

#include "transport/reduction/segment.hpp"
#include "transport/uet/frame.hpp"
#include "vtep/decap.hpp"

namespace weft::lab {
namespace {

FrameClass class_of_roce(IpView ip, const roce::Bth& bth) {
  const roce::Traits& traits = roce::traits_of(bth.opcode);
  if (traits.has(roce::Traits::payload))
    return traits.has(roce::Traits::last) ? FrameClass::last_data : FrameClass::data;
  if (traits.kind == roce::Kind::read_request) return FrameClass::read_request;
  if (traits.kind == roce::Kind::cnp) return FrameClass::cnp;
  const bool has_aeth = ip.payload().size() >= sizeof(UdpHeader) + sizeof(bth) + sizeof(roce::Aeth);
  if (traits.kind != roce::Kind::acknowledge || !has_aeth) return FrameClass::other;
  return (load<roce::Aeth>(&bth + 1).syndrome() & roce::syndrome::type_mask) == 0 ? FrameClass::ack : FrameClass::nak;
}

/// A live host may send anything, so the header is checked.
IpView ip_in(ByteSpan frame) {
  const IpView ip = frame.size() >= ethernet_size ? IpView::in_untagged(frame) : IpView{};
  return ip && ip.well_formed() ? ip : IpView{};
}

/// The frame inside a tunnel's, or else the frame itself.
ByteSpan innermost(ByteSpan frame) {
  const IpView ip = ip_in(frame);
  if (!ip) return frame;
  if (VxlanView::matches(ip) && ip.payload().size() >= sizeof(UdpHeader) + sizeof(VxlanHeader))
    return innermost(VxlanView{ip}.inner());
  const std::optional<uet::PacketKind> seen = uet::classify(ip);
  if (!seen || !seen->is_whole_request || seen->opcode != uet::Opcode::tunnel_frame) return frame;
  const uet::Received packet = uet::parse(ip, uet::Trailer::crc);
  return packet.status == uet::ParseStatus::valid ? innermost(packet.payload) : frame;
}

FrameClass class_of_frame(ByteSpan frame) {
  const IpView ip = ip_in(frame);
  if (!ip) return FrameClass::other;
  if (const roce::Bth* bth = roce::bth_in(ip)) return class_of_roce(ip, *bth);
  if (reduction::segment_in(frame, frame.size()).header != nullptr) return FrameClass::data;

  const uet::Received packet = uet::parse(ip, uet::Trailer::crc);
  const uet::Ses& ses = packet.ses;
  if (packet.status != uet::ParseStatus::valid || packet.is_trimmed()) return FrameClass::other;
  if (packet.pds.is_ack()) return FrameClass::ack;
  if (packet.pds.is_nack()) return FrameClass::nak;
  if (!packet.pds.is_request()) return FrameClass::other;
  if (ses.opcode == uet::Opcode::read) return FrameClass::read_request;
  const bool ends_read =
      packet.pds.next == uet::NextHeader::data_response && ses.message_offset + ses.payload_length == ses.length;
  return ses.last || ends_read ? FrameClass::last_data : FrameClass::data;
}

}  // namespace

FrameClass class_of(const Packet& packet) { return class_of_frame(innermost(packet.extent())); }

IpView innermost_ip(const Packet& packet) { return ip_in(innermost(packet.extent())); }

bool is_data(const Packet& packet) {
  const IpView ip = IpView::in_untagged(packet.head());
  if (const roce::Bth* bth = roce::bth_in(ip)) return roce::traits_of(bth->opcode).has(roce::Traits::payload);
  if (const std::optional<uet::PacketKind> seen = uet::classify(ip);
      seen && seen->opcode != uet::Opcode::tunnel_frame) {
    return seen->is_whole_request && seen->opcode != uet::Opcode::read;
  }
  const FrameClass found = class_of(packet);
  return found == FrameClass::data || found == FrameClass::last_data;
}

}  // namespace weft::lab
