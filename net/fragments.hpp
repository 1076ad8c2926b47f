#pragma once

#include <algorithm>

#include "net/ip.hpp"

namespace weft {

/// The fragments that an IPv4 packet makes on a link with a smaller MTU (RFC 791 §3.2). The packet may be a fragment
/// itself. DPDK's own routine needs two mempools, which the virtual clock does not have.
class Ipv4Fragments {
 public:
  /// Whether a well-formed packet can be cut to this MTU.
  static bool can_fit(IpView packet, std::size_t mtu) {
    const std::size_t offset = unit * (packet.ipv4().fragment & Ipv4Header::offset_mask);
    return mtu >= packet.header_size() + unit && offset + packet.total_size() <= 0xffff;
  }

  /// The packet must pass can_fit(), and lie in one buffer.
  Ipv4Fragments(IpView packet, std::size_t mtu) : packet_{packet}, step_{(mtu - packet.header_size()) / unit * unit} {}

  std::size_t count() const { return std::max<std::size_t>((packet_.payload().size() + step_ - 1) / step_, 1); }
  std::size_t size_of(std::size_t index) const { return packet_.header_size() + data_of(index).size(); }

  /// `out` has size_of(index) bytes.
  void write(std::size_t index, ByteSpan out) const {
    std::ranges::copy(packet_.bytes().first(packet_.header_size()), out.begin());
    std::ranges::copy(data_of(index), out.subspan(packet_.header_size()).begin());
    if (index > 0) blank_uncopied(out.first(packet_.header_size()).subspan(sizeof(Ipv4Header)));
    const IpView fragment = IpView::of(out, Family::ipv4);
    const std::size_t more = index + 1 < count() ? Ipv4Header::more_fragments : 0;
    fragment.ipv4().fragment = static_cast<std::uint16_t>((packet_.ipv4().fragment + index * step_ / unit) | more);
    fragment.set_total_size(out.size());
  }

 private:
  static constexpr std::size_t unit = 8;

  ByteView data_of(std::size_t index) const {
    const ByteView rest = packet_.payload().subspan(index * step_);
    return rest.first(std::min(step_, rest.size()));
  }

  /// Options without the copy flag belong to the first fragment alone. As in Linux, no-ops take their place.
  static void blank_uncopied(ByteSpan options) {
    constexpr std::uint8_t end_of_list = 0;
    constexpr std::uint8_t no_op = 1;
    constexpr std::uint8_t copy_flag = 0x80;
    while (options.size() >= 2 && options[0] != end_of_list) {
      const std::size_t length = options[0] == no_op ? 1 : std::clamp<std::size_t>(options[1], 2, options.size());
      if ((options[0] & copy_flag) == 0) std::ranges::fill(options.first(length), no_op);
      options = options.subspan(length);
    }
  }

  IpView packet_;
  std::size_t step_;  // bytes of data in each fragment but the last
};

}  // namespace weft
