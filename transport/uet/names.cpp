#include "transport/uet/names.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace weft::uet {
namespace {

std::string look_up(auto value, const char* otherwise, std::initializer_list<std::pair<unsigned, const char*>> names) {
  const auto number = static_cast<unsigned>(value);
  const auto found = std::ranges::find_if(names, [&](const auto& name) { return name.first == number; });
  return found != names.end() ? found->second : otherwise + std::to_string(number);
}

}  // namespace

// clang-format off
std::string name_of(const Pds& pds) {
  if (pds.type == PdsType::control) {
    return look_up(pds.control, "control ", {
        {0, "no-op"}, {1, "ACK request"}, {2, "clear"}, {3, "clear request"}, {4, "close"}, {5, "close request"},
        {6, "probe"}, {7, "credit"}, {8, "credit request"}, {9, "negotiation"}});
  }
  return look_up(pds.type, "type ", {
      {1, "encrypted"}, {2, "RUD request"}, {3, "ROD request"}, {4, "RUDI request"}, {5, "RUDI response"},
      {6, "UUD request"}, {7, "ACK"}, {8, "ACK_CC"}, {9, "ACK_CCX"}, {10, "NACK"}, {12, "NACK_CCX"},
      {13, "RUD request"}, {14, "ROD request"}});
}

std::string name_of(NextHeader next, const Ses& ses) {
  if (!is_request(next)) {
    return look_up(ses.kind, "response ", {
        {0, "default response"}, {1, "response"}, {2, "read data"}, {3, "no response yet"}});
  }
  return look_up(ses.opcode, "opcode ", {
      {0, "no-op"}, {1, "write"}, {2, "read"}, {3, "atomic"}, {4, "fetching atomic"}, {5, "send"},
      {6, "rendezvous send"}, {7, "datagram"}, {8, "deferrable send"}, {9, "tagged send"}, {0x0f, "abort"},
      {0x30, "tunnel frame"}, {0x31, "tunnel hello"}, {0x32, "tunnel welcome"}});
}

std::string to_text(NackCode code) {
  return look_up(code, "code_", {
      {0x01, "trimmed"}, {0x02, "trimmed_at_last_hop"}, {0x03, "trimmed_ack"}, {0x04, "no_connection"},
      {0x05, "no_congestion_context"}, {0x06, "no_bitmap"}, {0x07, "no_buffer"}, {0x08, "no_response_slot"},
      {0x09, "no_message_state"}, {0x0a, "no_resource"}, {0x0b, "beyond_window"}, {0x0d, "out_of_order"},
      {0x0e, "unknown_connection"}, {0x0f, "wrong_connection"}, {0x10, "closing"}, {0x11, "closing_in_error"},
      {0x12, "never_arrived"}, {0x13, "response_missing"}, {0x14, "ack_held_data"}, {0x15, "invalid_syn"},
      {0x16, "wrong_mode"}, {0x17, "new_start_psn"}, {0x18, "still_processing"}, {0x19, "unexpected_event"},
      {0x1a, "loss_inferred"}});
}

std::string to_text(ReturnCode code) {
  return look_up(code, "code_", {
      {0x00, "null"}, {0x01, "ok"}, {0x02, "bad_generation"}, {0x05, "no_match"}, {0x06, "unsupported_operation"},
      {0x07, "unsupported_size"}, {0x17, "not_permitted"}, {0x19, "bad_index"}, {0x1a, "bad_pid"}, {0x1b, "bad_job"},
      {0x1c, "bad_key"}, {0x1d, "bad_address"}, {0x1f, "undeliverable"}, {0x22, "too_long"}, {0x24, "dropped"}});
}
// clang-format on

}  // namespace weft::uet
