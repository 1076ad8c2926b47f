#include "verbs/device/addresses.hpp"

#include <netinet/in.h>

#include "os/netlink.hpp"
#include "verbs/device/limits.hpp"

namespace weft::verbs {

SocketAddress SocketAddress::read(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    const auto ipv4 = load<sockaddr_in>(&address);
    return {load<Ipv4Octets>(&ipv4.sin_addr), ntohs(ipv4.sin_port)};
  }
  require(address.sa_family == AF_INET6, EAFNOSUPPORT);
  const auto ipv6 = load<sockaddr_in6>(&address);
  return {address_of(load<Ipv6Octets>(&ipv6.sin6_addr)), ntohs(ipv6.sin6_port)};
}

socklen_t SocketAddress::write(sockaddr_storage& place) const {
  place = {};
  if (address.is_ipv4()) {
    store(&place, sockaddr_in{AF_INET, htons(port), load<in_addr>(address.octets().data()), {}});
    return sizeof(sockaddr_in);
  }
  store(&place, sockaddr_in6{AF_INET6, htons(port), 0, load<in6_addr>(address.octets().data()), 0});
  return sizeof(sockaddr_in6);
}

std::optional<IpAddress> Addresses::first() const {
  const auto found = std::ranges::find_if(table_, [](const auto& entry) { return entry.has_value(); });
  return found != table_.end() ? *found : std::nullopt;
}

std::optional<std::uint8_t> Addresses::index_of(const IpAddress& address) const {
  const auto found = std::ranges::find(table_, std::optional{address});
  if (found == table_.end()) return {};
  return static_cast<std::uint8_t>(found - table_.begin());
}

IpAddress Addresses::source_for(const IpAddress& destination) const {
  if (index_of(destination)) return destination;
  const std::optional<Netlink::Route> route = Netlink{}.route_to(destination, 0);
  require(route && route->source, ENETUNREACH);
  require(index_of(*route->source).has_value(), ENODEV);
  return *route->source;
}

void Addresses::check(const ibv_ah_attr& address) const {
  require(address.is_global != 0 && address.port_num == the_port && address.grh.sgid_index < table_.size());
  const std::optional<IpAddress>& source = table_[address.grh.sgid_index];
  require(source.has_value(), ENODATA);
  require(source->family() == address_of(address.grh.dgid).family());
}

roce::Path Addresses::path_for(const ibv_ah_attr& address, MacAddress next_hop) const {
  return path_from(table_[address.grh.sgid_index].value(), address, next_hop);
}

roce::Path Addresses::path_from(const IpAddress& source, const ibv_ah_attr& address, MacAddress next_hop) const {
  const ibv_global_route& route = address.grh;
  const std::uint32_t label = route.flow_label & Ipv6Header::flow_label_mask;
  return {.source_mac = settings_.mac,
          .destination_mac = next_hop,
          .source = source,
          .destination = address_of(route.dgid),
          .source_port = label != 0 ? ibv_flow_label_to_udp_sport(label) : std::uint16_t{0},
          .traffic_class = traffic_class_for(route.traffic_class),
          // Programs say 1 for "no router", and Linux sends its usual limit.
          .hop_limit = route.hop_limit > 1 ? route.hop_limit : default_hop_limit};
}

TrafficClass Addresses::traffic_class_for(std::uint8_t asked) const {
  const TrafficClass given{asked};
  const Ecn ecn = given.ecn() == Ecn::not_ect ? settings_.traffic_class.ecn() : Ecn::ect0;
  return (given.dscp() == 0 ? settings_.traffic_class : given).with(ecn);
}

}  // namespace weft::verbs
