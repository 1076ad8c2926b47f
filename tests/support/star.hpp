// A switch with one VLAN, on which host n sits behind port pn.
#pragma once

#include <string>

#include "tests/support/frames.hpp"

namespace weft::test {

inline constexpr unsigned roce_dscp = 26;

inline std::string port_of(unsigned host) { return "p" + std::to_string(host); }

/// Every host's address is static, so nothing is flooded unless a test means it to be.
inline std::string star(unsigned hosts, const std::string& port_keys) {
  std::string ports = "ports:\n";
  std::string macs = "vlans:\n  10:\n    macs:\n";
  for (unsigned host = 1; host <= hosts; ++host) {
    ports += "  " + port_of(host) + ": {vlan: 10, " + port_keys + "}\n";
    macs += "      '" + station(host) + "': " + port_of(host) + "\n";
  }
  return ports + macs;
}

struct Flow {
  unsigned from = 0;
  unsigned to = 0;
  unsigned dscp = roce_dscp;
  std::size_t size = 1514;
  unsigned ecn = ect0;
};

inline Octets frame_of(const Flow& flow) {
  const Ip ip{"10.0.0." + std::to_string(flow.from), "10.0.0." + std::to_string(flow.to), flow.dscp, flow.ecn};
  return Link{station(flow.from), station(flow.to)}.carrying(datagram(ip, flow.size - 14));
}

}  // namespace weft::test
