#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/json.hpp"
#include "net/address.hpp"
#include "net/priority.hpp"

// LLDP (802.1AB), with the DCBX TLVs of 802.1Q annex D by which neighbours tell each other what is lossless.
namespace weft::lldp {

inline constexpr MacAddress nearest_bridge{{0x01, 0x80, 0xc2, 0, 0, 0x0e}};

struct Ets {
  static constexpr std::uint8_t weighted = 2;  // an algorithm; 0 is strict priority

  bool willing = false;
  PerPriority<std::uint8_t> classes{};
  PerPriority<std::uint8_t> percent{};  // by traffic class, as `algorithms` is
  PerPriority<std::uint8_t> algorithms{};

  bool operator==(const Ets&) const = default;
};

struct Pfc {
  bool willing = false;
  std::uint8_t capability = priority_count;
  PrioritySet enabled;

  bool operator==(const Pfc&) const = default;
};

struct Application {
  static constexpr std::uint8_t udp_port = 3;
  static constexpr std::uint8_t any_port = 4;
  static constexpr std::uint8_t dscp = 5;

  Priority priority = 0;
  std::uint8_t selector = 0;
  std::uint16_t protocol = 0;

  bool operator==(const Application&) const = default;
};

/// An LLDPDU. Its texts are printable ASCII, whatever the frame held.
struct Message {
  std::string chassis;
  std::string port;
  std::optional<std::uint16_t> seconds_to_live;
  std::string name;
  std::string port_description;
  std::optional<std::uint16_t> max_frame_size;
  std::optional<Ets> ets;
  std::optional<Ets> ets_recommendation;
  std::optional<Pfc> pfc;
  std::optional<std::vector<Application>> applications;

  bool has_mandatory_tlvs() const { return !chassis.empty() && !port.empty() && seconds_to_live; }
  bool operator==(const Message&) const = default;
};

/// Reads what follows the EtherType. Returns false if that ends inside a TLV, or a DCBX TLV is too short; `message`
/// then has what came before.
bool read(ByteView bytes, Message& message);

/// A message as a whole frame. Its chassis must be a MAC address, and its port a name.
std::vector<std::uint8_t> frame_of(const Message& message, MacAddress source);

/// A JSON object with a key for each of the message's DCBX TLVs.
Json describe_dcbx(const Message& message);

}  // namespace weft::lldp
