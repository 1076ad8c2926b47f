#include "transport/uet/ses_target.hpp"

#include <limits>

namespace weft::uet {
namespace {

constexpr std::size_t max_messages = 2 * Receiver::widest_window;

Response refusal(const Ses& request, ReturnCode code) {
  Response response = default_response(request);
  response.ses.kind = ResponseKind::explicit_answer;
  response.ses.code = code;
  response.ses.length = 0;
  return response;
}

/// A key has 64 bits on the wire, and none that is valid here has more than 32.
ReturnCode check_access(const Memory& memory, const Ses& request, roce::Access access) {
  if (request.length == 0) return ReturnCode::ok;
  if (request.match_bits > std::numeric_limits<std::uint32_t>::max()) return ReturnCode::bad_key;
  const Extent whole{request.buffer_offset, request.length, static_cast<std::uint32_t>(request.match_bits)};
  return memory.allows(whole, access) ? ReturnCode::ok : ReturnCode::not_permitted;
}

}  // namespace

Response default_response(const Ses& request) {
  return {NextHeader::response,
          {.generation = request.generation,
           .message_id = request.message_id,
           .job = request.job,
           .length = request.length,
           .code = ReturnCode::ok}};
}

bool SesTarget::has_room_for(const Received& packet, const SesInitiator& initiator) const {
  if (packet.ses.opcode == Opcode::read) return initiator.size() < max_messages;
  return unfinished_.size() < max_messages || unfinished_.contains(packet.ses.message_id);
}

std::optional<Response> SesTarget::take(const Received& packet, const std::uint8_t* data, SesInitiator& initiator) {
  const Ses& request = packet.ses;
  if (request.opcode == Opcode::no_op) return {};
  const bool is_datagram = packet.pds.type == PdsType::uud;
  const bool supported =
      is_datagram ? request.opcode == Opcode::datagram
                  : request.opcode == Opcode::write || request.opcode == Opcode::send || request.opcode == Opcode::read;
  if (!supported || request.version != 0 || packet.pds.next != NextHeader::request) {
    return refusal(request, ReturnCode::unsupported_operation);
  }
  if (request.opcode == Opcode::read) return read(request, initiator);
  const ReturnCode code = place(packet, data);
  return code == ReturnCode::ok ? std::nullopt : std::optional{refusal(request, code)};
}

SesTarget::Message SesTarget::begin(const Ses& request) const {
  Message message{{peer_, request.opcode, {}, {}}, ReturnCode::ok, request.length};
  if (request.opcode == Opcode::write) {
    message.arrival.place = {request.buffer_offset, request.length, static_cast<std::uint32_t>(request.match_bits)};
    message.code = check_access(endpoint_.memory, request, roce::Access::remote_write);
    return message;
  }
  const std::optional<Extent> buffer = endpoint_.observer.buffer_for(request);
  message.code = !buffer                           ? ReturnCode::no_match
                 : buffer->length < request.length ? ReturnCode::too_long
                                                   : ReturnCode::ok;
  if (message.code != ReturnCode::ok) return message;
  message.arrival.place = {buffer->address, request.length, buffer->key};
  // The owner may have chosen the buffer by what the sender said.
  if (request.length > 0 && !endpoint_.memory.allows(message.arrival.place, roce::Access::local_write))
    message.code = ReturnCode::not_permitted;
  return message;
}

ReturnCode SesTarget::place(const Received& packet, const std::uint8_t* data) {
  const Ses& request = packet.ses;
  const std::size_t size = packet.payload.size();
  const std::uint64_t offset = request.first ? 0 : request.message_offset;
  const bool whole = request.first && size == request.length;
  if (packet.pds.type == PdsType::uud && !whole) return ReturnCode::unsupported_size;
  auto entry = whole ? unfinished_.end() : unfinished_.find(request.message_id);
  Message alone = entry == unfinished_.end() ? begin(request) : Message{};
  if (entry == unfinished_.end() && !whole) entry = unfinished_.emplace(request.message_id, alone).first;
  Message& message = whole ? alone : entry->second;

  const Extent& place = message.arrival.place;
  if (message.code == ReturnCode::ok && (offset + size > place.length || size > message.missing)) {
    message.code = ReturnCode::too_long;
  }
  if (message.code == ReturnCode::ok &&
      (request.initiator_error ||
       (data != nullptr && size > 0 && !endpoint_.memory.write(place.key, place.address + offset, {data, size})))) {
    message.code = ReturnCode::not_permitted;
  }
  const ReturnCode code = message.code;
  if (code == ReturnCode::ok) received_ += Bytes{static_cast<std::int64_t>(size)};
  if (request.first && request.has_header_data) message.arrival.immediate = request.header_data;
  message.missing -= std::min<std::uint32_t>(message.missing, size);
  if (message.missing > 0) return code;
  if (code == ReturnCode::ok) endpoint_.notices.push_back({0, message.arrival});
  if (!whole) unfinished_.erase(entry);
  return code;
}

std::optional<Response> SesTarget::read(const Ses& request, SesInitiator& initiator) {
  const std::uint32_t offset = request.first ? 0 : request.message_offset;
  const std::uint32_t size = request.first ? std::min(request.length, endpoint_.profile.mtu) : request.payload_length;
  if (size > endpoint_.profile.mtu) return refusal(request, ReturnCode::unsupported_size);
  if (std::uint64_t{offset} + size > request.length) return refusal(request, ReturnCode::too_long);
  if (const ReturnCode code = check_access(endpoint_.memory, request, roce::Access::remote_read);
      code != ReturnCode::ok) {
    return refusal(request, code);
  }
  const Extent source{request.buffer_offset + offset, size, static_cast<std::uint32_t>(request.match_bits)};
  Response response = default_response(request);
  response.next = NextHeader::data_response;
  response.ses.kind = ResponseKind::with_data;
  response.ses.read_message_id = request.message_id;
  response.ses.payload_length = static_cast<std::uint16_t>(size);
  response.ses.message_offset = offset;
  if (request.length > longest_inline_read) {
    initiator.post_read_data(response.ses, source);
    return {};
  }
  const bool fetched =
      size == 0 || endpoint_.memory.read(source.key, source.address, ByteSpan{response.data}.first(size));
  return fetched ? response : refusal(request, ReturnCode::not_permitted);
}

}  // namespace weft::uet
