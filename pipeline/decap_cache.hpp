#pragma once

#include <optional>

#include "pipeline/stages/tunnel.hpp"
#include "vtep/outer_headers.hpp"

namespace weft {

/// The decap cache stands in for parse() and route() on packets that end a tunnel here, whichever VTEP and VNI they
/// belong to. Those stages' look-ups depend only on OuterHeaders, which are the cache's key. A forwarder's lasts for
/// one burst, in which no table changes.
class DecapCache {
 public:
  /// Takes a frame that route() has passed to decapsulate().
  void remember(const Frame& frame) {
    if (frame.ip().is_plain_ipv4()) headers_.emplace(frame.packet.data());
  }

  /// Takes packets for these addresses, although route() has not yet passed one.
  void expect(const MacAddress& mac, const IpAddress& vtep) {
    std::array<std::uint8_t, min_frame_size> frame{};
    store(frame.data(), EthernetHeader{mac, {}, ether_type::ipv4});
    write_ip_header(ByteSpan{frame}.subspan(ethernet_size), {vtep, vtep, ip_protocol::udp});
    headers_.emplace(frame.data());
  }
  bool empty() const { return !headers_; }

  /// The outer header of a frame, as it arrived, that the two stages would pass too. Otherwise nothing.
  IpView match(ByteSpan bytes, std::size_t mtu) const {
    if (!headers_ || bytes.size() < OuterHeaders::size + ethernet_size || bytes.size() > mtu + ethernet_size ||
        OuterHeaders{bytes.data()} != *headers_) [[unlikely]] {
      return {};
    }
    const IpView outer = IpView::of(bytes.subspan(ethernet_size), Family::ipv4);
    const bool is_sound = MacAddress::is_station(MacPair{bytes.data()}.source()) && outer.is_plain_ipv4() &&
                          outer.total_size() == outer.available().size() && outer.checksum_is_valid();
    return is_sound && VxlanView::is_for_vxlan_port(outer) ? outer : IpView{};
  }

 private:
  std::optional<OuterHeaders> headers_;
};

}  // namespace weft
