#pragma once

#include <array>
#include <cstdint>

#include "base/serial_number.hpp"
#include "net/trimming.hpp"

// The headers of Ultra Ethernet Transport 1.0, as values. layout.hpp says where each field lies.
namespace weft::uet {

inline constexpr std::size_t crc_size = 4;

using Psn = SerialNumber<32>;
/// Names a connection at one of its ends. Zero is never given out.
using PdcId = std::uint16_t;
/// The UDP source port, which switches hash to choose a path.
using Entropy = std::uint16_t;

/// Cumulative byte counts go on the wire in these units.
using Units = SerialNumber<24>;
inline constexpr Bytes unit_size{256};
constexpr std::int64_t units_for(Bytes size) { return (size.count + unit_size.count - 1) / unit_size.count; }

/// The receive window goes on the wire in steps of this many PSNs.
inline constexpr std::int32_t window_step = 128;
inline constexpr std::int32_t window_until_told = 8 * window_step;
inline constexpr std::int32_t sack_span = 64;
inline constexpr Duration service_time_unit{128};
inline constexpr std::uint16_t service_time_too_long = 0xffff;
inline constexpr std::uint8_t max_back_pressure = 127;

/// The longest that a receiver delays an ACK. UET has no such timer, but without one a slow flow's packets would
/// seem lost.
constexpr Duration ack_delay(Duration base_rtt) { return base_rtt / 2; }

enum class PdsType : std::uint8_t {
  encrypted = 1,
  rud,
  rod,
  rudi_request,
  rudi_response,
  uud,
  ack,
  ack_cc,
  ack_ccx,
  nack,
  control,
  nack_ccx,
  rud_cc,
  rod_cc,
};

enum class NextHeader : std::uint8_t {
  none,
  small_request,
  medium_request,
  request,
  response,
  data_response,
  small_data_response,
};

enum class ControlType : std::uint8_t {
  no_op,
  ack_request,
  clear,
  clear_request,
  close,
  close_request,
  probe,
  credit,
  credit_request,
  negotiation,
};

/// What an ACK asks of the sender.
enum class TargetRequest : std::uint8_t { none, clear, close };
enum class CcType : std::uint8_t { nscc, credit };

enum class NackCode : std::uint8_t {
  trimmed = 0x01,
  trimmed_at_last_hop = 0x02,
  trimmed_ack = 0x03,
  no_connection = 0x04,
  no_congestion_context = 0x05,
  no_bitmap = 0x06,
  no_buffer = 0x07,
  no_response_slot = 0x08,
  no_message_state = 0x09,
  no_resource = 0x0a,
  beyond_window = 0x0b,
  out_of_order = 0x0d,
  unknown_connection = 0x0e,
  wrong_connection = 0x0f,
  closing = 0x10,
  closing_in_error = 0x11,
  never_arrived = 0x12,
  response_missing = 0x13,
  ack_held_data = 0x14,
  invalid_syn = 0x15,
  wrong_mode = 0x16,
  new_start_psn = 0x17,
  still_processing = 0x18,
  unexpected_event = 0x19,
  loss_inferred = 0x1a,
};

/// Any PDS header. Its type says which fields mean anything.
struct Pds {
  PdsType type = PdsType::rud;
  NextHeader next = NextHeader::none;
  ControlType control = ControlType::no_op;
  bool marked = false;
  bool resent = false;
  bool ack_request = false;
  bool syn = false;
  bool probe = false;
  bool for_rudi = false;
  bool is_rod = false;  // set in a control packet of an ordered connection
  bool reserved_pool = false;
  TargetRequest request = TargetRequest::none;
  NackCode nack_code{};
  std::uint8_t vendor_code = 0;
  Psn psn{};                // an ACK's is cumulative, and RUDI's is a packet id
  std::int16_t offset = 0;  // from `psn`: to CLEAR_PSN in a request, and to the packet answered in an ACK
  std::uint16_t probe_opaque = 0;
  PdcId source = 0;
  PdcId destination = 0;
  std::uint16_t psn_offset = 0;  // the distance from Start_PSN, in a packet with `syn`
  std::uint32_t payload = 0;     // the value that a NACK or a control packet carries
  std::uint8_t ccc_id = 0;
  Units credit{};  // the target in a request, and the grant in an ACK

  CcType cc_type = CcType::nscc;
  std::uint8_t cc_flags = 0;
  std::uint8_t window_steps = 0;  // the receive window, in window_step; 0 is no limit
  std::int16_t sack_offset = 0;
  std::uint64_t sack = 0;
  std::uint16_t service_time = 0;
  bool restore_window = false;
  std::uint8_t back_pressure = 0;
  Units received{};
  std::uint16_t out_of_order = 0;

  constexpr bool is_ordered() const { return type == PdsType::rod || type == PdsType::rod_cc; }
  constexpr bool asks_for_credit() const { return type == PdsType::rud_cc || type == PdsType::rod_cc; }
  /// Whether the packet is a request on a connection.
  constexpr bool is_request() const { return type == PdsType::rud || type == PdsType::rod || asks_for_credit(); }
  constexpr bool is_ack() const { return type >= PdsType::ack && type <= PdsType::ack_ccx; }
  constexpr bool is_nack() const { return type == PdsType::nack || type == PdsType::nack_ccx; }
  constexpr bool is_control(ControlType which) const { return type == PdsType::control && control == which; }
  constexpr Psn start_psn() const { return psn - psn_offset; }
};

enum class Opcode : std::uint8_t {
  no_op = 0,
  write = 1,
  read = 2,
  send = 5,
  datagram = 7,
  tagged_send = 9,
  // The vendor range. These are weft's, for its edge transport.
  tunnel_frame = 0x30,
  tunnel_hello = 0x31,
  tunnel_welcome = 0x32,
};

enum class ResponseKind : std::uint8_t { by_default, explicit_answer, with_data, none_yet };

enum class ReturnCode : std::uint8_t {
  null = 0x00,
  ok = 0x01,
  no_match = 0x05,
  unsupported_operation = 0x06,
  unsupported_size = 0x07,
  not_permitted = 0x17,
  bad_key = 0x1c,
  bad_address = 0x1d,
  undeliverable = 0x1f,
  too_long = 0x22,
};

/// Any SES header. The PDS header's `next` says which fields mean anything.
struct Ses {
  Opcode opcode = Opcode::no_op;
  std::uint8_t version = 0;
  bool delivery_complete = false;
  bool initiator_error = false;
  bool relative = false;
  bool has_header_data = false;
  bool last = false;
  bool first = false;
  std::uint8_t generation = 0;
  std::uint16_t message_id = 0;
  std::uint32_t job = 0;
  std::uint16_t process = 0;
  std::uint16_t resource = 0;
  std::uint64_t buffer_offset = 0;
  std::uint32_t initiator = 0;
  std::uint64_t match_bits = 0;
  std::uint64_t header_data = 0;
  std::uint16_t payload_length = 0;
  std::uint32_t message_offset = 0;
  std::uint32_t length = 0;  // the whole request's length; in a response, the bytes accepted

  std::uint8_t list = 0;
  ResponseKind kind = ResponseKind::by_default;
  ReturnCode code = ReturnCode::null;
  std::uint16_t read_message_id = 0;
};

/// The size of a PDS header; zero for a type that weft cannot read.
constexpr std::size_t size_of(PdsType type) {
  constexpr std::array<std::uint8_t, 32> sizes{0, 0, 12, 12, 8, 8, 4, 12, 32, 40, 16, 16, 32, 16, 16};
  return sizes[static_cast<std::size_t>(type)];
}

/// The size of an SES header; zero for `none`, and for a value that is not assigned.
constexpr std::size_t size_of(NextHeader next) {
  constexpr std::array<std::uint8_t, 16> sizes{0, 20, 32, 44, 12, 20, 12};
  return sizes[static_cast<std::size_t>(next)];
}

constexpr bool is_request(NextHeader next) { return next >= NextHeader::small_request && next <= NextHeader::request; }

}  // namespace weft::uet
