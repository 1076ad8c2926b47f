#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace weft::roce {

/// The top three bits of an opcode.
enum class Service : std::uint8_t { rc = 0x00, uc = 0x20, ud = 0x60, notification = 0x80 };

/// UC has RC's sends and writes, with its own top bits.
enum class Opcode : std::uint8_t {
  send_first = 0x00,
  send_middle = 0x01,
  send_last = 0x02,
  send_last_immediate = 0x03,
  send_only = 0x04,
  send_only_immediate = 0x05,
  write_first = 0x06,
  write_middle = 0x07,
  write_last = 0x08,
  write_last_immediate = 0x09,
  write_only = 0x0a,
  write_only_immediate = 0x0b,
  read_request = 0x0c,
  read_response_first = 0x0d,
  read_response_middle = 0x0e,
  read_response_last = 0x0f,
  read_response_only = 0x10,
  acknowledge = 0x11,
  atomic_acknowledge = 0x12,
  compare_swap = 0x13,
  fetch_add = 0x14,
  send_last_invalidate = 0x16,
  send_only_invalidate = 0x17,
  ud_send = 0x64,
  ud_send_immediate = 0x65,
  cnp = 0x81,
  // These opcodes are weft's own, from the range that is left to manufacturers.
  probe = 0xd0,
  probe_echo = 0xd1,
};

constexpr Service service_of(Opcode opcode) { return static_cast<Service>(static_cast<unsigned>(opcode) & 0xe0); }

constexpr Opcode in_service(Service service, Opcode reliable) {
  return static_cast<Opcode>(static_cast<unsigned>(service) | static_cast<unsigned>(reliable));
}

enum class Kind : std::uint8_t { unknown, send, write, read_request, atomic, read_response, acknowledge, cnp, probe };

/// What an opcode says about its packet.
struct Traits {
  enum Flag : std::uint16_t {
    first = 1 << 0,  // the first packet of its message; an Only packet is both first and last
    last = 1 << 1,
    payload = 1 << 2,
    // These flags name the extended headers, in wire order.
    deth = 1 << 3,
    reth = 1 << 4,
    atomic_eth = 1 << 5,
    aeth = 1 << 6,
    atomic_ack_eth = 1 << 7,
    immediate = 1 << 8,
    invalidate = 1 << 9,
  };

  Kind kind = Kind::unknown;
  std::uint8_t extended_size = 0;  // the bytes between the BTH and the payload
  std::uint16_t flags = 0;

  constexpr bool has(Flag flag) const { return (flags & flag) != 0; }
  constexpr bool is_response() const { return kind == Kind::read_response || kind == Kind::acknowledge; }
};

inline constexpr std::array<Traits, 256> opcode_traits = [] {
  using enum Opcode;
  using enum Traits::Flag;
  constexpr unsigned only = first | last;
  std::array<Traits, 256> table{};
  const auto define = [&](Opcode opcode, Kind kind, unsigned flags) {
    const auto size_if = [&](unsigned flag, unsigned size) { return (flags & flag) != 0 ? size : 0; };
    const unsigned size = size_if(deth | atomic_ack_eth, 8) + size_if(reth, 16) + size_if(atomic_eth, 28) +
                          size_if(aeth, 4) + size_if(immediate | invalidate, 4) + (kind == Kind::cnp ? 16 : 0);
    const Traits traits{kind, static_cast<std::uint8_t>(size), static_cast<std::uint16_t>(flags)};
    const auto code = static_cast<unsigned>(opcode);
    table[code] = traits;
    if (opcode <= write_only_immediate) table[static_cast<unsigned>(in_service(Service::uc, opcode))] = traits;
  };
  define(send_first, Kind::send, payload | first);
  define(send_middle, Kind::send, payload);
  define(send_last, Kind::send, payload | last);
  define(send_last_immediate, Kind::send, payload | last | immediate);
  define(send_only, Kind::send, payload | only);
  define(send_only_immediate, Kind::send, payload | only | immediate);
  define(write_first, Kind::write, payload | first | reth);
  define(write_middle, Kind::write, payload);
  define(write_last, Kind::write, payload | last);
  define(write_last_immediate, Kind::write, payload | last | immediate);
  define(write_only, Kind::write, payload | only | reth);
  define(write_only_immediate, Kind::write, payload | only | reth | immediate);
  define(read_request, Kind::read_request, only | reth);
  define(read_response_first, Kind::read_response, payload | first | aeth);
  define(read_response_middle, Kind::read_response, payload);
  define(read_response_last, Kind::read_response, payload | last | aeth);
  define(read_response_only, Kind::read_response, payload | only | aeth);
  define(acknowledge, Kind::acknowledge, only | aeth);
  define(atomic_acknowledge, Kind::acknowledge, only | aeth | atomic_ack_eth);
  define(compare_swap, Kind::atomic, only | atomic_eth);
  define(fetch_add, Kind::atomic, only | atomic_eth);
  define(send_last_invalidate, Kind::send, payload | last | invalidate);
  define(send_only_invalidate, Kind::send, payload | only | invalidate);
  define(ud_send, Kind::send, payload | only | deth);
  define(ud_send_immediate, Kind::send, payload | only | deth | immediate);
  define(cnp, Kind::cnp, only);
  define(probe, Kind::probe, only);
  define(probe_echo, Kind::probe, only);
  return table;
}();

constexpr const Traits& traits_of(Opcode opcode) { return opcode_traits[static_cast<std::uint8_t>(opcode)]; }

/// The opcode's name, such as "RC write first".
std::string to_text(Opcode opcode);

}  // namespace weft::roce
