#include "control/icmp.hpp"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

using Cause = Punt::Cause;

Checksum icmp_sum(IpView ip) {
  Checksum sum = ip.is_ipv4() ? Checksum{} : ip.pseudo_header(ip_protocol::icmpv6, ip.payload().size());
  return sum.add(ip.payload());
}

IcmpHeader refusal_header(IpView ip) {
  if (ip.protocol() == ip_protocol::udp)
    return ip.is_ipv4() ? IcmpHeader{icmp::unreachable, 3, 0, 0} : IcmpHeader{icmpv6::unreachable, 4, 0, 0};
  return ip.is_ipv4() ? IcmpHeader{icmp::unreachable, 2, 0, 0}
                      : IcmpHeader{icmpv6::parameter_problem, 1, 0, offsetof(Ipv6Header, next_header)};
}

IcmpHeader error_header(const Punt& dropped, IpView ip) {
  const bool ipv4 = ip.is_ipv4();
  switch (dropped.cause) {
    case Cause::ttl_expired: return {ipv4 ? icmp::time_exceeded : icmpv6::time_exceeded, 0, 0, 0};
    case Cause::too_big:
    case Cause::too_big_for_tunnel:
      return ipv4 ? IcmpHeader{icmp::unreachable, 4, 0, dropped.mtu} : IcmpHeader{icmpv6::too_big, 0, 0, dropped.mtu};
    case Cause::no_neighbor:
      return ipv4 ? IcmpHeader{icmp::unreachable, 1, 0, 0} : IcmpHeader{icmpv6::unreachable, 3, 0, 0};
    case Cause::not_served: return refusal_header(ip);
    case Cause::no_route:
    case Cause::snooped:
    case Cause::suppressed:
    case Cause::lldp:
    case Cause::addressed: break;
  }
  return {ipv4 ? icmp::unreachable : icmpv6::unreachable, 0, 0, 0};
}

bool is_icmp_error(IpView ip) {
  if (ip.protocol() != icmp_protocol(ip.family())) return false;
  if (ip.payload().empty()) return true;
  const std::uint8_t type = ip.payload()[0];
  return ip.is_ipv4() ? type != icmp::echo_request && type != icmp::echo_reply : type < icmpv6::echo_request;
}

bool deserves_error(const Punt& dropped, IpView ip) {
  const auto& ethernet = header<EthernetHeader>(dropped.packet.data());
  if (!ip || !ip.well_formed() || ethernet.destination.is_group()) return false;
  if (!ip.source().is_host() || !ip.destination().is_host()) return false;
  if (ip.is_ipv4() && (ip.ipv4().fragment & Ipv4Header::offset_mask) != 0) return false;
  // The switch does not read IPv6's extension headers, and one may hide an ICMP error (RFC 4443 §2.4).
  constexpr std::array<std::uint8_t, 5> extensions{0, 43, 51, 59, 60};
  if (dropped.cause == Cause::not_served && !ip.is_ipv4() && std::ranges::count(extensions, ip.protocol()) > 0)
    return false;
  return !is_icmp_error(ip);
}

/// A frame with Ethernet and IP headers, and a payload of zeros for the caller to fill.
Octets ip_frame(MacAddress to, MacAddress from, const IpEnvelope& envelope, std::size_t payload_size) {
  const Family family = envelope.source.family();
  Octets frame(ethernet_size + ip_header_size(family) + payload_size);
  store(frame.data(), EthernetHeader{to, from, ether_type::of(family)});
  write_ip_header(ByteSpan{frame}.subspan(ethernet_size), envelope);
  return frame;
}

/// The reset that answers a TCP segment for a closed port (RFC 9293 §3.10.7.1).
std::optional<Octets> tcp_reset(const EthernetHeader& ethernet, IpView ip) {
  const auto sum_of = [](IpView of) {
    return of.pseudo_header(ip_protocol::tcp, of.payload().size()).add(of.payload());
  };
  const auto* tcp = header_in<TcpHeader>(ip.payload());
  if (tcp == nullptr || tcp->size() > ip.payload().size() || sum_of(ip).field() != 0 ||
      (tcp->flags & TcpHeader::reset) != 0)
    return {};

  TcpHeader reset{tcp->destination_port, tcp->source_port, 0, 0, sizeof(TcpHeader) << 2, TcpHeader::reset, 0, 0, 0};
  if ((tcp->flags & TcpHeader::ack) != 0) {
    reset.sequence = tcp->acknowledgement;
  } else {
    const unsigned controls = tcp->flags & (TcpHeader::syn | TcpHeader::fin);
    const std::size_t length = ip.payload().size() - tcp->size() + std::popcount(controls);
    reset.acknowledgement = static_cast<std::uint32_t>(tcp->sequence + length);
    reset.flags |= TcpHeader::ack;
  }
  Octets frame =
      ip_frame(ethernet.source, ethernet.destination, {ip.destination(), ip.source(), ip_protocol::tcp}, sizeof reset);
  const IpView answer = IpView::in_untagged(frame);
  store(answer.payload().data(), reset);
  header<TcpHeader>(answer.payload().data()).checksum = sum_of(answer).field();
  return frame;
}

}  // namespace

Octets icmp_frame(MacAddress to, MacAddress from, IpEnvelope envelope, const IcmpHeader& icmp, ByteView body) {
  envelope.protocol = icmp_protocol(envelope.source.family());
  Octets frame = ip_frame(to, from, envelope, sizeof icmp + body.size());
  const IpView ip = IpView::in_untagged(frame);
  store(ip.payload().data(), icmp);
  std::ranges::copy(body, ip.payload().subspan(sizeof icmp).begin());
  header<IcmpHeader>(ip.payload().data()).checksum = icmp_sum(ip).field();
  return frame;
}

bool carries_icmp(IpView ip) { return ip.protocol() == icmp_protocol(ip.family()) && !ip.is_fragment(); }

bool icmp_is_valid(IpView ip) { return ip.payload().size() >= sizeof(IcmpHeader) && icmp_sum(ip).field() == 0; }

std::optional<Octets> echo_reply(ByteSpan request) {
  const auto& ethernet = header<EthernetHeader>(request.data());
  const IpView ip = IpView::in_untagged(request);
  const auto& message = header<IcmpHeader>(ip.payload().data());
  if (message.type != (ip.is_ipv4() ? icmp::echo_request : icmpv6::echo_request) || !ip.source().is_host()) {
    return std::nullopt;
  }
  const IpEnvelope envelope{
      .source = ip.destination(), .destination = ip.source(), .traffic_class = ip.traffic_class().with(Ecn::not_ect)};
  const IcmpHeader reply{ip.is_ipv4() ? icmp::echo_reply : icmpv6::echo_reply, 0, 0, message.parameter};
  return icmp_frame(ethernet.source, ethernet.destination, envelope, reply, ip.payload().subspan(sizeof message));
}

IpView quoted_in(IpView ip) {
  return is_icmp_error(ip) ? IpView::at(ip.payload().subspan(sizeof(IcmpHeader)), ether_type::of(ip.family()))
                           : IpView{};
}

std::optional<TooBig> too_big_in(IpView ip) {
  constexpr std::uint8_t needs_fragmenting = 4;
  const auto& icmp = header<IcmpHeader>(ip.payload().data());
  if (ip.is_ipv4() ? icmp.type != icmp::unreachable || icmp.code != needs_fragmenting : icmp.type != icmpv6::too_big) {
    return {};
  }
  const IpView quoted = quoted_in(ip);
  return quoted ? std::optional{TooBig{quoted, icmp.parameter & (ip.is_ipv4() ? 0xffffU : ~0U)}} : std::nullopt;
}

std::optional<Octets> error_for(const Punt& dropped, const IpAddress& reporter) {
  const IpView ip = IpView::in_untagged(dropped.packet.head());
  if (!deserves_error(dropped, ip)) return std::nullopt;
  const auto& ethernet = header<EthernetHeader>(dropped.packet.data());
  if (dropped.cause == Cause::not_served && ip.protocol() == ip_protocol::tcp) return tcp_reset(ethernet, ip);

  // Quote as much of the packet as fits the smallest size that every host must take.
  const std::size_t room = (ip.is_ipv4() ? 576 : 1280) - ip_header_size(ip.family()) - sizeof(IcmpHeader);
  return icmp_frame(ethernet.source, ethernet.destination, {.source = reporter, .destination = ip.source()},
                    error_header(dropped, ip), ip.bytes().first(std::min(room, ip.total_size())));
}

}  // namespace weft
