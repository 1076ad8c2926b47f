#pragma once

#include <stdexcept>
#include <string>

#include "control/bgp/route.hpp"

// BGP's messages (RFC 4271 §4) other than UPDATE, which update.hpp has.
namespace weft::bgp {

inline constexpr std::size_t header_size = 19;
inline constexpr std::size_t max_message_size = 4096;

enum class MessageType : std::uint8_t { open = 1, update, notification, keepalive, route_refresh };

/// A NOTIFICATION's code in the high byte, and its subcode in the low one.
enum class Error : std::uint16_t {
  bad_marker = 0x0101,
  bad_length,
  bad_type,
  bad_open = 0x0200,
  bad_version,
  bad_peer_as,
  bad_router_id,
  bad_parameter,
  bad_hold_time = 0x0206,
  missing_capability,
  bad_attribute_list = 0x0301,
  unknown_well_known,
  bad_attribute_flags = 0x0304,
  bad_optional_attribute = 0x0309,
  bad_network,
  hold_expired = 0x0400,
  fsm_error = 0x0500,
  too_many_routes = 0x0601,
  shutdown,
  deconfigured,
  reset,
  rejected,
  configuration_change,
  collision,
  out_of_resources,
  hard_reset,
  send_hold_expired = 0x0800,
};

struct Notification {
  Error error{};
  Octets data{};
};

/// An error that ends a connection with a NOTIFICATION. Its text adds what the NOTIFICATION cannot say.
struct SessionError : std::runtime_error {
  explicit SessionError(Error error, const std::string& detail = {}, Octets data = {})
      : std::runtime_error{detail}, notification{error, std::move(data)} {}
  Notification notification;
};

struct Message {
  MessageType type;
  ByteView body;
};

struct Open {
  Asn asn = 0;
  std::uint16_t hold_seconds = 0;
  RouterId id = 0;
  AfiSet families{};
  bool four_octet_asns = true;
  bool refresh = true;
  bool ipv4_by_ipv6 = false;  // RFC 8950
};

/// The first message of a stream, once all of it is there. This function and the readers below throw SessionError.
std::optional<Message> first_message(ByteView stream);

Open read_open(ByteView body);
Notification read_notification(ByteView body);
/// The family whose routes a ROUTE-REFRESH asks for again, if it is a request and weft has that family.
std::optional<Afi> read_route_refresh(ByteView body);

/// The writers append to `out`.
void write_message(Octets& out, MessageType type, ByteView body = {});
void write_open(Octets& out, const Open& open);
void write_notification(Octets& out, const Notification& notification);

std::optional<Afi> afi_of(std::uint16_t afi, std::uint8_t safi);
std::uint16_t afi_number(Afi afi);
std::uint8_t safi_number(Afi afi);

/// A NOTIFICATION as text, such as "shutdown (6/2)", with any words that came in it.
std::string to_text(const Notification& notification);

}  // namespace weft::bgp
