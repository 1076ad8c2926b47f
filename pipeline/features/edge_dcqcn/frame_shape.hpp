#pragma once

#include <cstddef>
#include <cstdint>

#include "packet/packet.hpp"
#include "transport/roce/headers.hpp"

namespace weft::edge {

/// All that decides whether an untagged IPv4 frame without options is sound RoCE, and what kind. Most of a host's
/// frames have the shape of the one before, whatever their flows, so one comparison can stand in for the checks.
class FrameShape {
 public:
  static constexpr std::size_t udp_at = ethernet_size + sizeof(Ipv4Header);
  static constexpr std::size_t bth_at = udp_at + sizeof(UdpHeader);

  /// No frame has this shape.
  FrameShape() = default;
  /// The packet's first piece must reach to the end of such a frame's BTH.
  explicit FrameShape(const Packet& packet)
      : head_size_{packet.head().size()}, size_{packet.size()}, fields_{fields_of(packet.data())} {}

  bool matches(const Packet& packet) const {
    return packet.head().size() == head_size_ && packet.size() == size_ && fields_of(packet.data()) == fields_;
  }

 private:
  struct Fields {
    std::uint64_t type_to_length;  // from the EtherType to IP's total length
    std::uint64_t port_to_flags;   // from UDP's destination port to the BTH's flags, without the checksum
    std::uint32_t fragment_to_protocol;
    bool asks_for_ack;

    bool operator==(const Fields&) const = default;
  };

  static Fields fields_of(const std::uint8_t* frame) {
    constexpr std::uint64_t without_identification = 0x0000'ffff'ffff'ffff;
    constexpr std::uint64_t without_checksum = 0xffff'0000'ffff'ffff;
    return {load<std::uint64_t>(frame + mac_pair_size) & without_identification,
            load<std::uint64_t>(frame + udp_at + offsetof(UdpHeader, destination_port)) & without_checksum,
            load<std::uint32_t>(frame + ethernet_size + offsetof(Ipv4Header, fragment)),
            header<roce::Bth>(frame + bth_at).asks_for_ack()};
  }

  std::size_t head_size_ = 0;
  std::size_t size_ = 0;
  Fields fields_{};
};

}  // namespace weft::edge
