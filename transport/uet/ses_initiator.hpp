#pragma once

#include "transport/uet/endpoint_context.hpp"

namespace weft::uet {

/// A packet to send, and where its payload is.
struct Segment {
  Outgoing packet;
  Extent source{};
};

/// The initiator's side of SES: cuts one connection's messages into packets, and completes them.
class SesInitiator final : public Sender::Listener {
 public:
  SesInitiator(EndpointContext& endpoint, PdcId connection) : endpoint_{endpoint}, connection_{connection} {}

  void post(const Request& request);
  /// Posts one packet of the answer to a peer's read.
  void post_read_data(const Ses& response, const Extent& source);
  void post_control(ControlType type);

  bool is_empty() const { return messages_.empty(); }
  std::size_t size() const { return messages_.size(); }
  bool has_new() const;
  bool awaits_data() const { return data_awaited_ > 0; }
  Cookie take_new();
  Segment segment_for(Cookie cookie, PdsType request_type) const;
  /// The nominal size of what is yet to be sent once.
  Bytes backlog() const { return backlog_; }
  /// Payload that is known to have arrived, or was read.
  Bytes delivered() const { return delivered_; }

  void on_arrived(Cookie cookie) override;
  void on_answered(Cookie cookie) override { ++message_of(cookie).answered; }
  /// Takes the response in a packet's ACK. `data` is null when only the headers came, and is then taken on trust.
  void on_response(Cookie cookie, const Received& ack, const std::uint8_t* data);
  void on_read_data(const Received& packet, const std::uint8_t* data);

  /// Completes the messages at the front that are done.
  void reap();
  void fail_all();

 private:
  enum class Kind : std::uint8_t { request, read_data, control };

  struct Message {
    Kind kind = Kind::request;
    ControlType control{};
    ReturnCode code = ReturnCode::ok;
    std::uint64_t id = 0;
    Ses ses{};  // the SES header of the message's first packet
    Extent local{};
    std::uint32_t packets = 1;
    std::uint32_t sent = 0;
    std::uint32_t answered = 0;
    std::uint32_t data_awaited = 0;  // the packets of read data that are still to come

    bool is_read() const { return kind == Kind::request && ses.opcode == Opcode::read; }
  };

  void add(const Message& message);
  void tell_drained();
  Message& message_of(Cookie cookie) { return messages_[static_cast<std::uint32_t>(cookie >> 32) - first_number_]; }
  const Message& message_of(Cookie cookie) const { return const_cast<SesInitiator*>(this)->message_of(cookie); }
  Extent part_of(const Message& message, std::uint32_t packet) const;
  Bytes cost_of(const Message& message, std::uint32_t packets, std::uint32_t bytes) const;
  void take_data(Message& read, const Received& packet, const std::uint8_t* data);
  void complete_first();

  EndpointContext& endpoint_;
  PdcId connection_;
  roce::Fifo<Message> messages_;
  std::uint32_t first_number_ = 0;
  std::uint32_t fully_sent_ = 0;  // how many messages at the front have been sent in full
  std::int32_t data_awaited_ = 0;
  Bytes backlog_;
  Bytes delivered_;
};

}  // namespace weft::uet
