#include "dataplane/segmenter.hpp"

#include <algorithm>

namespace weft {
namespace {

constexpr std::size_t tunnel_header_size = 8;  // VXLAN's, and Geneve's without options
constexpr std::size_t sctp_checksum_offset = 8;

/// SCTP asks through the same request as TCP and UDP, but for a CRC-32C (RFC 9260 appendix A).
std::uint32_t crc32c(ByteView bytes) {
  std::uint32_t crc = ~0U;
  for (const std::uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0x82f6'3b78 : 0);
  }
  return ~crc;
}

std::size_t checksum_size(const OffloadRequest& request) {
  return request.checksum_offset == sctp_checksum_offset ? 4 : 2;
}

/// The sender has left the pseudo-header's sum in the field, so summing from the start gives the whole checksum.
void finish_checksum(ByteSpan frame, const OffloadRequest& request) {
  const ByteSpan covered = frame.subspan(request.checksum_start);
  std::uint8_t* field = &covered[request.checksum_offset];
  if (request.checksum_offset == sctp_checksum_offset) {
    store(field, crc32c(covered));
    return;
  }
  const Checksum sum = Checksum{}.add(covered);
  header<Be16>(field) = request.checksum_offset == offsetof(UdpHeader, checksum) ? sum.udp_field() : sum.field();
}

}  // namespace

std::optional<Segmenter> Segmenter::start(ByteSpan frame, const OffloadRequest& request) {
  Segmenter segmenter;
  segmenter.frame_ = frame;
  segmenter.request_ = request;
  segmenter.segment_size_ = frame.size();
  const bool needs_checksum = (request.flags & OffloadRequest::needs_checksum) != 0;
  if (needs_checksum && request.checksum_start + request.checksum_offset + checksum_size(request) > frame.size()) {
    return std::nullopt;
  }
  switch (request.segmentation & ~OffloadRequest::ecn_flag) {
    case 0: return segmenter;
    case OffloadRequest::tcp_over_ipv4:
    case OffloadRequest::tcp_over_ipv6: segmenter.protocol_ = ip_protocol::tcp; break;
    case OffloadRequest::udp_datagrams: segmenter.protocol_ = ip_protocol::udp; break;
    default: return std::nullopt;
  }
  segmenter.segment_size_ = request.segment_size;
  if (request.segment_size == 0 || !segmenter.locate_layers()) return std::nullopt;
  return segmenter;
}

bool Segmenter::locate_layers() {
  const auto layer_at = [&](std::size_t frame_start) -> std::optional<std::pair<Layer, IpView>> {
    if (frame_start > frame_.size()) return std::nullopt;
    const ByteSpan frame = frame_.subspan(frame_start);
    const IpView ip = IpView::in_frame(frame);
    if (!ip || ip.header_size() < sizeof(Ipv4Header)) return std::nullopt;
    const std::size_t start = frame_start + payload_of(frame).offset;
    return std::pair{Layer{start, ether_type::of(ip.family()), start + ip.header_size()}, ip};
  };
  // A super-frame that GRO put together may come with its checksums verified, and so with no offsets.
  const bool has_offsets = (request_.flags & OffloadRequest::needs_checksum) != 0;
  auto layer = layer_at(0);
  // Linux labels a tunnelled super-frame as plain TCP. Only the checksum's start, past the outer UDP header, tells.
  if (layer && layer->second.protocol() == ip_protocol::udp &&
      (has_offsets ? request_.checksum_start > layer->first.transport : protocol_ == ip_protocol::tcp)) {
    tunnel_ = layer->first;
    layer = layer_at(tunnel_->transport + sizeof(UdpHeader) + tunnel_header_size);
  }
  if (!layer) return false;
  inner_ = layer->first;
  if (layer->second.protocol() != protocol_) {
    // IPv6 extension headers may lie between. Any other protocol is a tunnel that is not understood.
    constexpr std::uint8_t hop_by_hop = 0;
    constexpr std::uint8_t destination_options = 60;
    const std::uint8_t next = layer->second.protocol();
    if (layer->second.is_ipv4() || (next != hop_by_hop && next != destination_options)) return false;
    if (!has_offsets || request_.checksum_start < inner_.transport || request_.checksum_start % 2 != 0) return false;
    inner_.transport = request_.checksum_start;
  }

  std::size_t transport_size = sizeof(UdpHeader);
  if (protocol_ == ip_protocol::tcp) {
    const auto* tcp = header_at<TcpHeader>(frame_, inner_.transport);
    if (tcp == nullptr || tcp->size() < sizeof(TcpHeader)) return false;
    transport_size = tcp->size();
  }
  position_ = headers_size_ = inner_.transport + transport_size;
  return headers_size_ <= frame_.size();
}

void Segmenter::write_next(ByteSpan out) {
  const std::size_t payload_size = out.size() - headers_size_;
  std::copy_n(frame_.begin(), headers_size_, out.begin());
  std::ranges::copy(frame_.subspan(position_, payload_size), out.subspan(headers_size_).begin());
  if (protocol_ != 0) {
    finish_segment(out);
  } else if ((request_.flags & OffloadRequest::needs_checksum) != 0) {
    finish_checksum(out, request_);
  }
  ++index_;
  position_ += payload_size;
  if (position_ == frame_.size()) frame_ = {};
}

IpView Segmenter::resize_ip(ByteSpan out, const Layer& layer) const {
  const IpView ip = IpView::at(out.subspan(layer.ip), layer.type);
  if (ip.is_ipv4()) ip.ipv4().identification = static_cast<std::uint16_t>(ip.ipv4().identification + index_);
  ip.set_total_size(out.size() - layer.ip);
  return ip;
}

void Segmenter::finish_segment(ByteSpan out) const {
  const ByteSpan segment = out.subspan(inner_.transport);
  const Checksum pseudo_header = resize_ip(out, inner_).pseudo_header(protocol_, segment.size());
  if (protocol_ == ip_protocol::tcp) {
    auto& tcp = header<TcpHeader>(segment.data());
    tcp.sequence = tcp.sequence + static_cast<std::uint32_t>(position_ - headers_size_);
    if (position_ + segment_size_ < frame_.size()) tcp.flags &= ~(TcpHeader::fin | TcpHeader::push);
    // RFC 3168 §6.1.2 sets CWR once. Without the flag the bit is part of Accurate ECN's counter, and is repeated.
    if (index_ > 0 && (request_.segmentation & OffloadRequest::ecn_flag) != 0) tcp.flags &= ~TcpHeader::window_reduced;
    tcp.checksum = 0;
    tcp.checksum = Checksum{pseudo_header}.add(segment).field();
  } else {
    auto& udp = header<UdpHeader>(segment.data());
    udp.length = static_cast<std::uint16_t>(segment.size());
    udp.checksum = 0;
    udp.checksum = Checksum{pseudo_header}.add(segment).udp_field();
  }
  // A segment with a correct checksum sums to the complement of its pseudo-header, so it need not be read again.
  if (tunnel_) finish_tunnel(out, pseudo_header.field());
}

void Segmenter::finish_tunnel(ByteSpan out, std::uint16_t inner_sum) const {
  const std::size_t length = out.size() - tunnel_->transport;
  Checksum sum = resize_ip(out, *tunnel_).pseudo_header(ip_protocol::udp, length);
  auto& udp = header<UdpHeader>(&out[tunnel_->transport]);
  udp.length = static_cast<std::uint16_t>(length);
  if (udp.checksum == 0) return;
  udp.checksum = 0;
  sum.add(out.subspan(tunnel_->transport, inner_.transport - tunnel_->transport)).add_word(inner_sum);
  udp.checksum = sum.udp_field();
}

}  // namespace weft
