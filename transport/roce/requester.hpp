#pragma once

#include <cstdint>
#include <optional>

#include "transport/roce/context.hpp"
#include "transport/roce/fifo.hpp"

namespace weft::roce {

/// The half of a connection that sends requests, repeats them by go-back-N, and completes them in order. Under UC a
/// packet counts as acknowledged once it is sent.
class Requester {
 public:
  void start_at(Psn first) { first_psn_ = first; }
  void post(Context& context, SendRequest request);

  /// Whether a packet may go, when at most `window` of payload may be unacknowledged.
  bool has_packet(const Context& context, Bytes window) const;
  bool has_unsent() const { return cursor_ < queue_.size(); }
  /// on_sent() or on_unreadable() must follow this call.
  Outgoing next_packet(const Context& context, Bytes window) const;
  void on_sent(Context& context, const Outgoing& packet, Time now);
  void on_unreadable(Context& context);

  /// Whether a response has overtaken that of a read or an atomic.
  bool is_early(const Headers& response) const;
  /// What a response or a timeout means for congestion control.
  struct Feedback {
    std::optional<Bytes> acknowledged{};  // the payload that was acknowledged; empty when there was no progress
    std::optional<Bytes> lost{};          // the payload that must be sent again; empty when nothing was lost
  };
  Feedback on_response(Context& context, const Received& packet, Time now);

  Psn newest_acknowledged() const { return first_psn_ + (oldest_ - 1); }
  Bytes in_flight() const { return in_flight_; }

  /// When the ACK timeout or an RNR wait ends.
  Time deadline() const { return deadline_; }
  Feedback on_deadline(Context& context);

  void flush(Context& context);

 private:
  /// Counts PSNs from the connection's start. It does not wrap, as more may be posted than 24 bits can tell apart.
  using Sequence = std::int64_t;

  struct Work {
    SendRequest request;
    Sequence first = 0;
    Sequence end = 0;
    std::uint32_t length = 0;
    Status local_error = Status::success;  // found on this side, and reported once all earlier work is complete

    /// Whether the request is a read or an atomic, which only its own response completes.
    bool fetches() const { return request.operation != Operation::send && request.operation != Operation::write; }
    /// How much of the message comes before this packet.
    std::uint32_t offset_of(Sequence sequence, std::uint32_t mtu) const {
      return sequence == end ? length : static_cast<std::uint32_t>(sequence - first) * mtu;
    }
    std::uint32_t size_of(Sequence sequence, std::uint32_t mtu) const {
      return offset_of(sequence + 1, mtu) - offset_of(sequence, mtu);
    }
  };

  bool awaits_answer() const { return asked_end_ > oldest_; }
  void acknowledge_before(Context& context, Sequence end, Time now);
  void advance_to(Context& context, Sequence sequence, Time now);
  void take_result(Context& context, const Received& packet, Time now);
  bool on_nak(Context& context, std::uint8_t nak, Time now);
  void wait_for_receiver(Context& context, std::uint8_t nak, Time now);
  void start_timeout(const Context& context, Time now);
  Bytes retry(Context& context);
  void go_back();
  void complete_oldest(Context& context, Status status);
  void fail(Context& context, Status status);
  void report_local_error(Context& context);

  Fifo<Work> queue_;
  Sequence oldest_ = 0;     // the oldest packet that is not acknowledged
  Sequence next_ = 0;       // the next packet to send
  Sequence asked_end_ = 0;  // past the last packet that asked for an answer, since going back
  Sequence sent_end_ = 0;   // past the furthest packet ever sent
  Bytes in_flight_;         // the payload from oldest_ to next_
  Time deadline_ = never;
  std::uint32_t cursor_ = 0;  // where next_ is in the queue
  Psn first_psn_;
  std::uint8_t fetches_in_flight_ = 0;
  std::uint8_t retries_used_ = 0;
  std::uint8_t rnr_retries_used_ = 0;
  bool waits_for_receiver_ = false;
  bool went_back_ = false;  // the requester has gone back, and has had no progress since
};

}  // namespace weft::roce
