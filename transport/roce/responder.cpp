#include "transport/roce/responder.hpp"

#include <algorithm>

namespace weft::roce {
namespace {

Extent extent_of(const Reth& reth) { return {reth.address, reth.length, reth.key}; }

bool allows(const Context& context, const Extent& extent, Access access) {
  return all_allow(context.memory, {&extent, 1}, access);
}

std::uint8_t not_ready(const Context& context) { return syndrome::receiver_not_ready | context.settings.rnr_timer; }

std::uint8_t syndrome_for(Status cause) {
  switch (cause) {
    case Status::remote_access_error: return syndrome::remote_access_error;
    case Status::local_protection_error: return syndrome::remote_operation_error;
    default: return syndrome::invalid_request;
  }
}

Opcode read_response_opcode(bool first, bool last) {
  if (first) return last ? Opcode::read_response_only : Opcode::read_response_first;
  return last ? Opcode::read_response_last : Opcode::read_response_middle;
}

}  // namespace

void Responder::on_request(Context& context, ReceiveQueue& receives, const Received& packet) {
  const Headers& headers = packet.headers;
  if (!context.settings.acknowledged) {
    // A lost packet costs its whole message, and the next one starts afresh (§9.8.2.1).
    if (headers.psn != expected_ || headers.traits().has(Traits::first)) abandon_message();
    expected_ = headers.psn;
  }
  if (headers.psn < expected_) return on_duplicate(context, headers);
  if (headers.psn != expected_) {
    if (!silent_) nak(context, syndrome::sequence_error);
    return;
  }
  if (!is_in_order(context, packet)) return refuse(context, Status::remote_invalid_request);
  switch (headers.traits().kind) {
    case Kind::send: return take_send(context, receives, packet);
    case Kind::write: return take_write(context, receives, packet);
    case Kind::read_request: return take_read(context, headers);
    default: return take_atomic(context, packet);
  }
}

/// Whether the opcode may follow the last one, with the payload that its place in a message calls for.
bool Responder::is_in_order(const Context& context, const Received& packet) const {
  const Traits& traits = packet.headers.traits();
  const bool first = traits.has(Traits::first);
  if (in_progress_ != (first ? Kind::unknown : traits.kind)) return false;
  if (!traits.has(Traits::payload)) return packet.payload_size == 0;
  if (!traits.has(Traits::last)) return packet.payload_size == context.settings.mtu;
  return packet.payload_size <= context.settings.mtu && (first || packet.payload_size > 0);
}

void Responder::take_send(Context& context, ReceiveQueue& receives, const Received& packet) {
  if (!receives.has_buffer(context)) return nak(context, not_ready(context));
  const std::uint64_t length = std::uint64_t{placed_} + packet.payload_size;
  Status status = length <= longest_message ? receives.check(context, length) : Status::local_length_error;
  if (status == Status::success && !place_payload(context.memory, receives.buffer(), placed_, packet)) {
    status = Status::local_protection_error;
  }
  const bool invalidates = packet.headers.traits().has(Traits::invalidate);
  if (status == Status::success && invalidates && !context.memory.invalidate(packet.headers.immediate)) {
    status = Status::remote_invalid_request;
  }
  if (status != Status::success) {
    receives.reject(context, status);
    return refuse(context, status);
  }
  if (packet.headers.traits().has(Traits::last)) {
    receives.complete(context, packet.headers, static_cast<std::uint32_t>(length));
  }
  accept_payload(context, packet);
}

void Responder::take_write(Context& context, ReceiveQueue& receives, const Received& packet) {
  const Traits& traits = packet.headers.traits();
  if (traits.has(Traits::first)) target_ = extent_of(packet.headers.reth);
  const std::uint32_t left = target_.length - placed_;
  const bool fits = traits.has(Traits::last) ? packet.payload_size == left : packet.payload_size < left;
  if (!fits || target_.length > longest_message) return refuse(context, Status::remote_invalid_request);
  if (traits.has(Traits::first) && !allows(context, target_, Access::remote_write)) {
    return refuse(context, Status::remote_access_error);
  }
  if (traits.has(Traits::immediate) && !receives.has_buffer(context)) return nak(context, not_ready(context));
  if (!place_payload(context.memory, {&target_, 1}, placed_, packet)) {
    return refuse(context, Status::remote_access_error);
  }
  if (traits.has(Traits::immediate)) receives.complete(context, packet.headers, target_.length);
  accept_payload(context, packet);
}

void Responder::accept_payload(Context& context, const Received& packet) {
  const Traits& traits = packet.headers.traits();
  const bool last = traits.has(Traits::last);
  context.counters.bytes_received += packet.payload_size;
  placed_ = last ? 0 : placed_ + packet.payload_size;
  in_progress_ = last ? Kind::unknown : traits.kind;
  if (last) ++msn_;
  advance(1);
  if (packet.headers.ack_request && context.settings.acknowledged) syndrome_ = syndrome::ack;
}

void Responder::take_read(Context& context, const Headers& headers) {
  const Extent source = extent_of(headers.reth);
  if (source.length > longest_message || !make_room_for_reply(context)) {
    return refuse(context, Status::remote_invalid_request);
  }
  if (!allows(context, source, Access::remote_read)) return refuse(context, Status::remote_access_error);
  Reply reply;
  reply.source = source;
  reply.psns = context.settings.packets_for(source.length);
  accept_fetch(reply);
}

void Responder::take_atomic(Context& context, const Received& packet) {
  const AtomicEth& atomic = packet.headers.atomic;
  const Extent word{atomic.address, sizeof(std::uint64_t), atomic.key};
  if (word.address % word.length != 0 || !make_room_for_reply(context)) {
    return refuse(context, Status::remote_invalid_request);
  }
  if (!allows(context, word, Access::remote_atomic)) return refuse(context, Status::remote_access_error);

  Reply reply;
  reply.psns = 1;
  reply.is_atomic = true;
  if (packet.payload != nullptr) {
    Memory& memory = context.memory;
    std::array<std::uint8_t, sizeof(std::uint64_t)> found{};
    if (!memory.read(word.key, word.address, found)) return refuse(context, Status::remote_access_error);
    reply.original = load<std::uint64_t>(found.data());
    const bool adds = packet.headers.opcode == Opcode::fetch_add;
    const std::uint64_t result = atomic.swap_or_add + (adds ? reply.original : 0);
    if ((adds || reply.original == atomic.compare) && !memory.write(word.key, word.address, bytes_of(result))) {
      return refuse(context, Status::remote_access_error);
    }
  }
  accept_fetch(reply);
}

/// Fails when the requester has more reads and atomics in flight than this side allows.
bool Responder::make_room_for_reply(const Context& context) {
  if (replies_.size() < context.settings.reads_served) return true;
  if (replies_.front().psns_sent < replies_.front().psns) return false;
  replies_.pop();
  if (sending_ > 0) --sending_;
  skip_sent_replies();
  return true;
}

void Responder::accept_fetch(Reply reply) {
  reply.first = reply.next = expected_;
  reply.msn = ++msn_;
  replies_.push(reply);
  advance(reply.psns);
  syndrome_ = nothing;  // the reply acknowledges all that came before it
}

void Responder::advance(std::uint32_t psns) {
  expected_ += psns;
  silent_ = false;
  // A NAK that has not left yet is out of date, but it may have stood for an ACK.
  if (syndrome_ != nothing) syndrome_ = syndrome::ack;
}

void Responder::on_duplicate(Context& context, const Headers& headers) {
  const Kind kind = headers.traits().kind;
  if (kind == Kind::send || kind == Kind::write) {
    if (syndrome_ == nothing) syndrome_ = syndrome::ack;
    return;
  }
  // Newest first, since an old reply's PSNs may have come round again.
  for (std::uint32_t index = replies_.size(); index-- > 0;) {
    Reply& reply = replies_[index];
    const auto skipped = static_cast<std::uint32_t>(headers.psn - reply.first);
    if (skipped >= reply.psns) continue;
    if (reply.is_atomic != (kind == Kind::atomic)) return;
    if (!reply.is_atomic) {
      const Extent source = extent_of(headers.reth);
      if (context.settings.packets_for(source.length) > reply.psns - skipped) return;
      if (!allows(context, source, Access::remote_read)) {
        expected_ = headers.psn;
        return refuse(context, Status::remote_access_error);
      }
      reply.source = source;
    }
    reply.next = headers.psn;
    reply.offset = 0;
    reply.owed = true;
    sending_ = std::min(sending_, index);
    return;
  }
}

Outgoing Responder::next_packet(const Context& context) const {
  if (!owes_reply()) {
    return {.headers = {.opcode = Opcode::acknowledge,
                        .psn = syndrome_ == syndrome::ack ? expected_ - 1 : expected_,
                        .aeth = Aeth::make(syndrome_, msn_)}};
  }
  const Reply& reply = replies_[sending_];
  const std::uint32_t left = reply.source.length - reply.offset;
  const std::uint32_t size = std::min(left, context.settings.mtu);
  const Opcode opcode =
      reply.is_atomic ? Opcode::atomic_acknowledge : read_response_opcode(reply.offset == 0, size == left);
  return {.headers = {.opcode = opcode,
                      .psn = reply.next,
                      .aeth = Aeth::make(syndrome::ack, reply.msn),
                      .original = reply.original},
          .payload_size = size,
          .source = {&reply.source, 1},
          .offset = reply.offset,
          .repeat = reply.next < reply.first + reply.psns_sent};
}

void Responder::on_sent(const Outgoing& packet) {
  if (!owes_reply()) {
    syndrome_ = nothing;
    return;
  }
  Reply& reply = replies_[sending_];
  if (!packet.repeat) reply.psns_sent = static_cast<std::uint32_t>(reply.next - reply.first) + 1;
  reply.next += 1;
  reply.offset += packet.payload_size;
  reply.owed = !packet.headers.traits().has(Traits::last);
  skip_sent_replies();
}

void Responder::on_unreadable(Context& context) {
  expected_ = replies_[sending_].next;
  sending_ = replies_.size();
  refuse(context, Status::remote_access_error);
}

void Responder::skip_sent_replies() {
  while (owes_reply() && !replies_[sending_].owed) ++sending_;
}

void Responder::abandon_message() {
  placed_ = 0;
  in_progress_ = Kind::unknown;
}

void Responder::nak(const Context& context, std::uint8_t code) {
  if (!context.settings.acknowledged) return abandon_message();
  syndrome_ = code;
  silent_ = true;
}

void Responder::refuse(Context& context, Status cause) {
  nak(context, syndrome_for(cause));
  const bool is_peers_fault = cause == Status::remote_invalid_request || cause == Status::remote_access_error;
  if (is_peers_fault && !context.settings.acknowledged) return;
  refused_ = true;
  context.fail(cause);
}

void Responder::stop() {
  if (refused_) return;
  sending_ = replies_.size();
  syndrome_ = nothing;
}

}  // namespace weft::roce
