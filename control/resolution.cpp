#include "control/resolution.hpp"

namespace weft {
namespace {

constexpr TrafficClass network_control{48 << 2};  // CS6, as routers send their own protocols
constexpr Ipv6Octets all_nodes{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};

std::optional<Resolution> parse_arp(ByteView frame) {
  const auto* arp = header_in<ArpMessage>(frame, ethernet_size);
  if (arp == nullptr || arp->hardware_type != ArpMessage::ethernet || arp->protocol_type != ether_type::ipv4 ||
      arp->hardware_size != sizeof(MacAddress) || arp->protocol_size != sizeof(Ipv4Octets) ||
      (arp->operation != ArpMessage::request && arp->operation != ArpMessage::reply) || !arp->sender_mac.is_station()) {
    return std::nullopt;
  }
  return Resolution{arp->operation == ArpMessage::request, arp->sender, arp->sender_mac, arp->target, true};
}

/// Reads a neighbour solicitation or advertisement, with the checks of RFC 4861 §7.1.
std::optional<Resolution> parse_discovery(IpView ip) {
  if (!ip.well_formed() || !icmp_is_valid(ip) || ip.hop_limit() != NeighborMessage::hop_limit) return std::nullopt;
  const auto* message = header_in<NeighborMessage>(ip.payload());
  if (message == nullptr || message->icmp.code != 0 || !IpAddress{message->target}.is_host()) return std::nullopt;

  const bool is_request = message->icmp.type == icmpv6::neighbor_solicitation;
  if (is_request && !ip.source().is_host() && !ip.source().is_unspecified()) return std::nullopt;
  Resolution result{is_request, is_request ? ip.source() : message->target, std::nullopt,
                    is_request ? message->target : ip.destination(),
                    is_request || (message->icmp.parameter & NeighborMessage::override_flag) != 0};
  if (!is_request) result.from_router = (message->icmp.parameter & NeighborMessage::router_flag) != 0;
  for (ByteView options = ip.payload().subspan(sizeof *message); !options.empty();) {
    const auto* option = header_in<LinkLayerOption>(options);
    const std::size_t size = option != nullptr ? std::size_t{8} * option->length : 0;
    if (size == 0 || size > options.size()) return std::nullopt;
    if (option->type == (is_request ? LinkLayerOption::source : LinkLayerOption::target)) {
      if (!option->mac.is_station()) return std::nullopt;
      result.mac = option->mac;
    }
    options = options.subspan(size);
  }
  return result;
}

Octets arp_frame(MacAddress to, std::uint16_t operation, MacAddress own_mac, const IpAddress& own_address,
                 const IpAddress& target) {
  Octets frame(ethernet_size + sizeof(ArpMessage));
  store(frame.data(), EthernetHeader{to, own_mac, ether_type::arp});
  store(&frame[ethernet_size],
        ArpMessage{ArpMessage::ethernet, ether_type::ipv4, sizeof(MacAddress), sizeof(Ipv4Octets), operation, own_mac,
                   own_address.ipv4(), to.is_group() ? MacAddress{} : to, target.ipv4()});
  return frame;
}

/// The MAC address of an IPv6 multicast group (RFC 2464 §7).
MacAddress multicast_mac(const Ipv6Octets& group) { return {{0x33, 0x33, group[12], group[13], group[14], group[15]}}; }

struct AdvertisementBody {
  Be32 reachable_time;
  Be32 retransmit_timer;
  LinkLayerOption option;
};

struct DiscoveryBody {
  Ipv6Octets target;
  LinkLayerOption option;
};

Octets discovery_frame(MacAddress to, const IpAddress& source, const IpAddress& destination, const IcmpHeader& icmp,
                       const DiscoveryBody& body) {
  const IpEnvelope envelope{source, destination, ip_protocol::icmpv6, NeighborMessage::hop_limit, network_control};
  return icmp_frame(to, body.option.mac, envelope, icmp, bytes_of(body));
}

}  // namespace

std::optional<Resolution> parse_resolution(ByteSpan frame) {
  const IpView ip = IpView::in_untagged(frame);
  if (!is_router_advertisement(frame)) return ip ? parse_discovery(ip) : parse_arp(frame);
  const std::optional<IpAddress> router = parse_router_advertisement(frame);
  return router ? std::optional{Resolution{false, *router, {}, ip.destination(), true, true}} : std::nullopt;
}

Octets resolution_request(MacAddress own_mac, const IpAddress& own_address, const IpAddress& target) {
  if (target.is_ipv4()) return arp_frame(broadcast_mac, ArpMessage::request, own_mac, own_address, target);
  const Ipv6Octets wanted = target.ipv6();
  const Ipv6Octets solicited_node{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, wanted[13], wanted[14], wanted[15]};
  return discovery_frame(multicast_mac(solicited_node), own_address, solicited_node,
                         {icmpv6::neighbor_solicitation, 0, 0, 0}, {wanted, {LinkLayerOption::source, 1, own_mac}});
}

Octets resolution_probe(MacAddress own_mac, const IpAddress& target, MacAddress host_mac) {
  if (target.is_ipv4()) return arp_frame(host_mac, ArpMessage::request, own_mac, {}, target);
  return discovery_frame(host_mac, IpAddress::link_local_for(own_mac), target, {icmpv6::neighbor_solicitation, 0, 0, 0},
                         {target.ipv6(), {LinkLayerOption::source, 1, own_mac}});
}

Octets router_advertisement(MacAddress own_mac, const IpAddress& link_local) {
  const AdvertisementBody body{0, 0, {LinkLayerOption::source, 1, own_mac}};
  const IpEnvelope envelope{link_local, all_nodes, ip_protocol::icmpv6, NeighborMessage::hop_limit, network_control};
  return icmp_frame(multicast_mac(all_nodes), own_mac, envelope, {icmpv6::router_advertisement, 0, 0, 0},
                    bytes_of(body));
}

/// The checks are those of RFC 4861 §6.1.2.
std::optional<IpAddress> parse_router_advertisement(ByteSpan frame) {
  constexpr std::size_t min_size = 16;
  const IpView ip = IpView::in_untagged(frame);
  const bool is_valid = ip.well_formed() && ip.payload().size() >= min_size && icmp_is_valid(ip) &&
                        ip.hop_limit() == NeighborMessage::hop_limit && ip.source().is_ipv6_link_local();
  return is_valid ? std::optional{ip.source()} : std::nullopt;
}

Octets resolution_reply(MacAddress own_mac, const Resolution& request, MacAddress asker, bool is_router) {
  const MacAddress to = request.mac.value_or(asker);
  if (request.target.is_ipv4()) return arp_frame(to, ArpMessage::reply, own_mac, request.target, request.sender);
  // RFC 4861 §7.2.4: a node that is checking for a duplicate has no address yet, so all nodes are told.
  const bool probing = request.sender.is_unspecified();
  const std::uint32_t flags = (is_router ? NeighborMessage::router_flag : 0) | NeighborMessage::override_flag |
                              (probing ? 0 : NeighborMessage::solicited_flag);
  return discovery_frame(probing ? multicast_mac(all_nodes) : to, request.target, probing ? all_nodes : request.sender,
                         {icmpv6::neighbor_advertisement, 0, 0, flags},
                         {request.target.ipv6(), {LinkLayerOption::target, 1, own_mac}});
}

}  // namespace weft
