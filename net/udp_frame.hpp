#pragma once

#include "net/ethernet.hpp"
#include "net/ip.hpp"

namespace weft {

/// Writes the Ethernet, IP and UDP headers of a frame, and returns where its payload goes. `path` has the two MAC
/// addresses and the two IP addresses.
inline std::uint8_t* write_udp_headers(std::uint8_t* frame, const auto& path, std::uint8_t hop_limit,
                                       TrafficClass traffic_class, UdpHeader udp) {
  const Family family = path.source.family();
  store(frame, EthernetHeader{path.destination_mac, path.source_mac, ether_type::of(family)});
  write_ip_header({frame + ethernet_size, ip_header_size(family) + udp.length},
                  {path.source, path.destination, ip_protocol::udp, hop_limit, traffic_class});
  std::uint8_t* place = frame + ethernet_size + ip_header_size(family);
  store(place, udp);
  return place + sizeof(UdpHeader);
}

}  // namespace weft
