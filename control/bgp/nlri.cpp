#include "control/bgp/nlri.hpp"

#include <algorithm>

namespace weft::bgp {
namespace {

constexpr std::size_t mac_bits = 48;
constexpr std::size_t label_size = 3;

void set_prefix(RouteKey& key, const IpAddress& address, std::uint8_t length) {
  if (length > address.bit_count()) throw Malformed{};
  key.address = IpPrefix{address, length}.network().address;
  key.length = length;
}

RouteKey read_unicast(ByteReader& list, Afi afi) {
  const std::uint8_t length = list.u8();
  if (length > 8 * sizeof(Ipv6Octets)) throw Malformed{};
  Ipv6Octets octets{};
  std::ranges::copy(list.take((length + 7) / 8), octets.begin());
  RouteKey key;
  set_prefix(key, afi == Afi::ipv4 ? IpAddress{load<Ipv4Octets>(octets.data())} : IpAddress{octets}, length);
  return key;
}

/// Reads a length in bits and an address, which only a MAC route may leave out.
void read_whole_address(ByteReader& fields, RouteKey& key) {
  key.length = fields.u8();
  if (key.length % 8 != 0) throw Malformed{};
  if (key.length != 0 || key.type != RouteType::mac_ip) key.address = fields.address(key.length / 8);
}

RouteKey read_evpn(ByteReader fields, RouteType type, NlriFields& details) {
  RouteKey key{.type = type, .rd = {fields.u64()}};
  if (type == RouteType::auto_discovery || type == RouteType::ethernet_segment) key.id = fields.take_as<Esi>();
  if (type == RouteType::mac_ip || type == RouteType::ip_prefix) details.esi = fields.take_as<Esi>();
  if (type != RouteType::ethernet_segment) key.tag = fields.u32();
  if (type == RouteType::mac_ip) {
    if (fields.u8() != mac_bits) throw Malformed{};
    store(key.id.data(), fields.take_as<MacAddress>());
  }
  if (type == RouteType::ip_prefix) {
    // Only the route's size tells its family.
    const std::uint8_t length = fields.u8();
    const std::size_t size = (fields.size() - label_size) / 2;
    set_prefix(key, fields.address(size), length);
    details.gateway = fields.address(size);
  } else if (type != RouteType::auto_discovery) {
    read_whole_address(fields, key);
  }
  if (type != RouteType::inclusive_multicast && type != RouteType::ethernet_segment) details.label = fields.u24();
  if (type == RouteType::mac_ip && !fields.empty()) details.second_label = fields.u24();
  fields.expect_end();
  return key;
}

void write_evpn(ByteWriter fields, const RouteKey& key, const NlriFields& details) {
  const RouteType type = key.type;
  fields.u64(key.rd.bits);
  if (type != RouteType::inclusive_multicast) {
    fields.bytes(type == RouteType::auto_discovery || type == RouteType::ethernet_segment ? key.id : details.esi);
  }
  if (type != RouteType::ethernet_segment) fields.u32(key.tag);
  if (type == RouteType::mac_ip) fields.u8(mac_bits).bytes(key.mac().octets);
  if (type != RouteType::auto_discovery) fields.u8(key.length);
  if (type == RouteType::ip_prefix || key.length > 0) fields.bytes(key.address.octets());
  if (type == RouteType::ip_prefix) fields.bytes(ByteView{details.gateway.ipv6()}.first(key.address.octets().size()));
  if (type != RouteType::inclusive_multicast && type != RouteType::ethernet_segment) fields.u24(details.label);
  if (type == RouteType::mac_ip && details.second_label) fields.u24(*details.second_label);
}

}  // namespace

std::optional<RouteKey> read_route(ByteReader& list, Afi afi, NlriFields& details) {
  if (afi != Afi::evpn) return read_unicast(list, afi);
  const auto type = static_cast<RouteType>(list.u8());
  const ByteReader fields{list.take(list.u8())};
  if (type < RouteType::auto_discovery || type > RouteType::ip_prefix) return {};
  return read_evpn(fields, type, details);
}

void write_route(Octets& out, const RouteKey& key, const NlriFields& details) {
  if (key.type == RouteType::unicast) {
    ByteWriter{out}.u8(key.length).bytes(key.address.octets().first((key.length + 7) / 8));
    return;
  }
  ByteWriter{out}.u8(static_cast<std::uint8_t>(key.type)).u8(0);
  const std::size_t start = out.size();
  write_evpn(ByteWriter{out}, key, details);
  out[start - 1] = static_cast<std::uint8_t>(out.size() - start);
}

}  // namespace weft::bgp
