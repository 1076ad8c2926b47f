#pragma once

#include <optional>

#include "pipeline/stages/tunnel.hpp"
#include "vtep/outer_headers.hpp"

namespace weft {

/// The decap cache: what parse(), route() and decapsulate() found out about the last packet that left a tunnel. Packets
/// come in runs from one VTEP, and those stages' look-ups depend only on OuterHeaders, which are the cache's key. It
/// lasts for one burst, in which no table changes.
class DecapCache {
 public:
  /// Starts a run with a frame that decapsulate() has passed, and whose outer headers began at `outer`.
  void remember(const std::uint8_t* outer, const Frame& frame) {
    const bool is_plain = frame.packet.data() == outer + OuterHeaders::size;
    if (!is_plain || frame.source.kind != Location::Kind::vtep) return;
    headers_.emplace(outer);
    source_ = frame.source;
    vlan_ = frame.vlan;
    tag_bits_ = frame.tag_bits;
    priority_ = frame.arrival.priority;
  }

  /// Whether a frame, as it arrived, is of the same tunnel and has nothing wrong with it.
  bool matches(const Frame& frame, std::size_t mtu) const {
    const ByteSpan bytes = frame.packet.extent();
    if (!headers_ || bytes.size() < OuterHeaders::size + ethernet_size || bytes.size() > mtu + ethernet_size ||
        OuterHeaders{bytes.data()} != *headers_) [[unlikely]] {
      return false;
    }
    const IpView outer = outer_of(frame);
    if (!outer.is_plain_ipv4() || outer.total_size() != bytes.size() - ethernet_size || !outer.checksum_is_valid())
        [[unlikely]] {
      return false;
    }
    const VxlanView tunnel{outer};
    return !tunnel.check(frame.packet) && !check_inner(header<EthernetHeader>(tunnel.inner().data()));
  }

  /// Stands in for parse(), route() and decapsulate() on a frame that matches.
  Verdict apply(Frame& frame, PacketPool& pool, std::uint64_t& ecn_unexpected) const {
    const IpView outer = outer_of(frame);
    const VxlanView tunnel{outer};
    const Verdict verdict = unwrap(frame, tunnel, outer.traffic_class().ecn(), vlan_, pool, ecn_unexpected);
    frame.source = source_;
    frame.tag_bits = tag_bits_;
    frame.arrival.priority = priority_;
    return verdict;
  }

 private:
  static IpView outer_of(const Frame& frame) {
    return IpView::of(frame.packet.extent().subspan(ethernet_size), Family::ipv4);
  }

  std::optional<OuterHeaders> headers_;
  Location source_;
  VlanId vlan_ = no_vlan;
  std::uint16_t tag_bits_ = 0;
  Priority priority_ = 0;
};

}  // namespace weft
