#include <nlohmann/json.hpp>

#include "cli/decode/layers.hpp"
#include "transport/roce/frame.hpp"
#include "transport/roce/icrc.hpp"

namespace weft::decode {
namespace {

using roce::Traits;

const char* meaning_of(std::uint8_t code) {
  namespace syndrome = roce::syndrome;
  if ((code & syndrome::type_mask) == 0) return "ack";
  if ((code & syndrome::type_mask) == syndrome::receiver_not_ready) return "rnr_nak";
  switch (code) {
    case syndrome::sequence_error: return "nak_sequence_error";
    case syndrome::invalid_request: return "nak_invalid_request";
    case syndrome::remote_access_error: return "nak_remote_access_error";
    case syndrome::remote_operation_error: return "nak_remote_operation_error";
    default: return "reserved";
  }
}

/// InfiniBand volume 1, §9.7.5.2.8: from code 2 on, the waits are 20 and 30 us, doubling every second code. 0 is the
/// longest.
unsigned rnr_wait_us(std::uint8_t syndrome) {
  const unsigned code = syndrome & ~unsigned{roce::syndrome::type_mask};
  const unsigned step = code == 0 ? 32 : code;
  return step == 1 ? 10 : (step % 2 == 0 ? 10U : 15U) << step / 2;
}

void add_extended_headers(Json& fields, const roce::Headers& headers) {
  const Traits& traits = headers.traits();
  if (traits.has(Traits::deth)) {
    fields["deth"] = {{"qkey", std::uint32_t{headers.deth.queue_key}}, {"src_qp", headers.deth.source_qp()}};
  }
  if (traits.has(Traits::reth)) {
    fields["reth"] = {{"address", std::uint64_t{headers.reth.address}},
                      {"rkey", std::uint32_t{headers.reth.key}},
                      {"length", std::uint32_t{headers.reth.length}}};
  }
  if (traits.has(Traits::atomic_eth)) {
    fields["atomic"] = {{"address", std::uint64_t{headers.atomic.address}},
                        {"rkey", std::uint32_t{headers.atomic.key}},
                        {"swap_or_add", std::uint64_t{headers.atomic.swap_or_add}},
                        {"compare", std::uint64_t{headers.atomic.compare}}};
  }
  if (traits.has(Traits::aeth)) {
    const std::uint8_t syndrome = headers.aeth.syndrome();
    fields["aeth"] = {{"syndrome", syndrome}, {"meaning", meaning_of(syndrome)}, {"msn", headers.aeth.msn()}};
    if ((syndrome & roce::syndrome::type_mask) == roce::syndrome::receiver_not_ready) {
      fields["aeth"]["wait_us"] = rnr_wait_us(syndrome);
    }
  }
  if (traits.has(Traits::atomic_ack_eth)) fields["original"] = headers.original;
  if (traits.has(Traits::immediate)) fields["immediate"] = headers.immediate;
  if (traits.has(Traits::invalidate)) fields["invalidate_rkey"] = headers.immediate;
}

/// The connection manager's messages (chapter 12) say which queue pairs belong together.
void add_connection_message(Json& layers, const roce::Received& packet) {
  constexpr roce::QpNumber management_qp = 1;
  constexpr std::size_t datagram_size = 256;
  constexpr std::uint8_t connection_class = 7;
  constexpr std::size_t attribute_at = 16;
  constexpr std::size_t body_at = 24;
  enum Attribute : std::uint8_t { req = 0x10, mra, rej, rep, rtu, dreq, drep };
  constexpr std::array names{"REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP"};

  if (packet.headers.opcode != roce::Opcode::ud_send || packet.headers.dest_qp != management_qp) return;
  if (packet.payload == nullptr || packet.payload_size != datagram_size || packet.payload[1] != connection_class)
    return;
  const std::uint16_t attribute = load<Be16>(packet.payload + attribute_at);
  if (attribute < req || attribute > drep) return;

  const auto word = [&](std::size_t offset) -> std::uint32_t { return load<Be32>(packet.payload + body_at + offset); };
  Json& cm = layers["cm"] = {{"message", names[attribute - req]}, {"local_id", word(0)}};
  if (attribute != req) cm["remote_id"] = word(4);
  if (attribute == req || attribute == rep) {
    cm["qp"] = word(attribute == req ? 32 : 12) >> 8;
    cm["start_psn"] = word(attribute == req ? 44 : 20) >> 8;
  }
  if (attribute == dreq) cm["remote_qp"] = word(8) >> 8;
  if (attribute == rej) cm["reason"] = word(8) & 0xffff;
}

}  // namespace

void add_roce(Json& layers, IpView ip, std::size_t at_hand) {
  // The BTH is reported even when the rest makes no sense.
  const roce::Bth& bth = *roce::bth_in(ip);
  Json fields{{"opcode", static_cast<unsigned>(bth.opcode)},
              {"name", to_text(bth.opcode)},
              {"dest_qp", bth.dest_qp()},
              {"psn", bth.psn().value()},
              {"pkey", std::uint16_t{bth.partition}},
              {"solicited", (bth.flags & roce::Bth::solicited) != 0},
              {"ack_request", bth.asks_for_ack()},
              {"becn", (bth.qp_word & roce::Bth::becn) != 0},
              {"pad", bth.pad()}};

  const roce::Received packet = roce::parse(ip);
  const std::size_t bth_end = ip.header_size() + sizeof(UdpHeader) + sizeof(roce::Bth);
  if (packet.verdict == roce::Verdict::valid) {
    if (at_hand >= bth_end + packet.headers.traits().extended_size) add_extended_headers(fields, packet.headers);
    fields["payload_bytes"] = packet.payload_size;
  }
  const bool checkable = at_hand == ip.total_size() && at_hand >= bth_end + roce::icrc_size;
  const bool intact = checkable && roce::icrc_is_valid(ip);
  fields["icrc_ok"] = checkable ? Json(intact) : Json(nullptr);
  layers["roce"] = std::move(fields);
  add_connection_message(layers, roce::parse(ip, at_hand));

  if (packet.verdict == roce::Verdict::bad_length) add_problem(layers, "bad_roce_length");
  if (packet.verdict == roce::Verdict::unknown_version) add_problem(layers, "unknown_roce_version");
  if (packet.verdict == roce::Verdict::unknown_opcode) add_problem(layers, "unknown_opcode");
  if (checkable && !intact) add_problem(layers, "bad_icrc");
}

}  // namespace weft::decode
