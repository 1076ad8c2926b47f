#include "dataplane/coalescer.hpp"

#include <algorithm>
#include <cstring>

namespace weft {
namespace {

constexpr std::uint8_t acknowledges = 0x10;
constexpr std::uint8_t echoes_congestion = 0x40;

/// The IP header of a whole TCP segment that fills its frame, and has no IP options.
IpView segment_in(ByteSpan frame) {
  const IpView ip = frame.size() >= ethernet_size ? IpView::in_untagged(frame) : IpView{};
  const bool is_plain = ip && ip.protocol() == ip_protocol::tcp && !ip.is_fragment() &&
                        ip.header_size() == ip_header_size(ip.family()) && ip.total_size() == ip.available().size() &&
                        ip.payload().size() >= sizeof(TcpHeader);
  return is_plain ? ip : IpView{};
}

TcpHeader& tcp_in(IpView ip) { return header<TcpHeader>(ip.available().data() + ip.header_size()); }

/// The kernel trusts a super-frame, so a damaged segment must reach it alone.
bool is_intact(IpView ip) {
  return ip.checksum_is_valid() &&
         ip.pseudo_header(ip_protocol::tcp, ip.payload().size()).add(ip.payload()).field() == 0;
}

}  // namespace

bool Coalescer::start(ByteSpan frame) {
  const IpView ip = segment_in(frame);
  if (!ip) return false;
  const TcpHeader& tcp = tcp_in(ip);
  first_ = frame;
  tcp_at_ = ethernet_size + ip.header_size();
  headers_size_ = tcp_at_ + tcp.size();
  frames_ = 1;
  size_ = frame.size();
  pushed_ = ended_ = false;
  return (tcp.flags & ~echoes_congestion) == acknowledges && tcp.size() >= sizeof(TcpHeader) &&
         headers_size_ < frame.size();
}

bool Coalescer::add(ByteSpan frame) {
  constexpr std::size_t max_size = 0xffff;
  if (ended_ || frame.size() <= headers_size_ || frame.size() > first_.size()) return false;
  const std::size_t size = size_ + frame.size() - headers_size_;
  const IpView ip = segment_in(frame);
  if (size > max_size || !ip || !continues(frame, ip)) return false;
  if (!is_intact(ip) || (frames_ == 1 && !is_intact(IpView::in_untagged(first_)))) return false;
  ++frames_;
  size_ = size;
  pushed_ = (tcp_in(ip).flags & TcpHeader::push) != 0;
  ended_ = pushed_ || frame.size() < first_.size();
  return true;
}

/// Whether the frame has the first one's headers, but for the fields that move on from segment to segment.
bool Coalescer::continues(ByteSpan frame, IpView ip) const {
  std::array<std::uint8_t, max_headers_size> headers;
  std::memcpy(headers.data(), first_.data(), std::min(headers_size_, headers.size()));
  const IpView expected = IpView::in_untagged(headers);
  if (expected.family() != ip.family()) return false;
  if (ip.is_ipv4()) {
    expected.ipv4().identification = static_cast<std::uint16_t>(expected.ipv4().identification + frames_);
  }
  expected.set_total_size(ip.total_size());
  TcpHeader& tcp = tcp_in(expected);
  tcp.sequence = tcp.sequence + static_cast<std::uint32_t>(size_ - headers_size_);
  tcp.flags |= tcp_in(ip).flags & TcpHeader::push;
  tcp.checksum = tcp_in(ip).checksum;
  return std::ranges::equal(frame.first(headers_size_), ByteView{headers}.first(headers_size_));
}

ByteSpan Coalescer::finish() {
  const ByteSpan headers = ByteSpan{prefix_}.subspan(sizeof(OffloadRequest), headers_size_);
  std::memcpy(headers.data(), first_.data(), std::min(headers_size_, headers.size()));
  const IpView ip = IpView::in_untagged(headers);
  ip.set_total_size(size_ - ethernet_size);
  TcpHeader& tcp = tcp_in(ip);
  if (pushed_) tcp.flags |= TcpHeader::push;
  tcp.checksum = ip.pseudo_header(ip_protocol::tcp, size_ - tcp_at_).sum();
  store(prefix_.data(), OffloadRequest{OffloadRequest::needs_checksum,
                                       ip.is_ipv4() ? OffloadRequest::tcp_over_ipv4 : OffloadRequest::tcp_over_ipv6,
                                       static_cast<std::uint16_t>(headers_size_),
                                       static_cast<std::uint16_t>(first_.size() - headers_size_),
                                       static_cast<std::uint16_t>(tcp_at_), offsetof(TcpHeader, checksum)});
  return ByteSpan{prefix_}.first(sizeof(OffloadRequest) + headers_size_);
}

}  // namespace weft
