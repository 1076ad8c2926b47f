#include "control/bgp/message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "net/byte_fields.hpp"

namespace weft::bgp {
namespace {

constexpr std::uint8_t version = 4;
constexpr std::size_t marker_size = 16;
constexpr std::uint8_t capabilities_parameter = 2;
constexpr std::uint8_t long_parameters = 255;  // RFC 9072

namespace capability {
constexpr std::uint8_t multiprotocol = 1;
constexpr std::uint8_t route_refresh = 2;
constexpr std::uint8_t extended_next_hop = 5;
constexpr std::uint8_t four_octet_asns = 65;
}  // namespace capability

bool fits_type(MessageType type, std::size_t body_size) {
  switch (type) {
    case MessageType::open: return body_size >= 10;
    case MessageType::update: return body_size >= 4;
    case MessageType::notification: return body_size >= 2;
    case MessageType::keepalive: return body_size == 0;
    case MessageType::route_refresh: return body_size >= 4;
  }
  throw SessionError{Error::bad_type, {}, {static_cast<std::uint8_t>(type)}};
}

/// Returns whether the capabilities name any address family.
bool read_capabilities(ByteReader list, Open& open) {
  bool names_family = false;
  while (!list.empty()) {
    const std::uint8_t code = list.u8();
    ByteReader value{list.take(list.u8())};
    if (code == capability::multiprotocol) {
      const std::uint16_t afi = value.u16();
      if (const auto known = afi_of(afi, static_cast<std::uint8_t>(value.u16()))) open.families.add(*known);
      names_family = true;
    }
    if (code == capability::route_refresh) open.refresh = true;
    if (code == capability::four_octet_asns) {
      open.four_octet_asns = true;
      open.asn = value.u32();
    }
    while (code == capability::extended_next_hop && !value.empty()) {
      const std::uint32_t family = value.u32();
      open.ipv4_by_ipv6 |= value.u16() == afi_number(Afi::ipv6) && family == 0x0001'0001;
    }
  }
  return names_family;
}

}  // namespace

std::optional<Afi> afi_of(std::uint16_t afi, std::uint8_t safi) {
  const auto* found =
      std::ranges::find_if(all_afis, [&](Afi each) { return afi_number(each) == afi && safi_number(each) == safi; });
  return found != all_afis.end() ? std::optional{*found} : std::nullopt;
}

std::uint16_t afi_number(Afi afi) { return afi == Afi::ipv4 ? 1 : afi == Afi::ipv6 ? 2 : 25; }
std::uint8_t safi_number(Afi afi) { return afi == Afi::evpn ? 70 : 1; }

std::optional<Message> first_message(ByteView stream) {
  if (stream.size() < header_size) return {};
  ByteReader header{stream};
  if (std::ranges::count(header.take(marker_size), 0xff) != marker_size) throw SessionError{Error::bad_marker};
  const std::size_t length = header.u16();
  const auto type = static_cast<MessageType>(header.u8());
  if (length < header_size || length > max_message_size || !fits_type(type, length - header_size)) {
    throw SessionError{Error::bad_length, {}, {stream[marker_size], stream[marker_size + 1]}};
  }
  if (stream.size() < length) return {};
  return Message{type, header.take(length - header_size)};
}

Open read_open(ByteView body) try {
  ByteReader fields{body};
  if (fields.u8() != version) throw SessionError{Error::bad_version, {}, {0, version}};
  Open open{.asn = fields.u16(),
            .hold_seconds = fields.u16(),
            .id = fields.u32(),
            .four_octet_asns = false,
            .refresh = false};
  std::size_t size = fields.u8();
  const bool is_long = size == long_parameters && ByteReader{fields}.u8() == long_parameters;
  if (is_long) size = fields.u24() & 0xffff;
  ByteReader parameters{fields.take(size)};
  fields.expect_end();
  bool names_family = false;
  while (!parameters.empty()) {
    if (parameters.u8() != capabilities_parameter) throw SessionError{Error::bad_parameter};
    names_family |= read_capabilities(ByteReader{parameters.take(is_long ? parameters.u16() : parameters.u8())}, open);
  }
  if (!names_family) open.families.add(Afi::ipv4);
  if (open.hold_seconds == 1 || open.hold_seconds == 2) throw SessionError{Error::bad_hold_time};
  if (open.id == 0) throw SessionError{Error::bad_router_id};
  return open;
} catch (const Malformed&) {
  throw SessionError{Error::bad_open, "its parameters are cut short"};
}

Notification read_notification(ByteView body) {
  return {static_cast<Error>(ByteReader{body}.u16()), {body.begin() + 2, body.end()}};
}

std::optional<Afi> read_route_refresh(ByteView body) {
  const bool is_request = body[2] == 0;
  return is_request ? afi_of(ByteReader{body}.u16(), body[3]) : std::nullopt;
}

void write_message(Octets& out, MessageType type, ByteView body) {
  out.insert(out.end(), marker_size, 0xff);
  ByteWriter{out}.u16(header_size + body.size()).u8(static_cast<std::uint8_t>(type)).bytes(body);
}

void write_open(Octets& out, const Open& open) {
  Octets capabilities;
  ByteWriter list{capabilities};
  for (const Afi afi : all_afis) {
    if (open.families.has(afi)) list.u8(capability::multiprotocol).u8(4).u16(afi_number(afi)).u16(safi_number(afi));
  }
  if (open.refresh) list.u8(capability::route_refresh).u8(0);
  if (open.ipv4_by_ipv6) list.u8(capability::extended_next_hop).u8(6).u16(1).u16(1).u16(afi_number(Afi::ipv6));
  if (open.four_octet_asns) list.u8(capability::four_octet_asns).u8(4).u32(open.asn);
  Octets body;
  ByteWriter fields{body};
  fields.u8(version).u16(open.asn <= 0xffff ? open.asn : as_trans).u16(open.hold_seconds).u32(open.id);
  fields.u8(capabilities.size() + 2).u8(capabilities_parameter).u8(capabilities.size()).bytes(capabilities);
  write_message(out, MessageType::open, body);
}

void write_notification(Octets& out, const Notification& notification) {
  Octets body;
  ByteWriter{body}.u16(static_cast<std::uint16_t>(notification.error)).bytes(notification.data);
  body.resize(std::min(body.size(), max_message_size - header_size));
  write_message(out, MessageType::notification, body);
}

std::string to_text(const Notification& notification) {
  const auto& [error, data] = notification;
  // A hard reset wraps the real cause (RFC 8538).
  if (error == Error::hard_reset && data.size() >= 2 && read_notification(data).error != Error::hard_reset) {
    return to_text(read_notification(data));
  }
  static const std::map<Error, std::string> names{{Error::bad_marker, "bad marker"},
                                                  {Error::bad_length, "bad message length"},
                                                  {Error::bad_type, "bad message type"},
                                                  {Error::bad_version, "unsupported version"},
                                                  {Error::bad_peer_as, "bad peer AS"},
                                                  {Error::bad_router_id, "bad router id"},
                                                  {Error::bad_hold_time, "unacceptable hold time"},
                                                  {Error::missing_capability, "unsupported capability"},
                                                  {Error::too_many_routes, "too many routes"},
                                                  {Error::shutdown, "shutdown"},
                                                  {Error::deconfigured, "peer deconfigured"},
                                                  {Error::reset, "administrative reset"},
                                                  {Error::rejected, "connection rejected"},
                                                  {Error::configuration_change, "configuration change"},
                                                  {Error::collision, "connection collision"},
                                                  {Error::out_of_resources, "out of resources"}};
  constexpr std::array kinds{"error",       "bad header", "bad OPEN",    "bad UPDATE",        "hold timer expired",
                             "out of turn", "cease",      "bad refresh", "send timer expired"};
  const auto number = static_cast<std::size_t>(error);
  const auto name = names.find(error);
  std::string text = fmt::format(
      "{} ({}/{})", name != names.end() ? name->second : kinds[number >> 8 < kinds.size() ? number >> 8 : 0],
      number >> 8, number & 0xff);
  // A shutdown or a reset may carry the operator's words (RFC 9003).
  if ((error == Error::shutdown || error == Error::reset) && data.size() > 1 && data[0] > 0 && data[0] < data.size()) {
    text += ": " + quote({reinterpret_cast<const char*>(&data[1]), data[0]});
  }
  return text;
}

}  // namespace weft::bgp
