#include "transport/cm/handshake.hpp"

#include <utility>

namespace weft::cm {
namespace {

/// The wait that an MRA asks for: about a minute, as in Linux.
constexpr std::uint8_t service_timeout = 24;

}  // namespace

Message Handshake::ask(Message request, Time now) {
  request.transaction = std::uint64_t{id_} << 32;
  request.answer_timeout = answer_timeout;
  request.cm_retries = max_repeats;
  request_ = request;
  return send_until_answered(addressed(std::move(request)), State::request_sent, now);
}

void Handshake::take(const Message& request) {
  request_ = request;
  remote_id_ = request.local_id;
  remote_qp_ = request.qp;
  state_ = State::request_received;
}

Message Handshake::accept(Message reply, Time now) {
  reply.service = request_.service;
  reply = addressed(std::move(reply));
  if (reply.type == Type::resolve_reply) return send_last(std::move(reply), State::closed);
  return send_until_answered(std::move(reply), State::reply_sent, now);
}

Message Handshake::confirm() { return send_last(addressed({.type = Type::ready}), State::established); }

Message Handshake::refuse(std::vector<std::uint8_t> private_data) {
  Message message = refusal();
  message.private_data = std::move(private_data);
  return send_last(std::move(message), State::closed);
}

Message Handshake::disconnect(Time now) {
  return send_until_answered(disconnect_request(), State::disconnect_sent, now);
}

std::optional<Message> Handshake::teardown_message() const {
  using enum State;
  if (state_ == request_received || state_ == reply_received) return refusal();
  if (state_ == reply_sent || state_ == established || state_ == disconnect_sent) return disconnect_request();
  return {};
}

Handshake::Step Handshake::receive(const Message& message, Time now) {
  using enum State;
  if (message.opens()) return on_repeated_request();
  const bool knows_peer = state_ != idle && state_ != request_sent;
  if (knows_peer && message.local_id != remote_id_) return {.send = answer_to_stray(message)};
  const bool connected = state_ == reply_sent || state_ == established || state_ == disconnect_sent;

  switch (message.type) {
    case Type::reply: return on_reply(message);
    case Type::resolve_reply:
      if (state_ != request_sent || request_.type != Type::resolve_request) break;
      return become(closed, message.reason == reason::resolved ? News::established : News::unreachable);
    case Type::ready: return {on_data()};
    case Type::receipt:
      // An MRA counts once for each copy that was sent, or a peer could put the timeout off for ever.
      if ((state_ == request_sent || state_ == reply_sent) && !std::exchange(has_receipt_, true)) {
        deadline_ = now + timeout_of(message.answer_timeout);
      }
      break;
    case Type::reject: return on_reject(message, now);
    case Type::disconnect_request:
      if (!connected && state_ != reply_received) return {.send = answer_to_stray(message)};
      return {become(closed, News::disconnected).news, message.answer(Type::disconnect_reply)};
    case Type::disconnect_reply: return state_ == disconnect_sent ? become(closed, News::disconnected) : Step{};
    default: break;
  }
  return {};
}

Handshake::Step Handshake::on_repeated_request() const {
  if (state_ == State::request_received && request_.type == Type::request) {
    return {.send = addressed({.type = Type::receipt, .answer_timeout = service_timeout})};
  }
  const bool was_answer = last_sent_ && last_sent_->type != Type::disconnect_request;
  return was_answer && state_ != State::established ? Step{.send = last_sent_} : Step{};
}

Handshake::Step Handshake::on_reply(const Message& reply) {
  if (request_.type != Type::request) return {};
  if (state_ == State::request_sent) {
    remote_id_ = reply.local_id;
    remote_qp_ = reply.qp;
    return become(State::reply_received, News::replied);
  }
  if (state_ == State::closed) return {.send = answer_to_stray(reply)};
  return last_sent_ && last_sent_->type == Type::ready ? Step{.send = last_sent_} : Step{};
}

Handshake::Step Handshake::on_reject(const Message& reject, Time now) {
  if (state_ == State::idle || state_ == State::closed) return {};
  if (reject.reason == reason::no_listener) {
    // The REJ may answer an earlier copy of the request.
    if (state_ != State::request_sent || waits_for_listener_) return {};
    waits_for_listener_ = listener_waits_made_ < listener_waits.size();
    if (waits_for_listener_) {
      deadline_ = now + listener_waits[listener_waits_made_++];
      return {};
    }
  }
  return become(State::closed, state_ == State::disconnect_sent ? News::disconnected : News::rejected);
}

Handshake::News Handshake::on_data() {
  return state_ == State::reply_sent ? become(State::established, News::established).news : News::none;
}

Handshake::Step Handshake::on_deadline(Time now) {
  waits_for_listener_ = has_receipt_ = false;
  if (repeats_left_ == 0) {
    const std::optional<Message> teardown = state_ == State::reply_sent ? teardown_message() : std::nullopt;
    return {become(State::closed, state_ == State::disconnect_sent ? News::disconnected : News::unreachable).news,
            teardown};
  }
  --repeats_left_;
  deadline_ = now + timeout_of(answer_timeout);
  return {.send = last_sent_};
}

Message Handshake::addressed(Message message) const {
  message.transaction = request_.transaction;
  message.local_id = id_;
  message.remote_id = remote_id_;
  return message;
}

Message Handshake::refusal() const {
  if (request_.type == Type::resolve_request) {
    return addressed({.type = Type::resolve_reply, .service = request_.service, .reason = reason::refused});
  }
  const Subject subject = state_ == State::request_received ? Subject::request : Subject::reply;
  return addressed({.type = Type::reject, .subject = subject, .reason = reason::by_program});
}

Message Handshake::disconnect_request() const {
  Message message = addressed({.type = Type::disconnect_request, .qp = remote_qp_});
  message.transaction = std::uint64_t{id_} << 32 | 1;
  return message;
}

Message Handshake::send_until_answered(Message message, State next, Time now) {
  message = send_last(std::move(message), next);
  repeats_left_ = max_repeats;
  deadline_ = now + timeout_of(answer_timeout);
  return message;
}

/// The message is sent again only when the peer repeats the message that it answers.
Message Handshake::send_last(Message message, State next) {
  become(next, News::none);
  last_sent_ = message;
  return message;
}

Handshake::Step Handshake::become(State next, News news) {
  state_ = next;
  deadline_ = never;
  return {news};
}

}  // namespace weft::cm
