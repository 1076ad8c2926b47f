#include "transport/roce/requester.hpp"

#include <algorithm>
#include <utility>

namespace weft::roce {
namespace {

/// With more PSNs unacknowledged, the responder could not tell a repeat from a packet that is ahead.
constexpr std::int64_t max_psns_in_flight = 1 << 23;

Status local_error_of(const Memory& memory, const SendRequest& request, std::uint64_t length, bool fetches) {
  const bool atomic = fetches && request.operation != Operation::read;
  if (length > longest_message || (atomic && length != sizeof(std::uint64_t))) return Status::local_length_error;
  const bool allowed = all_allow(memory, request.local, fetches ? Access::local_write : Access::local_read);
  return allowed ? Status::success : Status::local_protection_error;
}

Opcode opcode_for(const SendRequest& request, bool first, bool last) {
  using enum Opcode;
  const bool send = request.operation == Operation::send;
  if (!last) return send ? (first ? send_first : send_middle) : (first ? write_first : write_middle);
  if (!request.immediate) return send ? (first ? send_only : send_last) : (first ? write_only : write_last);
  if (request.invalidates) return first ? send_only_invalidate : send_last_invalidate;
  if (send) return first ? send_only_immediate : send_last_immediate;
  return first ? write_only_immediate : write_last_immediate;
}

Status status_of_nak(std::uint8_t code) {
  switch (code) {
    case syndrome::invalid_request: return Status::remote_invalid_request;
    case syndrome::remote_access_error: return Status::remote_access_error;
    case syndrome::remote_operation_error: return Status::remote_operation_error;
    default: return Status::bad_response;
  }
}

}  // namespace

void Requester::post(Context& context, SendRequest request) {
  Work work{.request = std::move(request), .first = queue_.empty() ? oldest_ : queue_[queue_.size() - 1].end};
  const std::uint64_t length = length_of(work.request.local);
  work.local_error = local_error_of(context.memory, work.request, length, work.fetches());
  if (work.local_error == Status::success) work.length = static_cast<std::uint32_t>(length);
  work.end = work.first + context.settings.packets_for(work.length);
  queue_.push(std::move(work));
  report_local_error(context);
}

bool Requester::has_packet(const Context& context, Bytes window) const {
  if (!has_unsent() || waits_for_receiver_) return false;
  const Work& work = queue_[cursor_];
  if (work.local_error != Status::success || (work.request.fenced && fetches_in_flight_ > 0)) return false;
  if (work.end - oldest_ > max_psns_in_flight) return false;
  if (work.fetches()) return fetches_in_flight_ < context.settings.reads_in_flight;
  // Only an answer opens a full window, so one packet may overstep it to ask for one.
  return !awaits_answer() || in_flight_ + Bytes{work.size_of(next_, context.settings.mtu)} <= window;
}

Outgoing Requester::next_packet(const Context& context, Bytes window) const {
  const Reliability& settings = context.settings;
  const Work& work = queue_[cursor_];
  const SendRequest& request = work.request;
  const std::uint32_t offset = work.offset_of(next_, settings.mtu);
  Outgoing packet{.headers = {.ack_request = true, .psn = first_psn_ + next_}, .repeat = next_ < sent_end_};
  Headers& headers = packet.headers;
  // A read that is repeated asks only for what is missing.
  headers.reth = {request.remote_address + offset, request.remote_key, work.length - offset};

  if (request.operation == Operation::read) {
    headers.opcode = Opcode::read_request;
  } else if (work.fetches()) {
    const bool adds = request.operation == Operation::fetch_add;
    headers.opcode = adds ? Opcode::fetch_add : Opcode::compare_swap;
    headers.atomic = {request.remote_address, request.remote_key, request.swap_or_add, adds ? 0 : request.compare};
  } else {
    const bool last = next_ + 1 == work.end;
    packet.payload_size = work.size_of(next_, settings.mtu);
    packet.source = request.local;
    packet.offset = offset;
    headers.opcode = opcode_for(request, next_ == work.first, last);
    headers.immediate = request.immediate.value_or(0);
    headers.solicited = last && request.solicited && (request.operation == Operation::send || request.immediate);
    const bool fills_window = in_flight_ + Bytes{packet.payload_size + settings.mtu} > window;
    headers.ack_request = last || fills_window || next_ + 1 - asked_end_ >= settings.ack_every;
    if (!settings.acknowledged) {
      headers.opcode = in_service(Service::uc, headers.opcode);
      headers.ack_request = false;
    }
  }
  return packet;
}

void Requester::on_sent(Context& context, const Outgoing& packet, Time now) {
  const Work& work = queue_[cursor_];
  if (work.fetches()) ++fetches_in_flight_;
  next_ = work.fetches() ? work.end : next_ + 1;
  sent_end_ = std::max(sent_end_, next_);
  in_flight_ += Bytes{packet.payload_size};
  if (packet.headers.ack_request) {
    if (!awaits_answer()) start_timeout(context, now);
    asked_end_ = next_;
  }
  if (next_ == work.end) ++cursor_;
  if (!context.settings.acknowledged) advance_to(context, next_, now);
  if (!has_unsent() && !packet.repeat) context.report_drained();
}

void Requester::on_unreadable(Context& context) {
  queue_[cursor_].local_error = Status::local_protection_error;
  report_local_error(context);
}

bool Requester::is_early(const Headers& response) const {
  const Sequence sequence = oldest_ + (response.psn - (first_psn_ + oldest_));
  if (sequence <= oldest_ || sequence >= sent_end_) return false;
  for (std::uint32_t index = 0; index < queue_.size() && queue_[index].first < sequence; ++index) {
    if (queue_[index].fetches()) return true;
  }
  return false;
}

Requester::Feedback Requester::on_response(Context& context, const Received& packet, Time now) {
  const Headers& headers = packet.headers;
  const Sequence oldest_before = oldest_;
  const std::uint64_t bytes_before = context.counters.bytes_acknowledged;
  const Sequence sequence = oldest_ + (headers.psn - (first_psn_ + oldest_));
  if (sequence < oldest_ || sequence >= sent_end_) return {};

  const bool has_result = headers.opcode != Opcode::acknowledge;
  const bool is_ack = !has_result && (headers.aeth.syndrome() & syndrome::type_mask) == 0;
  // Every response acknowledges what came before its PSN.
  const Sequence end = is_ack ? sequence + 1 : sequence;
  acknowledge_before(context, end, now);
  if (context.failed()) return {};

  Feedback feedback;
  if (oldest_ < end) {
    // The response passed a read or an atomic, whose own response was lost. The responses behind it will say the same.
    if (!went_back_) feedback.lost = retry(context);
  } else if (has_result) {
    take_result(context, packet, now);
  } else if (!is_ack && on_nak(context, headers.aeth.syndrome(), now)) {
    feedback.lost = retry(context);
  }
  if (oldest_ != oldest_before) {
    feedback.acknowledged = Bytes{static_cast<std::int64_t>(context.counters.bytes_acknowledged - bytes_before)};
  }
  return feedback;
}

void Requester::acknowledge_before(Context& context, Sequence end, Time now) {
  while (oldest_ < end && !context.failed() && !queue_.front().fetches()) {
    advance_to(context, std::min(end, queue_.front().end), now);
  }
}

/// `sequence` is within the oldest work, or at its end.
void Requester::advance_to(Context& context, Sequence sequence, Time now) {
  const Work& work = queue_.front();
  const std::uint32_t size =
      work.offset_of(sequence, context.settings.mtu) - work.offset_of(oldest_, context.settings.mtu);
  context.counters.bytes_acknowledged += size;
  if (!work.fetches()) in_flight_ -= Bytes{size};
  oldest_ = sequence;
  if (next_ < oldest_) {
    // What was to be repeated has arrived after all.
    next_ = asked_end_ = oldest_;
    in_flight_ = {};
  }
  retries_used_ = rnr_retries_used_ = 0;
  went_back_ = waits_for_receiver_ = false;
  deadline_ = never;
  if (awaits_answer()) start_timeout(context, now);
  if (oldest_ != work.end) return;

  if (cursor_ > 0) {
    --cursor_;
    if (work.fetches()) --fetches_in_flight_;
  }
  complete_oldest(context, Status::success);
  report_local_error(context);
}

void Requester::take_result(Context& context, const Received& packet, Time now) {
  const Work& work = queue_.front();
  const Traits& traits = packet.headers.traits();
  const std::uint32_t mtu = context.settings.mtu;
  Memory& memory = context.memory;
  bool placed = false;
  if (traits.kind == Kind::read_response) {
    // The reply to a repeated read may begin with First or with Middle, so only its end is checked.
    if (work.request.operation != Operation::read || packet.payload_size != work.size_of(oldest_, mtu) ||
        traits.has(Traits::last) != (oldest_ + 1 == work.end)) {
      return fail(context, Status::bad_response);
    }
    placed = place_payload(memory, work.request.local, work.offset_of(oldest_, mtu), packet);
  } else {
    if (!work.fetches() || work.request.operation == Operation::read) return fail(context, Status::bad_response);
    placed = packet.payload == nullptr || scatter(memory, work.request.local, 0, bytes_of(packet.headers.original));
  }
  if (!placed) return fail(context, Status::local_protection_error);
  context.counters.bytes_received += packet.payload_size;
  context.counters.bytes_read += packet.payload_size;
  advance_to(context, oldest_ + 1, now);
}

/// Returns whether the NAK reports a new loss, which the caller must retry.
bool Requester::on_nak(Context& context, std::uint8_t nak, Time now) {
  if ((nak & syndrome::type_mask) == syndrome::receiver_not_ready) {
    if (!waits_for_receiver_) wait_for_receiver(context, nak, now);
    return false;
  }
  if (nak != syndrome::sequence_error) {
    fail(context, status_of_nak(nak));
    return false;
  }
  // A requester that has just gone back has nothing to learn, so a sequence NAK cannot cut an RNR wait short.
  return !waits_for_receiver_ && !(went_back_ && next_ == oldest_);
}

void Requester::wait_for_receiver(Context& context, std::uint8_t nak, Time now) {
  const std::uint8_t limit = context.settings.rnr_retries;
  if (limit != Reliability::no_rnr_limit && rnr_retries_used_++ == limit) {
    return fail(context, Status::rnr_retry_exceeded);
  }
  go_back();
  waits_for_receiver_ = true;
  deadline_ = now + rnr_wait(nak & Reliability::rnr_timer_mask);
}

Requester::Feedback Requester::on_deadline(Context& context) {
  deadline_ = never;
  if (std::exchange(waits_for_receiver_, false)) return {};
  ++context.counters.timeouts;
  return {.lost = retry(context)};
}

void Requester::start_timeout(const Context& context, Time now) {
  if (context.settings.timeout > Duration{}) deadline_ = now + context.settings.timeout;
}

/// Goes back to the oldest packet, or fails once the retries are used up. Returns the payload that was in flight.
Bytes Requester::retry(Context& context) {
  const Bytes lost = in_flight_;
  if (retries_used_++ == context.settings.retries) {
    fail(context, Status::retry_exceeded);
  } else {
    go_back();
  }
  return lost;
}

void Requester::go_back() {
  next_ = asked_end_ = oldest_;
  cursor_ = 0;
  in_flight_ = {};
  fetches_in_flight_ = 0;
  deadline_ = never;
  went_back_ = true;
}

void Requester::complete_oldest(Context& context, Status status) {
  const Work& work = queue_.front();
  context.complete({work.request.id, status, work.request.operation, status == Status::success ? work.length : 0});
  queue_.pop();
}

void Requester::fail(Context& context, Status status) {
  complete_oldest(context, status);
  context.fail(status);
}

void Requester::report_local_error(Context& context) {
  if (context.failed() || queue_.empty()) return;
  if (const Status local_error = queue_.front().local_error; local_error != Status::success) fail(context, local_error);
}

void Requester::flush(Context& context) {
  while (!queue_.empty()) complete_oldest(context, Status::flushed);
  go_back();
}

}  // namespace weft::roce
