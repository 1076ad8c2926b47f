#pragma once

#include <cstdint>

#include "transport/roce/context.hpp"
#include "transport/roce/fifo.hpp"
#include "transport/roce/receive_queue.hpp"

namespace weft::roce {

/// A received datagram lies this far into its buffer. Its IP header ends there.
inline constexpr std::uint32_t routing_header_size = 40;

/// The unreliable datagram service: a message is one packet, and is complete once it is sent.
class DatagramService {
 public:
  explicit DatagramService(std::uint32_t queue_key) : queue_key_{queue_key} {}

  std::uint32_t queue_key() const { return queue_key_; }
  void set_queue_key(std::uint32_t key) { queue_key_ = key; }
  void start_at(Psn first) { next_psn_ = first; }
  void post(Context& context, SendRequest request, const DatagramAddress& address);

  bool has_packet() const { return !queue_.empty(); }
  const Path& next_path() const { return queue_[0].address.path; }
  /// on_sent() or on_unreadable() must follow this call.
  Outgoing next_packet(const Context& context) const;
  void on_sent(Context& context);
  void on_unreadable(Context& context) { fail(context, Status::local_protection_error); }

  /// Needs a buffer. A short buffer completes with an error and does no more harm, or any sender could stop the queue
  /// pair.
  static void deliver(Context& context, ReceiveQueue& receives, const Received& packet);

  void flush(Context& context);

 private:
  struct Work {
    SendRequest request;
    DatagramAddress address;
  };

  void check_oldest(Context& context);
  void complete_oldest(Context& context, Status status);
  void fail(Context& context, Status status);

  Fifo<Work> queue_;
  std::uint32_t queue_key_;
  Psn next_psn_;
};

}  // namespace weft::roce
