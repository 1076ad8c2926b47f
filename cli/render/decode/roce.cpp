#include <nlohmann/json.hpp>

#include "cli/render/decode/layers.hpp"
#include "transport/cm/message.hpp"
#include "transport/roce/icrc.hpp"
#include "transport/roce/reliability.hpp"
#include "transport/telemetry.hpp"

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
      fields["aeth"]["wait_us"] = roce::rnr_wait(syndrome & roce::Reliability::rnr_timer_mask).count() / 1000;
    }
  }
  if (traits.has(Traits::atomic_ack_eth)) fields["original"] = headers.original;
  if (traits.has(Traits::immediate)) fields["immediate"] = headers.immediate;
  if (traits.has(Traits::invalidate)) fields["invalidate_rkey"] = headers.immediate;
}

void add_hops(Json& fields, ByteView payload) {
  fields["hops"] = Json::array();
  for (const telemetry::Hop& hop : telemetry::hops_in(payload)) {
    fields["hops"].push_back({{"port", std::uint16_t{hop.port}},
                              {"queue_bytes", hop.queue().count},
                              {"speed_bps", hop.speed().bits_per_second},
                              {"time_ns", std::uint32_t{hop.nanoseconds}},
                              {"tx_bytes", std::uint32_t{hop.bytes_sent}}});
  }
}

/// The connection manager's messages (chapter 12) say which queue pairs belong together.
void add_connection_message(Json& layers, const roce::Received& packet) {
  using enum cm::Type;
  const std::optional<cm::Message> message = cm::message_in(packet);
  if (!message) return;
  const cm::Type type = message->type;
  Json& fields = layers["cm"] = {{"message", to_text(type)}};
  if (type != resolve_reply) fields["local_id"] = message->local_id;
  if (type != request && type != resolve_request) fields["remote_id"] = message->remote_id;
  if (type == request || type == reply || type == resolve_reply) fields["qp"] = message->qp;
  if (type == request || type == reply) fields["start_psn"] = message->psn;
  if (type == disconnect_request) fields["remote_qp"] = message->qp;
  if (type == reject || type == resolve_reply) fields["reason"] = message->reason;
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
  if (packet.status == roce::ParseStatus::valid) {
    if (at_hand >= bth_end + packet.headers.traits().extended_size) add_extended_headers(fields, packet.headers);
    fields["payload_bytes"] = packet.payload_size;
    if (packet.headers.traits().kind == roce::Kind::probe && at_hand == ip.total_size())
      add_hops(fields, {packet.payload, packet.payload_size});
  }
  const bool checkable = at_hand == ip.total_size() && at_hand >= bth_end + roce::icrc_size;
  const bool intact = checkable && roce::icrc_is_valid(ip);
  fields["icrc_ok"] = checkable ? Json(intact) : Json(nullptr);
  layers["roce"] = std::move(fields);
  add_connection_message(layers, roce::parse(ip, at_hand));

  if (packet.status == roce::ParseStatus::bad_length) add_problem(layers, "bad_roce_length");
  if (packet.status == roce::ParseStatus::unknown_version) add_problem(layers, "unknown_roce_version");
  if (packet.status == roce::ParseStatus::unknown_opcode) add_problem(layers, "unknown_opcode");
  if (checkable && !intact) add_problem(layers, "bad_icrc");
}

}  // namespace weft::decode
