#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <optional>

#include "transport/nic/interface.hpp"
#include "transport/nic/pause_state.hpp"
#include "transport/nic/queue_pair.hpp"

namespace weft::nic {

/// A RoCEv2 NIC with one port: it holds queue pairs and decides which sends next. Times must never go back. A call
/// that names a missing queue pair, or has invalid settings, throws std::invalid_argument.
class Nic {
 public:
  Nic(const NicProfile& profile, roce::Memory& memory, Observer& observer);
  Nic(const Nic&) = delete;
  Nic& operator=(const Nic&) = delete;

  /// Numbers go 2, 3, 4 and so on, unless one is asked for. A queue pair's own `memory` must outlive it.
  QpNumber create_reliable(const Reliability& settings, std::optional<QpNumber> number = {},
                           roce::Memory* memory = nullptr);
  QpNumber create_datagram(std::uint32_t queue_key, const Reliability& settings, Priority priority = 3,
                           std::optional<QpNumber> number = {}, roce::Memory* memory = nullptr);
  /// Work that was posted earlier waits until the queue pair is connected.
  void connect(QpNumber number, const Connection& connection);
  /// Chooses the queue pair's first PSN, before any work is posted.
  void send_from(QpNumber number, roce::Psn first) { queue_pair(number).send_from(first); }
  void set_queue_key(QpNumber number, std::uint32_t key) { queue_pair(number).set_queue_key(key); }
  /// Puts the queue pair in the error state, with Status::flushed as the cause.
  void fail(QpNumber number, Time now);
  /// Drops the queue pair's work and any ACK that it owes. The observer hears no more of the queue pair.
  void destroy(QpNumber number);

  void post_send(QpNumber number, roce::SendRequest request, Time now);
  void post_datagram(QpNumber number, roce::SendRequest request, const roce::DatagramAddress& address, Time now);
  void post_receive(QpNumber number, roce::ReceiveRequest request, Time now);

  /// Takes a frame of `size` bytes, PFC frames too. When `head` is all of it, the ICRC is checked and the payload
  /// placed. When it is only the headers, the frame is taken on trust and memory is not written.
  RxStatus receive(ByteView head, std::size_t size, Time now);
  /// Runs the timers that are due and writes at most one frame. Call it only while the link is free. Priorities
  /// that are `held` wait as if paused.
  bool transmit(Time now, FrameSink& sink, PrioritySet held = {});
  /// When transmit() next has something to do. It may be early but is never late, and is after `now` once
  /// transmit(now) has returned false.
  Time next_deadline(PrioritySet held = {}) const {
    const PrioritySet priorities = waiting() - held;
    if (!(priorities - pause_.paused()).empty()) return now_;
    return std::min(timers_.next_expiry(), pause_.first_to_resume(priorities));
  }

  const QpCounters& counters(QpNumber number) const { return queue_pair(number).counters(); }
  /// The rate that the link, the rate limit and the congestion control allow a queue pair.
  Rate rate(QpNumber number, Time now);
  bool is_paused(Priority priority, Time now) const { return pause_.is_paused(priority, now); }
  Duration time_paused(Priority priority, Time now) const { return pause_.time_paused(priority, now); }

 private:
  PrioritySet waiting() const { return cnps_.waiting() | acknowledgements_.waiting() | data_.waiting(); }
  QueuePair& queue_pair(QpNumber number) const;
  QpNumber free_number();
  RxStatus receive_pause(ByteView frame);
  RxStatus receive_roce(IpView ip, std::size_t at_hand);
  void send_next(Priority priority, FrameSink& sink);
  void schedule(QueuePair& qp);
  void finish(QueuePair& qp, Time now);
  void tell_observer();

  NicProfile profile_;
  NicCongestion congestion_;
  Rate initial_rate_;  // the rate of a congestion control that has had no event
  roce::Memory& memory_;
  std::vector<roce::Notice> notices_;
  Observer& observer_;
  Time now_{};
  bool telling_ = false;
  QpNumber last_number_ = 0;
  // The queue pairs come before the round robins, which must let go of them first.
  boost::unordered_flat_map<QpNumber, std::unique_ptr<QueuePair>> queue_pairs_;
  TimerHeap timers_;
  PauseState pause_;
  RoundRobin<QueuePair, DataTraffic> data_;
  RoundRobin<QueuePair, AckTraffic> acknowledgements_;
  RoundRobin<QueuePair, CnpTraffic> cnps_;
};

}  // namespace weft::nic
