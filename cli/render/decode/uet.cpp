#include <nlohmann/json.hpp>
#include <type_traits>

#include "cli/render/decode/layers.hpp"
#include "transport/uet/frame.hpp"
#include "transport/uet/layout.hpp"
#include "transport/uet/names.hpp"

namespace weft::decode {
namespace {

struct FieldLister {
  Json& fields;

  template <typename Value>
  void operator()(const char* name, auto /*place*/, const Value& value) const {
    if constexpr (std::is_class_v<Value>) {
      fields[name] = value.value();
    } else if constexpr (std::is_enum_v<Value> || std::is_same_v<Value, bool>) {
      fields[name] = static_cast<unsigned>(value);
    } else {
      fields[name] = value;
    }
  }
};

/// Nothing says whether a fabric has the trailer. One is there if it is right, or if the SES header leaves just that
/// much over.
bool has_trailer(const uet::Received& packet, bool crc_matches) {
  if (packet.payload.size() < uet::crc_size) return false;
  const uet::NextHeader next = packet.pds.next;
  const uet::Ses& ses = packet.ses;
  const std::size_t without = packet.payload.size() - uet::crc_size;
  if (crc_matches) return true;
  if (next == uet::NextHeader::data_response) return without == ses.payload_length;
  if (!is_request(next) || ses.opcode == uet::Opcode::read) return without == 0;
  if (next == uet::NextHeader::request && !ses.first) return without == ses.payload_length;
  constexpr std::size_t payload_step = 256;
  return without == ses.length || (!ses.last && without > 0 && without % payload_step == 0);
}

Json pds_fields(const uet::Received& packet) {
  const uet::Pds& pds = packet.pds;
  Json fields{{"type", static_cast<unsigned>(pds.type)}, {"name", name_of(pds)}};
  each_pds_field(pds, FieldLister{fields});
  if (pds.is_ack()) fields["psn"] = (pds.probe ? pds.psn : pds.psn + pds.offset).value();
  if (pds.is_nack()) {
    fields["psn"] = pds.psn.value();
    fields["meaning"] = to_text(pds.nack_code);
  }
  fields["entropy"] = packet.entropy;
  fields["trimmed"] = packet.is_trimmed();
  return fields;
}

}  // namespace

std::optional<ByteSpan> add_uet(Json& layers, IpView ip, std::size_t at_hand) {
  const uet::Received packet = uet::parse(ip, uet::Trailer::none);
  const std::size_t pds_end = ip.header_size() + sizeof(UdpHeader) + size_of(packet.pds.type);
  if (packet.status == uet::ParseStatus::unknown_type) add_problem(layers, "unknown_uet_type");
  if (packet.status == uet::ParseStatus::bad_length) add_problem(layers, "bad_uet_length");
  if (size_of(packet.pds.type) == 0 || at_hand < pds_end) return {};
  Json& fields = layers["uet"] = pds_fields(packet);
  fields["crc_ok"] = nullptr;
  const uet::NextHeader next = packet.pds.next;
  if (packet.status != uet::ParseStatus::valid || packet.is_trimmed() || at_hand < pds_end + size_of(next)) return {};

  const bool whole = at_hand == ip.total_size();
  const bool intact = whole && packet.payload.size() >= uet::crc_size && uet::crc_is_valid(ip);
  const bool trailer = has_trailer(packet, intact);
  const ByteSpan payload = packet.payload.first(packet.payload.size() - (trailer ? uet::crc_size : 0));
  fields["payload_bytes"] = payload.size();
  if (whole && trailer) fields["crc_ok"] = intact;
  if (next != uet::NextHeader::none) {
    Json& ses = layers["ses"] = {{"name", name_of(next, packet.ses)}};
    each_ses_field(next, packet.ses, FieldLister{ses});
    if (!is_request(next)) ses["meaning"] = to_text(packet.ses.code);
  }
  if (whole && trailer && !intact) add_problem(layers, "bad_uet_crc");
  const bool tunnels = next == uet::NextHeader::small_request && packet.ses.opcode == uet::Opcode::tunnel_frame;
  return tunnels ? std::optional{payload} : std::nullopt;
}

}  // namespace weft::decode
