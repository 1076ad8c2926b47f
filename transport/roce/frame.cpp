#include "transport/roce/frame.hpp"

#include <algorithm>

#include "net/udp_frame.hpp"
#include "transport/roce/icrc.hpp"
#include "transport/roce/validation.hpp"

namespace weft::roce {
namespace {

/// Calls `visit(field)` for each extended header that the packet has, in wire order.
template <typename Visit>
void each_extended(auto& headers, auto& original, auto& immediate, Visit visit) {
  const Traits& traits = headers.traits();
  if (traits.has(Traits::deth)) visit(headers.deth);
  if (traits.has(Traits::reth)) visit(headers.reth);
  if (traits.has(Traits::atomic_eth)) visit(headers.atomic);
  if (traits.has(Traits::aeth)) visit(headers.aeth);
  if (traits.has(Traits::atomic_ack_eth)) visit(original);
  if (traits.has(Traits::immediate) || traits.has(Traits::invalidate)) visit(immediate);
}

void read_extended(const std::uint8_t* place, Headers& headers) {
  Be64 original = 0;
  Be32 immediate = 0;
  each_extended(headers, original, immediate, [&]<typename Field>(Field& field) {
    field = load<Field>(place);
    place += sizeof field;
  });
  headers.original = original;
  headers.immediate = immediate;
}

void write_extended(std::uint8_t* place, const Headers& headers) {
  if (headers.opcode == Opcode::cnp) std::fill_n(place, headers.traits().extended_size, 0);
  const Be64 original = headers.original;
  const Be32 immediate = headers.immediate;
  each_extended(headers, original, immediate, [&](const auto& field) {
    store(place, field);
    place += sizeof field;
  });
}

}  // namespace

[[gnu::flatten]] Received parse(IpView ip, std::size_t at_hand) {
  Received packet;
  const Bth* bth = bth_in(ip);
  if (bth == nullptr) return packet;
  packet.ip = ip;
  packet.status = ParseStatus::bad_length;
  if (!has_sound_envelope(ip)) return packet;
  const ByteSpan datagram = ip.payload();

  Headers& headers = packet.headers;
  packet.source_port = header<UdpHeader>(datagram.data()).source_port;
  headers.opcode = bth->opcode;
  headers.solicited = (bth->flags & Bth::solicited) != 0;
  headers.ack_request = bth->asks_for_ack();
  headers.becn = (bth->qp_word & Bth::becn) != 0;
  headers.partition = bth->partition;
  headers.dest_qp = bth->dest_qp();
  headers.psn = bth->psn();
  packet.status = transport_status(ip, *bth, at_hand);
  if (packet.status != ParseStatus::valid) return packet;

  const std::size_t payload_at = payload_offset_in_datagram(*bth);
  if (headers.traits().extended_size > 0) read_extended(&datagram[sizeof(UdpHeader) + sizeof(Bth)], headers);
  packet.payload_size = static_cast<std::uint32_t>(datagram.size() - payload_at - bth->pad() - icrc_size);
  if (at_hand >= ip.total_size()) packet.payload = &datagram[payload_at];
  return packet;
}

void write_headers(std::uint8_t* frame, const Path& path, const Headers& headers, std::size_t payload_size) {
  const std::size_t extended_size = headers.traits().extended_size;
  const std::size_t udp_size = sizeof(UdpHeader) + sizeof(Bth) + extended_size + padded(payload_size) + icrc_size;
  // The ICRC stands in for UDP's checksum, on IPv6 too.
  std::uint8_t* place = write_udp_headers(frame, path, path.hop_limit, path.traffic_class,
                                          {path.source_port, udp_port, static_cast<std::uint16_t>(udp_size), 0});

  const std::size_t pad = padded(payload_size) - payload_size;
  store(place,
        Bth{headers.opcode, static_cast<std::uint8_t>((headers.solicited ? Bth::solicited : 0) | pad << Bth::pad_shift),
            headers.partition, headers.dest_qp | (headers.becn || headers.opcode == Opcode::cnp ? Bth::becn : 0),
            headers.psn.value() | (headers.ack_request ? Bth::ack_request : 0)});
  if (extended_size > 0) write_extended(place + sizeof(Bth), headers);
}

void seal(ByteSpan frame) {
  const IpView ip = IpView::in_frame(frame);
  const std::size_t icrc_at = ip.total_size() - icrc_size;
  std::ranges::fill(ip.available().subspan(icrc_at - bth_in(ip)->pad()), 0);
  store(&ip.available()[icrc_at], icrc_of(ip));
}

}  // namespace weft::roce
