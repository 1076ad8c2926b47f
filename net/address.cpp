#include "net/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <tuple>

#include "base/text.hpp"
#include "base/wire.hpp"

namespace weft {

MacAddress MacAddress::parse(std::string_view text) {
  const auto refuse = [&] {
    return InputError{quote(text) + " is not a MAC address; write six hex bytes, like \"02:00:00:00:00:01\""};
  };
  const std::size_t first_separator = text.find_first_of(":-.");
  if (first_separator == std::string_view::npos) throw refuse();
  const char separator = text[first_separator];
  const std::size_t group_bytes = separator == '.' ? 2 : 1;
  const std::vector<std::string_view> groups = split(trimmed(text), separator);
  if (groups.size() * group_bytes != sizeof(MacAddress)) throw refuse();

  MacAddress mac{};
  std::size_t next = 0;
  for (const std::string_view group : groups) {
    unsigned value = 0;
    const auto [end, error] = std::from_chars(group.begin(), group.end(), value, 16);
    if (error != std::errc{} || end != group.end() || group.size() > 2 * group_bytes) throw refuse();
    if (group_bytes == 2) mac.octets[next++] = static_cast<std::uint8_t>(value >> 8);
    mac.octets[next++] = static_cast<std::uint8_t>(value);
  }
  return mac;
}

IpAddress IpAddress::parse(std::string_view text) {
  const std::string terminated{trimmed(text)};
  if (terminated.find('\0') == std::string::npos) {
    if (Ipv4Octets octets; inet_pton(AF_INET, terminated.c_str(), octets.data()) == 1) return octets;
    if (Ipv6Octets octets; inet_pton(AF_INET6, terminated.c_str(), octets.data()) == 1) return octets;
  }
  throw InputError{quote(text) + " is not an IP address; write it like 10.0.0.1 or 2001:db8::1"};
}

IpAddress IpAddress::link_local_for(MacAddress mac) {
  const auto& m = mac.octets;
  const auto first = static_cast<std::uint8_t>(m[0] ^ 2);
  return Ipv6Octets{0xfe, 0x80, 0, 0, 0, 0, 0, 0, first, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5]};
}

std::strong_ordering IpAddress::operator<=>(const IpAddress& other) const {
  const auto rank = [](const IpAddress& address) {
    return std::tuple{address.family_, byte_swapped(address.words_[0]), byte_swapped(address.words_[1])};
  };
  return rank(*this) <=> rank(other);
}

IpPrefix IpPrefix::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const IpAddress address = IpAddress::parse(text.substr(0, slash));
  if (slash == std::string_view::npos) return host(address);
  const auto length = parse_unsigned(trimmed(text.substr(slash + 1)));
  if (!length || *length > address.bit_count()) {
    throw InputError{quote(text) + " has a bad prefix length; write a number from 0 to " +
                     std::to_string(address.bit_count()) + " after the slash"};
  }
  return {address, static_cast<unsigned>(*length)};
}

IpPrefix IpPrefix::network() const {
  Ipv6Octets octets = address.ipv6();
  for (unsigned i = 0; i < octets.size(); ++i) {
    const unsigned kept = std::min(8U, length - std::min(length, 8 * i));
    octets[i] &= static_cast<std::uint8_t>(0xff00 >> kept);
  }
  return {address.is_ipv4() ? IpAddress{load<Ipv4Octets>(octets.data())} : IpAddress{octets}, length};
}

std::string to_text(MacAddress mac) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const std::uint8_t octet : mac.octets) text += {':', digits[octet >> 4], digits[octet & 0xf]};
  return text.substr(1);
}

std::string to_text(const IpAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.is_ipv4() ? AF_INET : AF_INET6, address.octets().data(), text.data(), text.size());
  return text.data();
}

std::string to_text(const IpPrefix& prefix) { return to_text(prefix.address) + "/" + std::to_string(prefix.length); }

}  // namespace weft
