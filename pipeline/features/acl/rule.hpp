#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "net/address.hpp"

namespace weft::acl {

/// The numbers from `first` to `last`, both included.
template <typename Number>
struct Interval {
  Number first = 0;
  Number last = 0;

  auto operator<=>(const Interval&) const = default;
};

using Range = Interval<std::uint32_t>;

enum class Action : std::uint8_t { permit, deny };

/// One line of an ACL. It matches an IP packet that meets all of its conditions. A packet meets a condition if it has
/// any of the listed values, or if the list is empty.
struct Rule {
  std::vector<IpPrefix> sources{};
  std::vector<IpPrefix> destinations{};
  std::vector<std::uint8_t> protocols{};
  std::vector<Range> source_ports{};
  std::vector<Range> destination_ports{};
  std::vector<Range> dscps{};
  Action action = Action::permit;

  bool operator==(const Rule&) const = default;
};

struct NamedProtocol {
  std::string_view name;
  std::uint8_t number;
  bool has_ports;  // its header begins with a source port and a destination port
};

inline constexpr std::array named_protocols{
    NamedProtocol{"icmp", 1, false},   NamedProtocol{"igmp", 2, false},    NamedProtocol{"tcp", 6, true},
    NamedProtocol{"udp", 17, true},    NamedProtocol{"gre", 47, false},    NamedProtocol{"esp", 50, false},
    NamedProtocol{"ah", 51, false},    NamedProtocol{"icmpv6", 58, false}, NamedProtocol{"ospf", 89, false},
    NamedProtocol{"vrrp", 112, false}, NamedProtocol{"sctp", 132, true},
};

constexpr bool has_ports(std::uint8_t protocol) {
  for (const NamedProtocol& named : named_protocols) {
    if (named.number == protocol) return named.has_ports;
  }
  return false;
}

/// The protocol's name, or else its number.
std::string protocol_text(std::uint8_t protocol);
/// Such as "53" or "1000-1999".
std::string to_text(Range range);
/// Such as "deny src 10.1.0.0/24 protocol udp dst_port 53".
std::string to_text(const Rule& rule);

}  // namespace weft::acl
