#pragma once

#include <array>
#include <cstring>

#include "packet/packet.hpp"
#include "vtep/encap.hpp"

namespace weft {

/// All that the stages do to the frames of one flow. They leave the tenant's IPv4 packet where it lies, and change only
/// its TTL, its ECN field and what stands in front of it.
class Rewrite {
 public:
  static constexpr std::size_t wrapped_size = vxlan_overhead(Family::ipv4) + ethernet_size;

  /// The rewrite that turned a packet with the header `before` into the frame `sent`. In front of the packet, that has
  /// an Ethernet header, with either a tag or VXLAN over IPv4 at most.
  Rewrite(const Ipv4Header& before, ByteView sent, PortId egress, Priority priority)
      : egress_{egress},
        longest_{before.total_length},
        priority_{priority},
        front_size_{static_cast<std::uint8_t>(sent.size() - longest_)} {
    assert(front_size_ >= ethernet_size && front_size_ <= wrapped_size);
    std::memcpy(front_.data(), sent.data(), front_size_);
    const auto& after = header<Ipv4Header>(&sent[front_size_]);
    is_routed_ = after.ttl != before.ttl;
    traffic_class_ = after.traffic_class;
    if (front_size_ == wrapped_size) outer_sum_ = sum_without_length(header<Ipv4Header>(&front_[ethernet_size]));
  }

  PortId egress() const { return egress_; }
  Priority priority() const { return priority_; }
  /// A packet is within every MTU on its way if one that was no shorter has passed.
  bool covers(std::size_t packet_size) const { return packet_size <= longest_; }

  /// `ip` is the tenant's packet, with which the frame ends.
  void apply(Packet& frame, IpView ip) const {
    const std::size_t front_size = front_size_;
    const std::size_t size = ip.available().size();
    std::uint8_t* const start = ip.available().data() - front_size;
    frame.keep_last(front_size + size);
    if (ip.traffic_class().bits != traffic_class_.bits) [[unlikely]]
      ip.set_traffic_class(traffic_class_);
    ip.decrement_hop_limit(is_routed_);
    if (front_size == wrapped_size) {
      store(start, front_);
      set_outer_lengths(start, ethernet_size + size, outer_sum_);
    } else {
      // Two copies that overlap cover a header with or without a tag.
      const std::size_t last_at = front_size - sizeof(VlanTag);
      std::memcpy(start, front_.data(), ethernet_size);
      std::memcpy(start + last_at, &front_[last_at], sizeof(VlanTag));
    }
  }

 private:
  PortId egress_;
  std::uint16_t longest_;
  Priority priority_;
  std::uint8_t front_size_;
  bool is_routed_;
  TrafficClass traffic_class_;
  Checksum outer_sum_;
  std::array<std::uint8_t, wrapped_size> front_{};
};

}  // namespace weft
