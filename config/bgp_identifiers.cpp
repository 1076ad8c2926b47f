#include "config/bgp_identifiers.hpp"

#include <fmt/core.h>
#include <bit>
#include <vector>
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
  constexpr std::uint64_t route_target_subtype = 0x02;
  return of(static_cast<std::uint16_t>(form << 8 | route_target_subtype), value);
}

RouterId router_id_of(const IpAddress& ipv4) { return load<Be32>(ipv4.octets().data()); }

std::string router_id_text(RouterId id) {
  return weft::to_text(IpAddress{std::bit_cast<Ipv4Octets>(byte_swapped(id))});
}

std::string to_text(Distinguisher rd) { return form_text(rd.bits >> 48, ExtendedCommunity{rd.bits}.value()); }

std::string to_text(ExtendedCommunity target) { return form_text(target.kind() >> 8, target.value()); }

}  // namespace weft::bgp
