#include "transport/uet/frame.hpp"

#include "net/udp_frame.hpp"
#include "transport/uet/codec.hpp"
#include "transport/uet/crc.hpp"

namespace weft::uet {
namespace {

std::uint32_t crc_of(IpView ip) { return Crc{ip, ip.total_size() - crc_size}.value(); }

}  // namespace

[[gnu::flatten]] Received parse(IpView ip, Trailer trailer) {
  const bool is_uet = pds_in(ip) != nullptr;
  if (is_uet && ip.well_formed()) return parse_datagram<>(ip, trailer);
  Received packet;
  if (is_uet) packet.status = ParseStatus::bad_length;
  return packet;
}

[[gnu::flatten]] std::optional<PacketKind> classify(IpView ip) {
  const std::uint8_t* start = pds_in(ip);
  if (start == nullptr) return {};
  Pds pds{.type = static_cast<PdsType>(*start >> 3)};
  const auto at_hand = static_cast<std::size_t>(ip.available().data() + ip.available().size() - start);
  const bool is_whole =
      !dscp::is_trimmed(ip.traffic_class().dscp()) && at_hand >= size_of(pds.type) + size_of(NextHeader::small_request);
  if (!pds.is_request() || !is_whole) return PacketKind{};
  // Of the fields that these calls read, the compiler keeps only the two that are used.
  each_pds_field(pds, FieldReader<>{start});
  Ses ses;
  if (is_request(pds.next)) each_ses_field(NextHeader::small_request, ses, FieldReader<>{start + size_of(pds.type)});
  return PacketKind{true, ses.opcode};
}

[[gnu::flatten]] void write_headers(std::uint8_t* frame, const Envelope& envelope, const Outgoing& packet) {
  encode(packet, write_udp_headers(frame, envelope, default_hop_limit, packet.traffic_class(), udp_header_of(packet)));
}

bool crc_is_valid(IpView ip) {
  // The trailer is read last, when the pass over the packet has brought it into the cache.
  const std::uint32_t crc = crc_of(ip);
  return crc == load<Be32>(ip.bytes().last(crc_size).data());
}

void seal(IpView ip) { store(ip.bytes().last(crc_size).data(), Be32{crc_of(ip)}); }

}  // namespace weft::uet
