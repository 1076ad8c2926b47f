#pragma once

#include <cstdint>

#include "transport/roce/context.hpp"
#include "transport/roce/fifo.hpp"
#include "transport/roce/receive_queue.hpp"

namespace weft::roce {

/// The half of a connection that executes requests, once each and in order, and answers them. Under UC it answers
/// nothing, and drops the message where RC would send a NAK.
class Responder {
 public:
  void start_at(Psn first) { expected_ = first; }
  bool is_early(const Headers& request) const { return request.psn > expected_; }
  void on_request(Context& context, ReceiveQueue& receives, const Received& packet);

  // Responses leave in PSN order, so at most one of these two holds. An ACK that overtook a read's response would
  // tell the requester that the response was lost.
  bool has_read_response() const { return owes_reply() && !replies_[sending_].is_atomic; }
  bool has_acknowledgement() const { return owes_reply() ? replies_[sending_].is_atomic : syndrome_ != nothing; }

  /// on_sent() or on_unreadable() must follow this call.
  Outgoing next_packet(const Context& context) const;
  void on_sent(const Outgoing& packet);
  void on_unreadable(Context& context);

  /// Call it when the queue pair fails. A responder that refused a request still sends what it owes, up to its NAK.
  void stop();

 private:
  static constexpr std::uint8_t nothing = 0xff;  // the value of `syndrome_` when no ACK or NAK is owed

  /// The answer to a read or an atomic, which is kept in case the request comes again.
  struct Reply {
    Extent source;               // what the latest request asked to read
    std::uint64_t original = 0;  // what the atomic found
    Psn first;
    std::uint32_t psns = 0;
    Psn next;
    std::uint32_t offset = 0;     // where the packet `next` begins in the source
    std::uint32_t psns_sent = 0;  // how many of the reply's packets have been sent at least once
    std::uint32_t msn = 0;
    bool is_atomic = false;
    bool owed = true;
  };

  bool owes_reply() const { return sending_ < replies_.size(); }
  bool is_in_order(const Context& context, const Received& packet) const;
  void take_send(Context& context, ReceiveQueue& receives, const Received& packet);
  void take_write(Context& context, ReceiveQueue& receives, const Received& packet);
  void take_read(Context& context, const Headers& headers);
  void take_atomic(Context& context, const Received& packet);
  void accept_payload(Context& context, const Received& packet);
  bool make_room_for_reply(const Context& context);
  void accept_fetch(Reply reply);
  void advance(std::uint32_t psns);
  void on_duplicate(Context& context, const Headers& headers);
  void skip_sent_replies();
  void abandon_message();
  void nak(const Context& context, std::uint8_t code);
  void refuse(Context& context, Status cause);

  Fifo<Reply> replies_;
  Extent target_;              // where the write in progress goes
  std::uint32_t sending_ = 0;  // the first reply that is owed
  std::uint32_t placed_ = 0;   // the bytes placed of the message in progress
  std::uint32_t msn_ = 0;
  Psn expected_;
  Kind in_progress_ = Kind::unknown;  // `unknown` between messages
  std::uint8_t syndrome_ = nothing;   // the ACK or NAK that is owed; a later one takes its place
  bool silent_ = false;               // true after a NAK, until the expected PSN comes
  bool refused_ = false;
};

}  // namespace weft::roce
