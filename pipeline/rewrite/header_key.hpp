#pragma once

#include <rte_hash_crc.h>

#include <array>
#include <cstdint>

#include "vtep/decap.hpp"

namespace weft {

/// Every field by which the stages treat an IPv4 frame of TCP or UDP, other than its length: the port, any tunnel's
/// source, VNI and traffic class, the MAC addresses and any tag, the IP header, and the two ports behind it.
class alignas(16) HeaderKey {
 public:
  /// Takes the key of a frame as it arrived. Returns its IP packet, or nothing unless that has a sound header of the
  /// plain size, and ends where the frame does.
  IpView read(ByteSpan frame, PortId port) {
    words_[tunnel] = 0;
    return read_tenant(frame, std::uint64_t{port} << 32);
  }

  /// Does the same for the frame in a tunnel's packet that has passed its checks.
  IpView read(IpView outer, const VxlanView& vxlan, PortId port) {
    words_[tunnel] = std::uint64_t{vxlan.vni().value} << 32 | outer.source().ipv4_bits();
    return read_tenant(vxlan.inner(),
                       std::uint64_t{port} << 32 | std::uint64_t{outer.traffic_class().bits} << 48 | in_tunnel);
  }

  bool is_in_tunnel() const { return (words_[ports] & in_tunnel) != 0; }

  /// DPDK uses the CPU's own instruction for this. No choice of path depends on it.
  std::uint32_t hash() const {
    std::uint32_t crc = 0;
    for (const std::uint64_t word : words_) crc = rte_hash_crc_8byte(word, crc);
    return crc;
  }

  bool operator==(const HeaderKey& other) const {
    using Vector = std::uint64_t __attribute__((vector_size(16)));
    const auto at = [&](std::size_t word) { return load<Vector>(&words_[word]) ^ load<Vector>(&other.words_[word]); };
    const Vector differences = at(0) | at(2) | at(4);
    return (differences[0] | differences[1]) == 0;
  }

 private:
  enum Word : std::uint8_t { link, more_link, ip_fields, addresses, ports, tunnel, word_count };

  static constexpr std::uint64_t in_tunnel = std::uint64_t{1} << 56;

  IpView read_tenant(ByteSpan frame, std::uint64_t origin) {
    if (frame.size() < ethernet_size + sizeof(Ipv4Header) + sizeof(UdpHeader)) [[unlikely]]
      return {};
    const bool is_tagged = header<EthernetHeader>(frame.data()).type == ether_type::vlan;
    const ByteSpan packet = frame.subspan(ethernet_size + (is_tagged ? sizeof(VlanTag) : 0));
    const std::uint8_t* start = packet.data();
    const auto& ip = header<Ipv4Header>(start);
    if (ip.total_length != packet.size() || !ip.has_valid_plain_checksum()) [[unlikely]]
      return {};
    words_[link] = load<std::uint64_t>(frame.data());
    words_[more_link] = load<std::uint64_t>(&frame[8]);
    // The type, the version and the traffic class; then the fragment's fields, the TTL and the protocol.
    words_[ip_fields] = load<std::uint32_t>(start - sizeof(EthernetHeader::type)) |
                        std::uint64_t{load<std::uint32_t>(&ip.fragment)} << 32;
    words_[addresses] = load<std::uint64_t>(&ip.source);
    words_[ports] = load<std::uint32_t>(start + sizeof(Ipv4Header)) | origin;
    return IpView::of(packet, Family::ipv4);
  }

  std::array<std::uint64_t, word_count> words_;
};

}  // namespace weft
