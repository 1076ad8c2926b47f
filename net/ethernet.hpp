#pragma once

#include <cstdint>

#include "base/units.hpp"
#include "base/wire.hpp"
#include "net/address.hpp"

namespace weft {

namespace ether_type {
inline constexpr std::uint16_t ipv4 = 0x0800;
inline constexpr std::uint16_t arp = 0x0806;
inline constexpr std::uint16_t vlan = 0x8100;
inline constexpr std::uint16_t ipv6 = 0x86dd;
inline constexpr std::uint16_t mac_control = 0x8808;
inline constexpr std::uint16_t service_vlan = 0x88a8;
inline constexpr std::uint16_t lldp = 0x88cc;

/// Whether the field holds the length of an 802.3 frame, and not a type.
constexpr bool is_length(std::uint16_t field) { return field <= 1500; }
constexpr bool is_tag(std::uint16_t type) { return type == vlan || type == service_vlan; }
constexpr std::uint16_t of(Family family) { return family == Family::ipv4 ? ipv4 : ipv6; }
}  // namespace ether_type

struct [[gnu::may_alias]] EthernetHeader {
  MacAddress destination;
  MacAddress source;
  Be16 type;
};

/// Whether a frame is a spanning tree's BPDU. A BPDU has a length where other frames have a type.
inline bool is_bpdu(const EthernetHeader& ethernet) {
  constexpr MacAddress bridge_group{{0x01, 0x80, 0xc2, 0, 0, 0}};
  return ethernet.destination == bridge_group && ether_type::is_length(ethernet.type);
}

using VlanId = std::uint16_t;
inline constexpr VlanId no_vlan = 0;
inline constexpr VlanId max_vlan_id = 4094;

/// What follows an EtherType of 0x8100.
struct [[gnu::may_alias]] VlanTag {
  Be16 control;  // PCP (3 bits), DEI (1), VLAN (12)
  Be16 type;

  static constexpr std::uint16_t vlan_mask = 0x0fff;
  static constexpr unsigned pcp_shift = 13;
};

inline constexpr std::size_t ethernet_size = sizeof(EthernetHeader);
inline constexpr std::size_t mac_pair_size = 2 * sizeof(MacAddress);

/// The two addresses at a frame's start, read once into two registers.
class MacPair {
 public:
  MacPair() = default;
  explicit MacPair(const std::uint8_t* frame)
      : front_{load<std::uint64_t>(frame)}, back_{load<std::uint64_t>(frame + back_at)} {}

  /// These two are as MacAddress::bits() gives them.
  std::uint64_t destination() const { return front_ << 16 >> 16; }
  std::uint64_t source() const { return back_ >> 16; }

  void write_to(std::uint8_t* frame) const {
    store(frame + back_at, back_);
    store(frame, front_);
  }

  bool operator==(const MacPair&) const = default;

 private:
  static constexpr std::size_t back_at = mac_pair_size - sizeof(std::uint64_t);

  std::uint64_t front_ = 0;
  std::uint64_t back_ = 0;  // it overlaps `front_`
};

/// Tags a frame that has just grown by a tag's size at its front, and now begins at `start`.
inline void insert_tag(std::uint8_t* start, std::uint16_t type, std::uint16_t control) {
  MacPair{start + sizeof(VlanTag)}.write_to(start);
  header<Be16>(start + mac_pair_size) = type;
  header<Be16>(start + ethernet_size) = control;
}

// Frame sizes leave out the FCS, as captures and drivers do.
inline constexpr std::size_t min_frame_size = 60;
inline constexpr std::size_t max_mtu = 9500;

/// The longest frame that carries `mtu` bytes: with an Ethernet header and one tag.
constexpr std::size_t frame_size_for(std::size_t mtu) { return mtu + ethernet_size + sizeof(VlanTag); }
inline constexpr std::size_t max_frame_size = frame_size_for(max_mtu);

/// The bytes of line time that a frame takes, with its FCS (4), preamble (8) and inter-frame gap (12).
constexpr Bytes wire_size(std::size_t frame_size) { return {static_cast<std::int64_t>(frame_size) + 24}; }

/// Where the payload starts and what it is, past up to two VLAN tags. The type is 0 in a frame that is too short.
struct EthernetPayload {
  std::size_t offset;
  std::uint16_t type;
};

inline EthernetPayload payload_of(ByteView frame) {
  for (std::size_t offset = ethernet_size;; offset += sizeof(VlanTag)) {
    const auto* type = header_in<Be16>(frame, offset - sizeof(Be16));
    if (type == nullptr) return {offset, 0};
    if (!ether_type::is_tag(*type) || offset == ethernet_size + 2 * sizeof(VlanTag)) return {offset, *type};
  }
}

}  // namespace weft
