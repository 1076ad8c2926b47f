#include "config/switch_types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "transport/roce/headers.hpp"

namespace weft {
namespace {

IpAddress read_host_address(const Setting& setting) {
  const IpPrefix prefix = setting.parse(IpPrefix::parse);
  if (prefix != IpPrefix::host(prefix.address)) {
    setting.fail("expected one address, not a subnet; write " + to_text(prefix.address));
  }
  if (!prefix.address.is_host()) setting.fail(quote(setting.scalar) + " is not a unicast address");
  return prefix.address;
}

IpPrefix read_network(const Setting& setting) {
  const IpPrefix prefix = setting.parse(IpPrefix::parse);
  if (prefix != prefix.network())
    setting.fail("the prefix has host bits set; did you mean " + to_text(prefix.network()) + "?");
  return prefix;
}

MacAddress read_station_mac(const Setting& setting) {
  const MacAddress mac = setting.parse(MacAddress::parse);
  if (!mac.is_station()) {
    setting.fail(to_text(mac) +
                 " is a group address or zero; use one whose first byte is even, like 02:00:00:00:00:01");
  }
  return mac;
}

std::uint16_t read_partition_key(const Setting& setting) {
  const std::string text = lower_case(trimmed(setting.text()));
  const bool in_hex = text.starts_with("0x");
  std::uint16_t key = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data() + (in_hex ? 2 : 0), last, key, in_hex ? 16 : 10);
  if (error != std::errc{} || end != last || (key & ~roce::full_member) == 0) {
    setting.fail(quote(setting.scalar) +
                 " is not a partition key; use 0x0001 to 0x7fff, plus 0x8000 for a full member");
  }
  return key;
}

std::vector<IpAddress> read_loopbacks(const Setting& setting) {
  std::vector<IpAddress> loopbacks;
  for (const Setting& item : setting.items()) {
    const IpAddress address = read_host_address(item);
    if (address.is_ipv6_link_local()) item.fail("a link-local address cannot be reached from afar; use a global one");
    if (std::ranges::count(loopbacks, address) > 0) item.fail(to_text(address) + " is listed twice; remove one");
    loopbacks.push_back(address);
  }
  return loopbacks;
}

std::string read_representor(const Setting& setting) {
  std::string name = lower_case(setting.text());
  std::string_view rest = name;
  for (const std::string_view part : {"c", "pf", "vf", "sf"}) {
    const std::size_t end = std::min(rest.find_first_not_of("0123456789", part.size()), rest.size());
    if (rest.starts_with(part) && end > part.size()) rest.remove_prefix(end);
  }
  if (name.empty() || !rest.empty())
    setting.fail(quote(name) + " is not a representor; write it like vf0, pf0vf1 or sf2");
  return name;
}

std::optional<Lldp> read_lldp(const Setting& setting) {
  if (lower_case(trimmed(setting.text())) == "auto") return {};
  try {
    return setting.boolean() ? Lldp::on : Lldp::off;
  } catch (const InputError&) {
    setting.fail(quote(setting.scalar) + " is not true, false or auto");
  }
}

}  // namespace

const keys::Type<Rate>& speed_type() {
  static const auto type = keys::rate(Rate{10'000}, gbps(12'800));
  return type;
}

const keys::Type<IpAddress>& host_address_type() {
  static const auto type = keys::scalar("IP address", read_host_address);
  return type;
}

const keys::Type<IpPrefix>& network_type() {
  static const auto type = keys::scalar("prefix", read_network);
  return type;
}

const keys::Type<MacAddress>& station_mac_type() {
  static const auto type = keys::scalar("MAC address", read_station_mac);
  return type;
}

const keys::Type<Vni>& vni_type() {
  static constexpr keys::Integer range{1, Vni::highest};
  static const keys::Type<Vni> type{
      range.shape(), [](const Setting& setting) { return Vni{static_cast<std::uint32_t>(range.read(setting))}; },
      [](Vni vni) { return vni.value; }};
  return type;
}

const keys::Type<std::uint16_t>& partition_key_type() {
  static const keys::Type<std::uint16_t> type{keys::Shape::scalar("partition key like `0x8001`"), read_partition_key,
                                              [](std::uint16_t key) { return fmt::format("{:#06x}", key); }};
  return type;
}

keys::Type<std::vector<IpAddress>> loopbacks_type() {
  return {keys::Shape::list(host_address_type().shape()), read_loopbacks,
          [](const std::vector<IpAddress>& addresses) { return texts_of(addresses); }};
}

keys::Type<std::vector<VlanId>> trunk_type() {
  return keys::checked(keys::integer_list<VlanId>(vlan_ids), [](const Setting& trunk, const std::vector<VlanId>& ids) {
    if (ids.empty()) trunk.fail("the trunk carries no VLAN; list some, or remove the key");
  });
}

keys::Type<std::vector<std::uint16_t>> partition_keys_type() {
  return keys::checked(keys::list_of(partition_key_type()), [](const Setting& list, const auto& values) {
    constexpr std::size_t max_keys = 128;
    if (values.empty() || values.size() > max_keys) list.fail("list from 1 to 128 keys, like [0x8001]");
  });
}

keys::Type<std::string> representor_type() {
  return {keys::Shape::scalar("name like `vf0`, `pf0vf1` or `sf2`"), read_representor,
          [](const std::string& name) { return name; }};
}

keys::Type<std::optional<Lldp>> lldp_type() {
  return {keys::Shape::either({keys::Shape::boolean(), keys::Shape::choice({"auto"})}), read_lldp,
          [](std::optional<Lldp> lldp) { return lldp && lldp != Lldp::answers ? Json(lldp == Lldp::on) : Json(); }};
}

}  // namespace weft
