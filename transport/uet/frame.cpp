#include "transport/uet/frame.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <type_traits>

#include "net/udp_frame.hpp"
#include "transport/uet/layout.hpp"

namespace weft::uet {
namespace {

/// The big-endian word that holds a field. Every header is whole 32-bit words, and no field spans more than two.
template <unsigned Offset, unsigned Width>
struct Word {
  using Value = std::conditional_t<(Offset % 32 + Width > 32), std::uint64_t, std::uint32_t>;
  static constexpr unsigned start = Offset / 32 * 4;
  static constexpr unsigned shift = 8 * sizeof(Value) - Offset % 32 - Width;
  static constexpr Value mask = ~Value{0} >> (8 * sizeof(Value) - Width);
};

struct FieldReader {
  const std::uint8_t* header;

  template <unsigned Offset, unsigned Width, typename Value>
  void operator()(const char* /*name*/, Bits<Offset, Width> /*place*/, Value& value) const {
    using In = Word<Offset, Width>;
    value = static_cast<Value>(load<BigEndian<typename In::Value>>(header + In::start) >> In::shift & In::mask);
  }
};

/// Writes a field into a header that starts as zeros.
struct FieldWriter {
  std::uint8_t* header;

  template <unsigned Offset, unsigned Width, typename Value>
  void operator()(const char* /*name*/, Bits<Offset, Width> /*place*/, const Value& value) const {
    using In = Word<Offset, Width>;
    using Raw = typename In::Value;
    Raw bits = 0;
    if constexpr (std::is_class_v<Value>) {
      bits = value.value();
    } else {
      bits = static_cast<Raw>(value);
    }
    store(header + In::start, load<Raw>(header + In::start) | byte_swapped(Raw{(bits & In::mask) << In::shift}));
  }
};

std::uint32_t crc_of(IpView ip) {
  const ByteView datagram = ip.payload();
  return Crc{ip}.add(datagram.first(datagram.size() - crc_size).subspan(sizeof(UdpHeader))).value();
}

}  // namespace

[[gnu::flatten]] Received parse(IpView ip, Trailer trailer) {
  Received packet;
  const std::uint8_t* start = pds_in(ip);
  if (start == nullptr) return packet;
  packet.status = ParseStatus::bad_length;
  if (!ip.well_formed() || ip.payload().size() <= sizeof(UdpHeader)) return packet;
  const auto& udp = header<UdpHeader>(ip.payload().data());
  packet.entropy = udp.source_port;
  packet.udp_length = udp.length;
  packet.traffic_class = ip.traffic_class();

  Pds& pds = packet.pds;
  pds.type = static_cast<PdsType>(*start >> 3);
  ByteSpan rest = ip.payload().subspan(sizeof(UdpHeader));
  if (rest.size() < size_of(pds.type)) return packet;
  if (size_of(pds.type) > 0) each_pds_field(pds, FieldReader{start});
  if (size_of(pds.type) == 0 || pds.control > ControlType::negotiation || pds.next > NextHeader::small_data_response) {
    packet.status = ParseStatus::unknown_type;
    return packet;
  }
  // A switch that trims leaves the UDP length as it was, and the CRC is gone.
  if (!packet.is_trimmed()) {
    rest = rest.subspan(size_of(pds.type));
    const std::size_t others = size_of(pds.next) + static_cast<std::size_t>(trailer);
    if (udp.length != ip.payload().size() || rest.size() < others) return packet;
    each_ses_field(pds.next, packet.ses, FieldReader{rest.data()});
    packet.payload = rest.subspan(size_of(pds.next), rest.size() - others);
  }
  packet.status = ParseStatus::valid;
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
  each_pds_field(pds, FieldReader{start});
  Ses ses;
  if (is_request(pds.next)) each_ses_field(NextHeader::small_request, ses, FieldReader{start + size_of(pds.type)});
  return PacketKind{true, ses.opcode};
}

TrafficClass Outgoing::traffic_class() const {
  const bool is_greeting = ses.opcode == Opcode::tunnel_hello || ses.opcode == Opcode::tunnel_welcome;
  const bool is_data = pds.is_request() || (pds.type == PdsType::uud && !is_greeting);
  if (!is_data) return {dscp::control << 2};
  // Nothing would resend a datagram, so trimming one gains nothing.
  const unsigned code = !pds.is_request() ? 0 : pds.resent ? dscp::trimmable_resend : dscp::trimmable;
  return TrafficClass::of(code, Ecn::ect0);
}

[[gnu::flatten]] void encode(const Pds& pds, std::uint8_t* place) {
  std::fill_n(place, size_of(pds.type), 0);
  each_pds_field(pds, FieldWriter{place});
}

[[gnu::flatten]] void encode(NextHeader next, const Ses& ses, std::uint8_t* place) {
  std::fill_n(place, size_of(next), 0);
  each_ses_field(next, ses, FieldWriter{place});
}

void write_headers(std::uint8_t* frame, const Envelope& envelope, const Outgoing& packet) {
  std::uint8_t* place =
      write_udp_headers(frame, envelope, default_hop_limit, packet.traffic_class(),
                        {packet.entropy, udp_port, static_cast<std::uint16_t>(packet.udp_length()), 0});
  encode(packet.pds, place);
  encode(packet.pds.next, packet.ses, place + size_of(packet.pds.type));
}

Crc::Crc(IpView ip) {
  constexpr std::array<std::uint8_t, sizeof(UdpHeader::checksum)> no_checksum{};
  const std::size_t source_at = ip.is_ipv4() ? offsetof(Ipv4Header, source) : offsetof(Ipv6Header, source);
  add(ip.available().first(ip.header_size() + offsetof(UdpHeader, checksum)).subspan(source_at)).add(no_checksum);
}

Crc& Crc::add(ByteView bytes) {
  state_ = crc32_iscsi(const_cast<std::uint8_t*>(bytes.data()), static_cast<int>(bytes.size()), state_);
  return *this;
}

bool crc_is_valid(IpView ip) { return load<Be32>(ip.bytes().last(crc_size).data()) == crc_of(ip); }

void seal(IpView ip) { store(ip.bytes().last(crc_size).data(), Be32{crc_of(ip)}); }

}  // namespace weft::uet
