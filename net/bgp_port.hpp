#pragma once

#include "net/ip.hpp"

namespace weft {

inline constexpr std::uint16_t bgp_port = 179;

inline bool is_bgp(IpView ip) {
  const auto* tcp = header_in<TcpHeader>(ip.available(), ip.header_size());
  return tcp != nullptr && ip.protocol() == ip_protocol::tcp && !ip.is_fragment() &&
         (tcp->source_port == bgp_port || tcp->destination_port == bgp_port);
}

}  // namespace weft
