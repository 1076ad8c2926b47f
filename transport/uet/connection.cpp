#include "transport/uet/connection.hpp"

#include "net/ethernet.hpp"

namespace weft::uet {
namespace {

/// Whether a packet takes a PSN of its own, and is resent until it is acknowledged.
bool is_numbered(const Pds& pds) {
  return pds.is_request() || pds.is_control(ControlType::no_op) || pds.is_control(ControlType::close) ||
         pds.is_control(ControlType::close_request) || pds.is_control(ControlType::negotiation);
}

}  // namespace

Connection::Connection(EndpointContext& endpoint, const Envelope& envelope, CongestionContext& context, PdcIds ids,
                       Psn start, Mode mode)
    : endpoint_{endpoint},
      envelope_{envelope},
      context_{context},
      sender_{std::in_place, endpoint.sent_packets, context, counters_, ids, start, mode},
      initiator_{endpoint, ids.local},
      target_{endpoint, envelope.destination},
      cleared_{start - 1},
      is_initiator_{ids.remote == 0} {}

void Connection::post(const Request& request) {
  if (closing_) {
    deferred_.push_back(request);
  } else {
    initiator_.post(request);
  }
}

void Connection::release() {
  released_ = close_wanted_ = true;
  review();
}

/// Starts a close, or acts on its end or on a failure.
void Connection::review() {
  initiator_.reap();
  const bool failed = sender_->recovery().has_failed();
  if (failed) initiator_.fail_all();
  if (!is_initiator_) {
    if (failed) gone_at_ = std::min(gone_at_, heard_at_ + endpoint_.profile.linger);
    return;
  }
  if (failed || (closing_ && initiator_.is_empty())) reopen();
  if (!close_wanted_ || closing_ || !initiator_.is_empty()) return;
  if (ids().remote == 0) {
    finished_ = released_;
  } else {
    closing_ = true;
    initiator_.post_control(ControlType::close);
  }
}

void Connection::restart_sender(PdcIds ids, Psn start) {
  const Mode mode = sender_->mode();
  sender_.emplace(endpoint_.sent_packets, context_, counters_, ids, start, mode);
}

void Connection::reopen() {
  // The new first PSN is far from every PSN that may still be on its way.
  constexpr std::int64_t min_jump = 1 << 16;
  const Psn start = sender_->clear_psn() + 2 * min_jump + static_cast<std::int64_t>(endpoint_.random.next() >> 34);
  restart_sender({ids().local, 0}, start);
  acks_.reset();
  cleared_ = start - 1;
  closing_ = false;
  close_wanted_ = released_;
  for (const Request& request : std::exchange(deferred_, {})) initiator_.post(request);
}

RxStatus Connection::receive(const Received& packet, const std::uint8_t* data, Time now) {
  const Pds& pds = packet.pds;
  RxStatus status = RxStatus::accepted;
  if (pds.is_ack()) {
    status = receive_ack(packet, data, now);
  } else if (pds.is_nack()) {
    status = receive_nack(packet, now);
  } else if (is_numbered(pds)) {
    status = receive_numbered(packet, data, now);
  } else {
    receive_unnumbered(packet, now);
  }
  heard_at_ = now;
  if (!pds.is_nack()) {
    probed_at_ = now;
    probes_ = 0;
  }
  send_ack_if_due(now);
  review();
  return status;
}

RxStatus Connection::receive_ack(const Received& packet, const std::uint8_t* data, Time now) {
  const Pds& ack = packet.pds;
  const std::optional<Cookie> named = ack.probe ? std::nullopt : sender_->unanswered(ack.psn + ack.offset);
  if (!sender_->on_ack(ack, packet.entropy, now, initiator_)) return RxStatus::stale_connection;
  if (named && ack.next != NextHeader::none && !is_request(ack.next)) initiator_.on_response(*named, packet, data);
  if (ack.cc_type == CcType::credit && context_.uses_credit()) context_.on_grant(ack.credit, now);
  if (ack.request == TargetRequest::close) close_wanted_ = true;
  if (ack.request == TargetRequest::clear && sender_->clear_psn() != cleared_ && !is_ready(now)) send_clear(now);
  return RxStatus::accepted;
}

RxStatus Connection::receive_nack(const Received& packet, Time now) {
  if (!sender_->recovery().on_nack(packet.pds, packet.entropy, now)) return RxStatus::stale_connection;
  // A target's window stays shut while it keeps responses, and it may not read the clear in a request that it refuses.
  if (packet.pds.nack_code == NackCode::beyond_window && ids().remote != 0) {
    send_clear(now);
    if (sender_->awaits_response()) reply(sender_->ack_request(now));
  }
  return RxStatus::accepted;
}

RxStatus Connection::receive_numbered(const Received& packet, const std::uint8_t* data, Time now) {
  const Pds& pds = packet.pds;
  const Receiver::PsnStatus psn_status = receiver().status_of(pds.psn);
  if (psn_status == Receiver::PsnStatus::beyond_window) return RxStatus::beyond_window;
  sender_->on_named(pds.source);
  const auto refuse = [&](NackCode code) {
    Outgoing nack = packet.is_trimmed() ? nack_of_trimmed(packet, ids().local) : nack_of(packet, code, ids().local);
    if (nack.pds.nack_code == NackCode::out_of_order) nack.pds.payload = receiver().first_missing().value();
    reply(nack);
    return RxStatus::accepted;
  };
  if (psn_status == Receiver::PsnStatus::fresh) {
    if (packet.is_trimmed()) return refuse(NackCode::trimmed);
    if (gone_at_ != never) return refuse(NackCode::closing);
    if (pds.is_request() && pds.is_ordered() != (sender_->mode() == Mode::rod)) return refuse(NackCode::wrong_mode);
    if (pds.is_ordered() && pds.psn != receiver().first_missing()) return refuse(NackCode::out_of_order);
    if (is_request(pds.next) && !target_.has_room_for(packet, initiator_)) return refuse(NackCode::no_message_state);
    deliver(packet, data, now);
  }
  if (pds.is_request()) acks_.clear_up_to(pds.psn + pds.offset);
  acks_.set_usual_response(is_request(pds.next) && !packet.is_trimmed() ? default_response(packet.ses) : Response{});
  const bool prompt = acks_.has_kept(pds.psn);
  receiver().accept(packet, now, prompt ? Duration{} : ack_delay(context_.network().base_rtt));
  return RxStatus::accepted;
}

void Connection::deliver(const Received& packet, const std::uint8_t* data, Time now) {
  const Pds& pds = packet.pds;
  if (pds.is_control(ControlType::close) && !is_initiator_) {
    acks_.clear_all();
    initiator_.fail_all();
    restart_sender(ids(), start());
    gone_at_ = now + endpoint_.profile.linger;
  } else if (pds.is_control(ControlType::close_request)) {
    close_wanted_ = true;
  } else if (pds.next == NextHeader::data_response) {
    initiator_.on_read_data(packet, data);
  } else if (is_request(pds.next)) {
    if (const std::optional<Response> response = target_.take(packet, data, initiator_)) acks_.keep(pds.psn, *response);
  }
}

void Connection::receive_unnumbered(const Received& packet, Time now) {
  const Pds& pds = packet.pds;
  if (pds.control == ControlType::probe && gone_at_ != never) return;
  if (pds.control == ControlType::clear_request) return send_clear(now);
  Received about = packet;
  if (pds.control == ControlType::clear) {
    about.pds.psn = Psn{pds.payload};
    acks_.clear_up_to(about.pds.psn);
  }
  acks_.set_usual_response({});
  if (pds.control == ControlType::probe || receiver().status_of(about.pds.psn) == Receiver::PsnStatus::duplicate) {
    receiver().answer(about, now);
  } else if (pds.control == ControlType::ack_request) {
    reply(nack_of(packet, NackCode::never_arrived, ids().local));
  }
}

void Connection::send_ack_if_due(Time now) {
  if (acks_.due() <= now) endpoint_.reply(acks_.make_ack(envelope_, ids(), endpoint_.back_pressure, now));
}

void Connection::send_clear(Time now) {
  cleared_ = sender_->clear_psn();
  reply(sender_->control_packet(ControlType::clear, now));
}

bool Connection::is_ready(Time now) const {
  if (sender_->recovery().has_failed() || (rate_limit_ && pacer_.next_at(*rate_limit_) > now)) return false;
  return sender_->may_resend(now) || (initiator_.has_new() && sender_->may_send_new(now));
}

Segment Connection::take_segment(Time now) {
  constexpr Bytes small_window{16 * 1024};
  const bool again = sender_->may_resend(now);
  const Cookie cookie = again ? sender_->next_to_resend() : initiator_.take_new();
  Segment segment = initiator_.segment_for(cookie, sender_->request_type());
  if (again) {
    sender_->resend(segment.packet, now);
  } else {
    sender_->send_new(segment.packet, cookie, now);
  }
  if (rate_limit_) pacer_.on_sent(wire_size(segment.packet.frame_size(envelope_.source.family())), *rate_limit_, now);
  Pds& pds = segment.packet.pds;
  pds.is_rod = sender_->mode() == Mode::rod && pds.syn;
  pds.ack_request = again || !is_ready(now) || !context_.has_room() || context_.window() < small_window;
  return segment;
}

/// A read whose request has been acknowledged has no timer of its own, and its target may give up in silence.
Time Connection::probe_due() const {
  if (!initiator_.awaits_data() || !sender_->scoreboard().is_idle()) return never;
  return probed_at_ + 2 * context_.timers().wait_after_polls(probes_);
}

Time Connection::deadline(Time now) const {
  Time next = std::min({sender_->deadline(), probe_due(), gone_at_, acks_.due()});
  if (!is_initiator_ && gone_at_ == never && initiator_.is_empty()) {
    next = std::min(next, heard_at_ + endpoint_.profile.idle_limit);
  }
  if (rate_limit_ && pacer_.next_at(*rate_limit_) > now) next = std::min(next, pacer_.next_at(*rate_limit_));
  return next;
}

void Connection::run_timers(Time now) {
  if (sender_->run_timers(now)) {
    if (sender_->scoreboard().is_idle()) {
      send_clear(now);
    } else {
      reply(sender_->ack_request(now));
    }
  }
  if (probe_due() <= now) {
    probed_at_ = now;
    if (context_.timers().are_polls_spent(++probes_)) {
      sender_->recovery().give_up();
    } else {
      reply(sender_->control_packet(ControlType::probe, now));
    }
  }
  send_ack_if_due(now);
  if (!is_initiator_ && gone_at_ == never && initiator_.is_empty() && now - heard_at_ >= endpoint_.profile.idle_limit) {
    initiator_.post_control(ControlType::close_request);
  }
  review();
  finished_ = finished_ || gone_at_ <= now;
}

}  // namespace weft::uet
