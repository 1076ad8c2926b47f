#include "control/bgp/route.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace weft::bgp {

std::size_t length_of(const AsPath& path) {
  std::size_t length = 0;
  for (const AsSegment& segment : path) length += segment.is_set ? 1 : segment.numbers.size();
  return length;
}

std::optional<std::uint64_t> Attributes::find(std::uint16_t kind) const {
  const auto found = std::ranges::find(extended, kind, &ExtendedCommunity::kind);
  return found != extended.end() ? std::optional{found->value()} : std::nullopt;
}

Mobility Attributes::mobility() const {
  const std::uint64_t value = find(community::mobility).value_or(0);
  return {(value & community::first_flag) != 0, static_cast<std::uint32_t>(value)};
}

std::optional<MacAddress> Attributes::router_mac() const {
  const std::optional<std::uint64_t> value = find(community::router_mac);
  return value ? std::optional{MacAddress::from_bits(byte_swapped(*value << 16))} : std::nullopt;
}

ExtendedCommunity community_of(Mobility mobility) {
  return ExtendedCommunity::of(community::mobility, (mobility.sticky ? community::first_flag : 0) | mobility.sequence);
}

ExtendedCommunity community_of(MacAddress router_mac) {
  return ExtendedCommunity::of(community::router_mac, byte_swapped(router_mac.bits()) >> 16);
}

std::string to_text(const AsPath& path) {
  std::vector<std::string> parts;
  for (const AsSegment& segment : path) {
    parts.push_back(segment.is_set ? fmt::format("{{{}}}", fmt::join(segment.numbers, ","))
                                   : fmt::format("{}", fmt::join(segment.numbers, " ")));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string to_text(const Esi& esi) { return fmt::format("{:02x}", fmt::join(esi, ":")); }

}  // namespace weft::bgp
