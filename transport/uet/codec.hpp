#pragma once

#include <algorithm>
#include <tuple>
#include <type_traits>

#include "transport/uet/frame.hpp"
#include "transport/uet/layout.hpp"

// The bodies of frame.hpp's parser and writers. A caller that handles one kind of packet inlines them, and the compiler
// then keeps only that kind's fields, in registers.
namespace weft::uet {

/// The big-endian word that holds a field. Every header is whole 32-bit words, and no field spans more than two.
template <unsigned Offset, unsigned Width>
struct Word {
  using Value = std::conditional_t<(Offset % 32 + Width > 32), std::uint64_t, std::uint32_t>;
  static constexpr unsigned start = Offset / 32 * 4;
  static constexpr unsigned shift = 8 * sizeof(Value) - Offset % 32 - Width;
  static constexpr Value mask = ~Value{0} >> (8 * sizeof(Value) - Width);
};

/// Reads a field of a header. A field of the same type as one of `Known` takes that value, and is not read.
template <auto... Known>
struct FieldReader {
  const std::uint8_t* header;

  template <unsigned Offset, unsigned Width, typename Value>
  void operator()(const char* /*name*/, Bits<Offset, Width> /*place*/, Value& value) const {
    if constexpr ((std::is_same_v<Value, decltype(Known)> || ...)) {
      value = std::get<Value>(std::tuple{Known...});
    } else {
      using In = Word<Offset, Width>;
      value = static_cast<Value>(load<BigEndian<typename In::Value>>(header + In::start) >> In::shift & In::mask);
    }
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

/// Whether a PDS header begins with these two values.
inline bool is_kind(const std::uint8_t* header, PdsType type, NextHeader next) {
  Pds pds;
  FieldReader<>{header}("type", pds_type_bits, pds.type);
  FieldReader<>{header}("next_hdr", next_header_bits, pds.next);
  return pds.type == type && pds.next == next;
}

/// Does what parse() does, for a packet that is well formed and in which pds_in() finds a header. `Kind` is nothing, or
/// a PdsType and a NextHeader: a packet of any other kind is then of an unknown type.
template <auto... Kind>
Received parse_datagram(IpView ip, Trailer trailer) {
  Received packet;
  packet.status = ParseStatus::bad_length;
  if (ip.payload().size() <= sizeof(UdpHeader)) return packet;
  const std::uint8_t* start = &ip.payload()[sizeof(UdpHeader)];
  const auto& udp = header<UdpHeader>(ip.payload().data());
  packet.entropy = udp.source_port;
  packet.udp_length = udp.length;
  packet.traffic_class = ip.traffic_class();

  Pds& pds = packet.pds;
  pds.type = std::get<0>(std::tuple{Kind..., static_cast<PdsType>(*start >> 3)});
  ByteSpan rest = ip.payload().subspan(sizeof(UdpHeader));
  if (rest.size() < size_of(pds.type)) return packet;
  packet.status = ParseStatus::unknown_type;
  if (size_of(pds.type) == 0) return packet;
  if constexpr (sizeof...(Kind) > 0) {
    if (!is_kind(start, Kind...)) return packet;
  }
  each_pds_field(pds, FieldReader<Kind...>{start});
  if (pds.control > ControlType::negotiation || pds.next > NextHeader::small_data_response) return packet;
  packet.status = ParseStatus::bad_length;
  // A switch that trims leaves the UDP length as it was, and the CRC is gone.
  if (!packet.is_trimmed()) {
    rest = rest.subspan(size_of(pds.type));
    const std::size_t others = size_of(pds.next) + static_cast<std::size_t>(trailer);
    if (udp.length != ip.payload().size() || rest.size() < others) return packet;
    each_ses_field(pds.next, packet.ses, FieldReader<>{rest.data()});
    packet.payload = rest.subspan(size_of(pds.next), rest.size() - others);
  }
  packet.status = ParseStatus::valid;
  return packet;
}

inline void encode(const Pds& pds, std::uint8_t* place) {
  std::fill_n(place, size_of(pds.type), 0);
  each_pds_field(pds, FieldWriter{place});
}

inline void encode(NextHeader next, const Ses& ses, std::uint8_t* place) {
  std::fill_n(place, size_of(next), 0);
  each_ses_field(next, ses, FieldWriter{place});
}

inline UdpHeader udp_header_of(const Outgoing& packet) {
  return {packet.entropy, udp_port, static_cast<std::uint16_t>(packet.udp_length()), 0};
}

/// Writes the PDS and SES headers.
inline void encode(const Outgoing& packet, std::uint8_t* place) {
  encode(packet.pds, place);
  encode(packet.pds.next, packet.ses, place + size_of(packet.pds.type));
}

}  // namespace weft::uet
