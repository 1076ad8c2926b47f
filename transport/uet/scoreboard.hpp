#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <limits>

#include "transport/uet/paged_window.hpp"
#include "transport/uet/receiver.hpp"

namespace weft::uet {

/// A value from which a packet's owner can make the packet again.
using Cookie = std::uint64_t;

/// Adds one to a small counter, which stops at its largest value.
template <typename Count>
void count_up(Count& count) {
  count += count < std::numeric_limits<Count>::max() ? 1 : 0;
}

/// What a sender remembers about one packet, until the packet is answered.
struct SentPacket : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
  enum class State : std::uint8_t {
    in_flight,
    to_resend,
    arrived,   // a selective ACK has named it, but its SES response may be still to come
    answered,  // any SES response has come too
  };

  Time sent_at;
  Time first_sent_at;
  Time refused_at;  // the time of the last NACK, or `first_sent_at` when there has been none
  Cookie cookie = 0;
  Psn psn;
  std::uint16_t size = 0;  // nominal
  Entropy entropy = 0;
  std::uint16_t refusals = 0;
  std::uint8_t losses = 0;    // since `refused_at`
  std::uint8_t timeouts = 0;  // since `refused_at`
  std::uint8_t sends = 0;
  State state = State::answered;
  bool presumed_lost = false;
};

/// One connection's PSN window, and the state of each packet in it.
class Scoreboard {
 public:
  using Pool = PagePool<SentPacket>;
  using List = boost::intrusive::list<SentPacket, boost::intrusive::constant_time_size<false>>;

  /// The pool must outlive the scoreboard.
  Scoreboard(Pool& pool, Psn start) : packets_{pool}, oldest_{start}, next_{start}, cumulative_{start - 1} {}

  /// The oldest PSN that is not answered.
  Psn oldest() const { return oldest_; }
  /// The PSN of the next new packet.
  Psn next() const { return next_; }
  /// The highest cumulative ACK that has come.
  Psn cumulative() const { return cumulative_; }
  bool is_idle() const { return oldest_ == next_; }
  Bytes in_flight() const { return in_flight_; }
  Bytes to_resend() const { return to_resend_; }

  /// Null for a PSN that is not between oldest() and next().
  SentPacket* find(Psn psn) const { return psn >= oldest_ && psn < next_ ? packets_.find(psn) : nullptr; }
  /// The PSN must be between oldest() and next().
  SentPacket& at(Psn psn) const { return *packets_.find(psn); }
  /// The packets in flight, in the order that they were last sent.
  List& flying() { return flying_; }
  const List& flying() const { return flying_; }
  /// The packets to resend, by PSN.
  const List& resends() const { return resends_; }

  bool is_window_full() const { return next_ - cumulative_ > window_; }
  bool can_add() const { return resends_.empty() && !is_window_full() && packets_.can_hold(next_); }
  /// A packet that was sent before the receiver told its window may lie beyond that window, and must wait.
  bool can_resend() const { return !resends_.empty() && resends_.front().psn - cumulative_ <= window_; }

  // The packet that either of these two returns must be given to launch() at once.
  SentPacket& add(Cookie cookie, Bytes size, Time now) {
    SentPacket& packet = packets_.obtain(next_);
    packet.first_sent_at = packet.refused_at = now;
    packet.cookie = cookie;
    packet.psn = next_;
    packet.size = static_cast<std::uint16_t>(size.count);
    packet.refusals = packet.timeouts = packet.losses = packet.sends = 0;
    packet.presumed_lost = false;
    next_ += 1;
    return packet;
  }
  SentPacket& take_resend() {
    SentPacket& packet = resends_.front();
    unlist(packet);
    return packet;
  }

  void launch(SentPacket& packet, Time now) {
    packet.state = SentPacket::State::in_flight;
    packet.sent_at = now;
    count_up(packet.sends);
    flying_.push_back(packet);
    in_flight_ += Bytes{packet.size};
  }

  /// Moves a packet that is in flight to its place among those to resend, and returns its size.
  Bytes recall(SentPacket& packet) {
    unlist(packet);
    auto place = resends_.end();
    while (place != resends_.begin() && std::prev(place)->psn > packet.psn) --place;
    resends_.insert(place, packet);
    packet.state = SentPacket::State::to_resend;
    to_resend_ += Bytes{packet.size};
    return Bytes{packet.size};
  }

  /// Takes a packet out of the list that its state names, if any. The caller then gives it a new state.
  void unlist(SentPacket& packet) {
    if (packet.state == SentPacket::State::in_flight) {
      flying_.erase(flying_.iterator_to(packet));
      in_flight_ -= Bytes{packet.size};
    } else if (packet.state == SentPacket::State::to_resend) {
      resends_.erase(resends_.iterator_to(packet));
      to_resend_ -= Bytes{packet.size};
    }
  }

  /// Takes an ACK's cumulative PSN, and the window that it offers. A late ACK changes neither.
  void on_ack(const Pds& ack) {
    if (ack.psn < cumulative_) return;
    cumulative_ = ack.psn;
    if (ack.type == PdsType::ack) return;
    const std::int32_t offered = ack.window_steps * window_step;
    window_ = offered == 0 ? Receiver::widest_window : std::min(offered, Receiver::widest_window);
  }

  /// Calls `answer(SentPacket&)` on each packet up to `last`, which must be before next(), and moves oldest() past
  /// them.
  void answer_up_to(Psn last, auto answer) {
    if (last < oldest_) return;
    packets_.for_each_between(oldest_, last + 1, answer);
    oldest_ = last + 1;
  }

  /// Moves oldest() past the packets that are answered, and gives their pages back to the pool.
  void forget_answered() {
    while (oldest_ != next_ && at(oldest_).state == SentPacket::State::answered) oldest_ += 1;
    if (is_idle()) {
      packets_.clear();
    } else {
      packets_.forget_before(oldest_);
    }
  }

  /// Calls `visit(const SentPacket&)` on each packet that is not known to have arrived, in order.
  void for_each_unarrived(auto visit) const {
    for (Psn psn = oldest_; psn != next_; psn += 1) {
      if (const SentPacket& packet = at(psn); packet.state < SentPacket::State::arrived) visit(packet);
    }
  }

 private:
  PagedWindow<SentPacket> packets_;
  List flying_;
  List resends_;
  Psn oldest_;
  Psn next_;
  Psn cumulative_;
  std::int32_t window_ = window_until_told;  // in packets past `cumulative_`
  Bytes in_flight_;
  Bytes to_resend_;
};

}  // namespace weft::uet
