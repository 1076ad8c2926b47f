#include "control/icmp.hpp"

#include <algorithm>

namespace weft {
namespace {

using Cause = Punt::Cause;

std::uint8_t icmp_protocol(Family family) { return family == Family::ipv4 ? ip_protocol::icmp : ip_protocol::icmpv6; }

Checksum icmp_sum(IpView ip) {
  Checksum sum = ip.is_ipv4() ? Checksum{} : ip.pseudo_header(ip_protocol::icmpv6, ip.payload().size());
  return sum.add(ip.payload());
}

IcmpHeader error_header(const Punt& dropped, bool ipv4) {
  switch (dropped.cause) {
    case Cause::ttl_expired: return {ipv4 ? icmp::time_exceeded : icmpv6::time_exceeded, 0, 0, 0};
    case Cause::too_big:
    case Cause::too_big_for_tunnel:
      return ipv4 ? IcmpHeader{icmp::unreachable, 4, 0, dropped.mtu} : IcmpHeader{icmpv6::too_big, 0, 0, dropped.mtu};
    case Cause::no_neighbor:
      return ipv4 ? IcmpHeader{icmp::unreachable, 1, 0, 0} : IcmpHeader{icmpv6::unreachable, 3, 0, 0};
    case Cause::no_route:
    case Cause::overheard:
    case Cause::held_back:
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
  if (ip.is_ipv4()) {
    if ((ip.ipv4().fragment & Ipv4Header::offset_mask) != 0) return false;
    // A sender that allows fragmenting is not looking for the path's MTU.
    const bool about_size = dropped.cause == Cause::too_big || dropped.cause == Cause::too_big_for_tunnel;
    if (about_size && (ip.ipv4().fragment & Ipv4Header::dont_fragment) == 0) return false;
  }
  return !is_icmp_error(ip);
}

}  // namespace

Octets icmp_frame(MacAddress to, MacAddress from, IpEnvelope envelope, const IcmpHeader& icmp, ByteView body) {
  const Family family = envelope.source.family();
  envelope.protocol = icmp_protocol(family);
  Octets frame(ethernet_size + ip_header_size(family) + sizeof icmp + body.size());
  store(frame.data(), EthernetHeader{to, from, ether_type::of(family)});
  const IpView ip = write_ip_header(ByteSpan{frame}.subspan(ethernet_size), envelope);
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

std::optional<TooBig> too_big_in(IpView ip) {
  constexpr std::uint8_t needs_fragmenting = 4;
  const auto& icmp = header<IcmpHeader>(ip.payload().data());
  if (ip.is_ipv4() ? icmp.type != icmp::unreachable || icmp.code != needs_fragmenting : icmp.type != icmpv6::too_big) {
    return {};
  }
  const IpView quoted = IpView::at(ip.payload().subspan(sizeof icmp), ether_type::of(ip.family()));
  return quoted ? std::optional{TooBig{quoted, icmp.parameter & (ip.is_ipv4() ? 0xffffU : ~0U)}} : std::nullopt;
}

std::optional<Octets> icmp_error(const Punt& dropped, const IpAddress& reporter) {
  const IpView ip = IpView::in_untagged(dropped.packet.head());
  if (!deserves_error(dropped, ip)) return std::nullopt;
  // As much of the packet as fits the smallest size that every host must take.
  const std::size_t room = (ip.is_ipv4() ? 576 : 1280) - ip_header_size(ip.family()) - sizeof(IcmpHeader);
  const auto& ethernet = header<EthernetHeader>(dropped.packet.data());
  return icmp_frame(ethernet.source, ethernet.destination, {.source = reporter, .destination = ip.source()},
                    error_header(dropped, ip.is_ipv4()), ip.bytes().first(std::min(room, ip.total_size())));
}

}  // namespace weft
