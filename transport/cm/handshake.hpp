#pragma once

#include <cstdint>
#include <optional>

#include "transport/cm/message.hpp"

namespace weft::cm {

/// One end of one connection's set-up and tear-down (§12.9), with its repeats. Each call that starts something gives
/// the message to send, and needs the state that its comment names.
class Handshake {
 public:
  enum class State : std::uint8_t {
    idle,
    request_sent,
    request_received,
    reply_sent,
    reply_received,
    established,
    disconnect_sent,
    closed,
  };

  /// An event that the handshake's owner must act on.
  enum class News : std::uint8_t { none, replied, established, rejected, unreachable, disconnected };

  struct Step {
    News news = News::none;
    std::optional<Message> send{};
  };

  /// The code for how long to wait for an answer: about a second, where Linux waits four.
  static constexpr std::uint8_t answer_timeout = 18;
  static constexpr std::uint8_t max_repeats = 15;
  /// weft's extension: a request that finds no listener is made again after each of these. perftest connects before its
  /// server listens, and wins that race only on a network slower than its processes.
  static constexpr std::array<std::chrono::milliseconds, 3> listener_waits{
      std::chrono::milliseconds{10}, std::chrono::milliseconds{40}, std::chrono::milliseconds{160}};

  explicit Handshake(std::uint32_t id) : id_{id} {}

  State state() const { return state_; }
  std::uint32_t id() const { return id_; }
  std::uint32_t remote_id() const { return remote_id_; }

  /// Needs the state idle. The message is a REQ or a SIDR_REQ.
  Message ask(Message request, Time now);
  /// Needs the state idle.
  void take(const Message& request);
  /// Needs the state request_received. The message is a REP or a SIDR_REP.
  Message accept(Message reply, Time now);
  /// Needs the state reply_received.
  Message confirm();
  /// Needs the state request_received or reply_received.
  Message refuse(std::vector<std::uint8_t> private_data);
  /// Needs the state established or reply_sent.
  Message disconnect(Time now);

  /// The DREQ or REJ that the peer must be sent if this end goes away now.
  std::optional<Message> teardown_message() const;

  /// Takes a message that names this connection, or a repeat of its request.
  Step receive(const Message& message, Time now);
  /// A data packet has arrived, which stands in for an RTU that was lost.
  News on_data();
  Time deadline() const { return deadline_; }
  Step on_deadline(Time now);

 private:
  Message addressed(Message message) const;
  Message refusal() const;
  Message disconnect_request() const;
  Message send_until_answered(Message message, State next, Time now);
  Message send_last(Message message, State next);
  Step on_repeated_request() const;
  Step on_reply(const Message& reply);
  Step on_reject(const Message& reject, Time now);
  Step become(State next, News news);

  std::uint32_t id_;
  std::uint32_t remote_id_ = 0;
  roce::QpNumber remote_qp_ = 0;
  Message request_;
  std::optional<Message> last_sent_;
  State state_ = State::idle;
  std::uint8_t repeats_left_ = 0;
  std::uint8_t listener_waits_made_ = 0;
  bool waits_for_listener_ = false;
  bool has_receipt_ = false;  // an MRA has answered the latest copy of `last_sent_`
  Time deadline_ = never;
};

}  // namespace weft::cm
