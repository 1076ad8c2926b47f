#include "transport/uet/ses_initiator.hpp"

#include <algorithm>

namespace weft::uet {

void SesInitiator::post(const Request& request) {
  const std::uint32_t length = request.local.length;
  add({.id = request.id,
       .ses = {.opcode = request.opcode,
               .has_header_data = request.immediate.has_value(),
               .message_id = static_cast<std::uint16_t>(first_number_ + messages_.size()),
               .buffer_offset = request.remote_address,
               .match_bits = request.remote_key,
               .header_data = request.immediate.value_or(0),
               .length = length},
       .local = request.local,
       .packets = length == 0 ? 1 : (length - 1) / endpoint_.profile.mtu + 1});
  if (request.opcode != Opcode::read && backlog_ < endpoint_.profile.low_water) tell_drained();
}

void SesInitiator::tell_drained() { endpoint_.notices.push_back({connection_, EndpointContext::Drained{}}); }

void SesInitiator::post_read_data(const Ses& response, const Extent& source) {
  add({.kind = Kind::read_data, .ses = response, .local = source});
}

void SesInitiator::post_control(ControlType type) { add({.kind = Kind::control, .control = type}); }

void SesInitiator::add(const Message& message) {
  backlog_ += cost_of(message, message.packets, message.local.length);
  messages_.push(message);
}

Bytes SesInitiator::cost_of(const Message& message, std::uint32_t packets, std::uint32_t bytes) const {
  return packets * nominal_mtu(0) + Bytes{message.is_read() ? 0 : bytes};
}

bool SesInitiator::has_new() const {
  // A read's request is small and is acknowledged at once, so only this limit keeps reads from piling up at the target.
  constexpr std::uint32_t message_ids = 1 << 15;
  return fully_sent_ < std::min(messages_.size(), message_ids) &&
         (!messages_[fully_sent_].is_read() || data_awaited_ < endpoint_.profile.window);
}

Cookie SesInitiator::take_new() {
  Message& message = messages_[fully_sent_];
  const Cookie cookie = Cookie{first_number_ + fully_sent_} << 32 | message.sent;
  const Bytes before = backlog_;
  backlog_ -= cost_of(message, 1, part_of(message, message.sent).length);
  message.data_awaited += message.is_read() ? 1 : 0;
  data_awaited_ += message.is_read() ? 1 : 0;
  const bool was_last = ++message.sent == message.packets && ++fully_sent_ == messages_.size();
  const bool ran_low =
      !message.is_read() && before >= endpoint_.profile.low_water && backlog_ < endpoint_.profile.low_water;
  if ((was_last || ran_low) && message.kind == Kind::request) tell_drained();
  return cookie;
}

Extent SesInitiator::part_of(const Message& message, std::uint32_t packet) const {
  if (message.kind != Kind::request) return message.local;
  const std::uint32_t offset = packet * endpoint_.profile.mtu;
  return {message.local.address + offset, std::min(message.local.length - offset, endpoint_.profile.mtu),
          message.local.key};
}

Segment SesInitiator::segment_for(Cookie cookie, PdsType request_type) const {
  const Message& message = message_of(cookie);
  if (message.kind == Kind::control) return {{.pds = {.type = PdsType::control, .control = message.control}}};
  const auto index = static_cast<std::uint32_t>(cookie);
  const Extent part = part_of(message, index);
  Segment segment{{.pds = {.type = request_type, .next = NextHeader::data_response}, .ses = message.ses}, part};
  segment.packet.payload_size = message.is_read() ? 0 : part.length;
  if (message.kind == Kind::read_data) return segment;

  segment.packet.pds.next = NextHeader::request;
  Ses& ses = segment.packet.ses;
  ses.first = index == 0;
  ses.last = index + 1 == message.packets;
  ses.has_header_data = ses.has_header_data && ses.first;
  ses.payload_length = static_cast<std::uint16_t>(part.length);
  ses.message_offset = index * endpoint_.profile.mtu;
  return segment;
}

void SesInitiator::on_arrived(Cookie cookie) {
  const Message& message = message_of(cookie);
  if (message.kind != Kind::request || message.is_read()) return;
  delivered_ += Bytes{part_of(message, static_cast<std::uint32_t>(cookie)).length};
}

void SesInitiator::on_response(Cookie cookie, const Received& ack, const std::uint8_t* data) {
  Message& message = message_of(cookie);
  if (ack.ses.kind == ResponseKind::by_default || ack.ses.kind == ResponseKind::none_yet) return;
  const bool refused = ack.ses.code != ReturnCode::ok && ack.ses.code != ReturnCode::null;
  if (message.is_read() && (refused || ack.pds.next == NextHeader::data_response)) {
    take_data(message, ack, data);
  } else if (refused) {
    message.code = ack.ses.code;
  }
}

void SesInitiator::on_read_data(const Received& packet, const std::uint8_t* data) {
  const auto index = static_cast<std::uint16_t>(packet.ses.read_message_id - first_number_);
  if (index < messages_.size()) take_data(messages_[index], packet, data);
}

void SesInitiator::take_data(Message& read, const Received& packet, const std::uint8_t* data) {
  if (read.data_awaited == 0) return;
  --read.data_awaited;
  --data_awaited_;
  const std::uint64_t offset = packet.ses.message_offset;
  const std::size_t size = packet.payload.size();
  if (packet.ses.code != ReturnCode::ok) {
    read.code = packet.ses.code;
  } else if (offset > read.local.length ||
             size != std::min<std::uint64_t>(read.local.length - offset, endpoint_.profile.mtu)) {
    read.code = ReturnCode::unsupported_size;
  } else if (data != nullptr && size > 0 &&
             !endpoint_.memory.write(read.local.key, read.local.address + offset, {data, size})) {
    read.code = ReturnCode::not_permitted;
  } else {
    delivered_ += Bytes{static_cast<std::int64_t>(size)};
  }
}

void SesInitiator::reap() {
  while (!is_empty() && messages_.front().answered == messages_.front().packets &&
         messages_.front().data_awaited == 0) {
    complete_first();
    --fully_sent_;
  }
}

void SesInitiator::fail_all() {
  while (!is_empty()) {
    messages_.front().code = ReturnCode::undeliverable;
    complete_first();
  }
  fully_sent_ = 0;
  data_awaited_ = 0;
  backlog_ = {};
}

void SesInitiator::complete_first() {
  const Message& message = messages_.front();
  if (message.kind == Kind::request) {
    const std::uint32_t length = message.code == ReturnCode::ok ? message.local.length : 0;
    endpoint_.notices.push_back({connection_, Completion{message.id, message.code, length}});
  }
  messages_.pop();
  ++first_number_;
}

}  // namespace weft::uet
