#pragma once

#include <cstdint>

#include "base/wire.hpp"
#include "net/address.hpp"
#include "net/checksum.hpp"
#include "net/ethernet.hpp"

namespace weft {

namespace ip_protocol {
inline constexpr std::uint8_t icmp = 1;
inline constexpr std::uint8_t tcp = 6;
inline constexpr std::uint8_t udp = 17;
inline constexpr std::uint8_t ipv6_fragment = 44;
inline constexpr std::uint8_t icmpv6 = 58;
}  // namespace ip_protocol

enum class Ecn : std::uint8_t { not_ect = 0, ect1 = 1, ect0 = 2, ce = 3 };

/// IPv4's TOS byte or IPv6's traffic class.
struct TrafficClass {
  std::uint8_t bits = 0;

  static constexpr TrafficClass of(unsigned dscp, Ecn ecn) {
    return TrafficClass{static_cast<std::uint8_t>(dscp << 2)}.with(ecn);
  }

  constexpr unsigned dscp() const { return bits >> 2; }
  constexpr Ecn ecn() const { return static_cast<Ecn>(bits & 3); }
  constexpr TrafficClass with(Ecn ecn) const {
    return {static_cast<std::uint8_t>((bits & ~3U) | static_cast<unsigned>(ecn))};
  }
};

inline constexpr unsigned dscp_count = 64;
inline constexpr std::uint8_t default_hop_limit = 64;

struct [[gnu::may_alias]] Ipv4Header {
  std::uint8_t version_and_length;
  TrafficClass traffic_class;
  Be16 total_length;
  Be16 identification;
  Be16 fragment;
  std::uint8_t ttl;
  std::uint8_t protocol;
  Be16 checksum;
  Ipv4Octets source;
  Ipv4Octets destination;

  static constexpr std::uint8_t without_options = 0x45;
  static constexpr std::uint16_t dont_fragment = 0x4000;
  static constexpr std::uint16_t more_fragments = 0x2000;
  static constexpr std::uint16_t offset_mask = 0x1fff;

  std::size_t size() const { return std::size_t{4} * (version_and_length & 0xf); }
  bool is_fragment() const { return (fragment & (more_fragments | offset_mask)) != 0; }
  /// The options, if there are any, must be in memory after the header.
  Checksum sum() const {
    if (version_and_length == without_options) [[likely]]
      return Checksum{}.add(bytes_of(*this));
    return Checksum{}.add({bytes_of(*this).data(), size()});
  }
  /// Whether the checksum is right, taking the header to have no options. It must not be all zeros.
  bool has_valid_plain_checksum() const {
    const std::uint8_t* start = bytes_of(*this).data();
    const auto add = [](std::uint64_t sum, std::uint64_t word) { return sum + word + (sum + word < word ? 1 : 0); };
    // Ones' complement sums are equal modulo 0xffff, whatever the width of their words, and that test is one multiply.
    return add(add(load<std::uint64_t>(start), load<std::uint64_t>(start + 8)), load<std::uint32_t>(start + 16)) %
               0xffff ==
           0;
  }
  void update_checksum() {
    checksum = 0;
    checksum = sum().field();
  }
};

struct [[gnu::may_alias]] Ipv6Header {
  Be32 first_word;  // version (4 bits), traffic class (8), flow label (20)
  Be16 payload_length;
  std::uint8_t next_header;
  std::uint8_t hop_limit;
  Ipv6Octets source;
  Ipv6Octets destination;

  static constexpr std::uint32_t version = 6U << 28;
  static constexpr unsigned traffic_class_shift = 20;
  static constexpr std::uint32_t flow_label_mask = 0xf'ffff;
};

struct [[gnu::may_alias]] UdpHeader {
  Be16 source_port;
  Be16 destination_port;
  Be16 length;
  Be16 checksum;
};

struct [[gnu::may_alias]] TcpHeader {
  Be16 source_port;
  Be16 destination_port;
  Be32 sequence;
  Be32 acknowledgement;
  std::uint8_t data_offset;
  std::uint8_t flags;
  Be16 window;
  Be16 checksum;
  Be16 urgent;

  static constexpr std::uint8_t fin = 0x01;
  static constexpr std::uint8_t syn = 0x02;
  static constexpr std::uint8_t reset = 0x04;
  static constexpr std::uint8_t push = 0x08;
  static constexpr std::uint8_t ack = 0x10;
  static constexpr std::uint8_t window_reduced = 0x80;

  std::size_t size() const { return std::size_t{4} * (data_offset >> 4); }
};

constexpr std::size_t ip_header_size(Family family) {
  return family == Family::ipv4 ? sizeof(Ipv4Header) : sizeof(Ipv6Header);
}

/// An IPv4 or IPv6 header in a frame, or nothing. Only the fixed part is known to be there until well_formed() says
/// that the lengths fit.
class IpView {
 public:
  IpView() = default;

  /// The header at the start of `bytes`, if `type` names IP and the version agrees.
  static IpView at(ByteSpan bytes, std::uint16_t type) {
    if (type == ether_type::ipv4 && bytes.size() >= sizeof(Ipv4Header) && (bytes[0] & 0xf0) == 0x40) [[likely]] {
      return {bytes, Family::ipv4};
    }
    if (type == ether_type::ipv6 && bytes.size() >= sizeof(Ipv6Header) && bytes[0] >> 4 == 6) {
      return {bytes, Family::ipv6};
    }
    return {};
  }

  /// The header that is already known to lie at the start of `bytes`.
  static IpView of(ByteSpan bytes, Family family) { return {bytes, family}; }

  /// The header in a frame that has an Ethernet header and no tag.
  static IpView in_untagged(ByteSpan frame) {
    return at(frame.subspan(ethernet_size), header<EthernetHeader>(frame.data()).type);
  }

  /// The same if it is IPv4 without options, and otherwise nothing. Code that is inlined behind this test knows where
  /// every field is.
  static IpView plain_ipv4_in(ByteSpan frame) {
    const bool is_plain = frame.size() >= ethernet_size + sizeof(Ipv4Header) &&
                          header<EthernetHeader>(frame.data()).type == ether_type::ipv4 &&
                          header<Ipv4Header>(&frame[ethernet_size]).version_and_length == Ipv4Header::without_options;
    return is_plain ? IpView{frame.subspan(ethernet_size), Family::ipv4} : IpView{};
  }

  /// The header in any frame, tagged or not.
  static IpView in_frame(ByteSpan frame) {
    const EthernetPayload payload = payload_of(frame);
    return payload.type == 0 ? IpView{} : at(frame.subspan(payload.offset), payload.type);
  }

  explicit operator bool() const { return start_ != nullptr; }
  Family family() const { return family_; }
  bool is_ipv4() const { return family_ == Family::ipv4; }
  Ipv4Header& ipv4() const { return header<Ipv4Header>(start_); }
  Ipv6Header& ipv6() const { return header<Ipv6Header>(start_); }

  IpAddress source() const { return is_ipv4() ? IpAddress{ipv4().source} : IpAddress{ipv6().source}; }
  IpAddress destination() const { return is_ipv4() ? IpAddress{ipv4().destination} : IpAddress{ipv6().destination}; }
  std::uint8_t protocol() const { return is_ipv4() ? ipv4().protocol : ipv6().next_header; }
  std::uint8_t hop_limit() const { return is_ipv4() ? ipv4().ttl : ipv6().hop_limit; }
  bool is_fragment() const { return is_ipv4() && ipv4().is_fragment(); }
  bool may_be_fragmented() const { return is_ipv4() && (ipv4().fragment & Ipv4Header::dont_fragment) == 0; }
  bool is_plain_ipv4() const { return is_ipv4() && ipv4().version_and_length == Ipv4Header::without_options; }
  std::size_t header_size() const { return is_ipv4() ? ipv4().size() : sizeof(Ipv6Header); }
  std::size_t total_size() const {
    return is_ipv4() ? std::size_t{ipv4().total_length} : sizeof(Ipv6Header) + ipv6().payload_length;
  }
  TrafficClass traffic_class() const {
    if (is_ipv4()) return ipv4().traffic_class;
    return {static_cast<std::uint8_t>(ipv6().first_word >> Ipv6Header::traffic_class_shift)};
  }

  /// The bytes from the header to the end of the frame, with any padding.
  ByteSpan available() const { return {start_, available_}; }
  bool well_formed() const {
    return header_size() >= sizeof(Ipv4Header) && header_size() <= total_size() && total_size() <= available_;
  }

  // bytes(), payload() and checksum_is_valid() need a header that is well formed.
  ByteSpan bytes() const { return {start_, total_size()}; }
  ByteSpan payload() const { return bytes().subspan(header_size()); }
  bool checksum_is_valid() const {
    return !is_ipv4() || (is_plain_ipv4() ? ipv4().has_valid_plain_checksum() : ipv4().sum().field() == 0);
  }

  /// The sum of the pseudo-header that UDP, TCP and ICMPv6 checksums cover.
  Checksum pseudo_header(std::uint8_t protocol, std::size_t length) const {
    const ByteView addresses = is_ipv4() ? ByteView{ipv4().source.data(), 8} : ByteView{ipv6().source.data(), 32};
    return Checksum{}.add(addresses).add_word(protocol).add_word(static_cast<std::uint16_t>(length));
  }

  void set_traffic_class(TrafficClass value) const {
    if (is_ipv4()) {
      adjust_checksum(ipv4().checksum, ipv4().traffic_class.bits, value.bits);
      ipv4().traffic_class = value;
      return;
    }
    constexpr unsigned shift = Ipv6Header::traffic_class_shift;
    ipv6().first_word = (ipv6().first_word & ~(0xffU << shift)) | std::uint32_t{value.bits} << shift;
  }

  void set_ecn(Ecn ecn) const { set_traffic_class(traffic_class().with(ecn)); }

  /// The same as set_ecn(Ecn::ce), in fewer instructions.
  void mark_ce() const {
    if (!is_ipv4()) return set_ecn(Ecn::ce);
    // RFC 1624's equation 3, worked out for a word that rises by 1 or 2.
    const int checksum = ipv4().checksum - (~ipv4().traffic_class.bits & 3);
    ipv4().checksum = static_cast<std::uint16_t>(checksum - (checksum < 0 ? 1 : 0));
    ipv4().traffic_class = traffic_class().with(Ecn::ce);
  }

  /// The condition costs no branch, which frames that are routed and bridged in any order would mispredict.
  void decrement_hop_limit(bool condition = true) const {
    const unsigned step = condition ? 1 : 0;
    if (!is_ipv4()) {
      ipv6().hop_limit -= step;
      return;
    }
    // RFC 1624's equation 3, worked out for a word that falls by 0x100.
    const unsigned checksum = ipv4().checksum + (step << 8);
    ipv4().checksum = static_cast<std::uint16_t>(checksum + (step & (checksum >= 0xffff ? 1 : 0)));
    ipv4().ttl -= step;
  }

  /// Sets the length field, and brings an IPv4 header's checksum up to date.
  void set_total_size(std::size_t size) const {
    if (!is_ipv4()) {
      ipv6().payload_length = static_cast<std::uint16_t>(size - sizeof(Ipv6Header));
      return;
    }
    ipv4().total_length = static_cast<std::uint16_t>(size);
    ipv4().update_checksum();
  }

 private:
  IpView(ByteSpan bytes, Family family)
      : start_{bytes.data()}, family_{family}, available_{static_cast<std::uint32_t>(bytes.size())} {}

  std::uint8_t* start_ = nullptr;
  Family family_ = Family::ipv4;
  std::uint32_t available_ = 0;  // last, since padding at the end would be copied around in overlapping pieces
};

/// The fields of an IP header that weft chooses when it makes one.
struct IpEnvelope {
  IpAddress source;
  IpAddress destination;
  std::uint8_t protocol = 0;
  std::uint8_t hop_limit = default_hop_limit;
  TrafficClass traffic_class{};
};

/// Writes a header at the start of `packet`, which is the whole IP packet. IPv4 gets DF, and so needs no
/// identification (RFC 6864 §4.1).
inline IpView write_ip_header(ByteSpan packet, const IpEnvelope& envelope) {
  if (envelope.source.is_ipv4()) {
    const auto size = static_cast<std::uint16_t>(packet.size());
    const Ipv4Octets source = envelope.source.ipv4();
    const Ipv4Octets destination = envelope.destination.ipv4();
    // Read back from the header, these fields would have to wait until they had reached the cache.
    Checksum sum;
    sum.add_word(Ipv4Header::without_options << 8 | envelope.traffic_class.bits).add_word(size);
    sum.add_word(Ipv4Header::dont_fragment).add_word(envelope.hop_limit << 8 | envelope.protocol);
    header<Ipv4Header>(packet.data()) = {Ipv4Header::without_options,
                                         envelope.traffic_class,
                                         size,
                                         0,
                                         Ipv4Header::dont_fragment,
                                         envelope.hop_limit,
                                         envelope.protocol,
                                         sum.add(source).add(destination).field(),
                                         source,
                                         destination};
    return IpView::of(packet, Family::ipv4);
  }
  store(packet.data(), Ipv6Header{Ipv6Header::version, 0, envelope.protocol, envelope.hop_limit, envelope.source.ipv6(),
                                  envelope.destination.ipv6()});
  const IpView ip = IpView::of(packet, Family::ipv6);
  ip.set_traffic_class(envelope.traffic_class);
  ip.set_total_size(packet.size());
  return ip;
}

}  // namespace weft
