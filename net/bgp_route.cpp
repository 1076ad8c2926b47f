#include "net/bgp_route.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace weft::bgp {
namespace {

/// Route targets and distinguishers have the same three forms (RFC 4364 §4.2).
enum class Form : std::uint8_t { short_as, ipv4, long_as };

std::pair<std::uint64_t, std::uint64_t> parse_form_and_value(std::string_view text) {
  const auto form = [](Form which) { return static_cast<std::uint64_t>(which); };
  const std::vector<std::string_view> parts = split(trimmed(text), ':');
  constexpr std::uint64_t none = ~std::uint64_t{0};
  const std::uint64_t number = parts.size() == 2 ? parse_unsigned(parts[1]).value_or(none) : none;
  const std::uint64_t as = parts.size() == 2 ? parse_unsigned(parts[0]).value_or(none) : none;
  if (as <= 0xffff && number <= 0xffff'ffff) return {form(Form::short_as), as << 32 | number};
  if (as <= 0xffff'ffff && number <= 0xffff) return {form(Form::long_as), as << 16 | number};
  if (number <= 0xffff && parts[0].find('.') != std::string_view::npos) {
    return {form(Form::ipv4), std::uint64_t{router_id_of(IpAddress::parse(parts[0]))} << 16 | number};
  }
  throw InputError{quote(text) + " is not AS:NUMBER or ADDRESS:NUMBER; write it like 65001:100. After an address, or " +
                   "an AS above 65535, the number is at most 65535"};
}

std::string form_text(std::uint64_t form, std::uint64_t value) {
  const auto high = static_cast<std::uint32_t>(value >> 16);
  if (form == static_cast<std::uint64_t>(Form::short_as)) return fmt::format("{}:{}", value >> 32, value & 0xffff'ffff);
  if (form == static_cast<std::uint64_t>(Form::ipv4)) return fmt::format("{}:{}", router_id_text(high), value & 0xffff);
  return fmt::format("{}:{}", high, value & 0xffff);
}

}  // namespace

Distinguisher Distinguisher::parse(std::string_view text) {
  const auto [form, value] = parse_form_and_value(text);
  return {form << 48 | value};
}

ExtendedCommunity ExtendedCommunity::parse_target(std::string_view text) {
  const auto [form, value] = parse_form_and_value(text);
  return of(static_cast<std::uint16_t>(form << 8 | community::as_target), value);
}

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

RouterId router_id_of(const IpAddress& ipv4) { return load<Be32>(ipv4.octets().data()); }

std::string router_id_text(RouterId id) {
  return weft::to_text(IpAddress{std::bit_cast<Ipv4Octets>(byte_swapped(id))});
}

std::string to_text(Distinguisher rd) { return form_text(rd.bits >> 48, ExtendedCommunity{rd.bits}.value()); }

std::string to_text(ExtendedCommunity target) { return form_text(target.kind() >> 8, target.value()); }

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
