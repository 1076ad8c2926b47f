#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <limits>

#include "transport/uet/congestion_context.hpp"
#include "transport/uet/paged_window.hpp"
#include "transport/uet/receiver.hpp"

namespace weft::uet {

enum class Mode : std::uint8_t { rud, rod };

/// Whatever lets a packet's owner make it again.
using Cookie = std::uint64_t;

struct SenderCounters {
  std::uint64_t packets = 0;  // with their repeats
  std::uint64_t retransmits = 0;
  std::uint64_t trims = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t refusals = 0;  // for want of room at the receiver

  SenderCounters& operator+=(const SenderCounters& other) {
    packets += other.packets;
    retransmits += other.retransmits;
    trims += other.trims;
    timeouts += other.timeouts;
    refusals += other.refusals;
    return *this;
  }
};

/// The sending half of a connection: the PSN window, and which packets must go again. Its owner keeps their contents.
class Sender {
  using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;

 public:
  struct Slot : Hook {
    enum class State : std::uint8_t { in_flight, to_resend, arrived, answered };

    Time sent_at;
    Time first_sent_at;
    Time refused_at;  // or first sent
    Cookie cookie = 0;
    Psn psn;
    std::uint16_t size = 0;
    Entropy entropy = 0;
    std::uint16_t refusals = 0;
    std::uint8_t losses = 0;  // these two are since the receiver last refused it
    std::uint8_t timeouts = 0;
    std::uint8_t sends = 0;
    State state = State::answered;
    bool presumed_lost = false;
  };
  using Pool = PagePool<Slot>;

  /// A connection fails when one packet has been trimmed or refused more often than this.
  static constexpr unsigned max_refusals = 4096;

  class Listener {
   public:
    virtual ~Listener() = default;
    /// It will not be sent again.
    virtual void on_arrived(Cookie /*cookie*/) {}
    /// Any response that the receiver had for it has come. Follows on_arrived().
    virtual void on_answered(Cookie /*cookie*/) {}
  };

  /// The references must outlive it. An initiator's remote id is zero.
  Sender(Pool& pool, CongestionContext& context, SenderCounters& counters, PdcIds ids, Psn start, Mode mode);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { context_.forget(in_flight_); }

  PdcIds ids() const { return ids_; }
  /// The target has sent a request of its own, which names it as an ACK would.
  void on_named(PdcId remote) { ids_.remote = remote; }
  Psn start() const { return start_; }
  /// Its path now, when it keeps to one.
  Entropy fixed_entropy() const { return ordered_entropy_; }
  Mode mode() const { return mode_; }
  bool is_idle() const { return oldest_ == next_; }
  bool has_failed() const { return failed_; }
  Bytes in_flight() const { return in_flight_; }
  Bytes to_resend() const { return to_resend_; }

  // The congestion context has its own say in both.
  bool may_resend(Time now) const { return has_resend() && may_send(now); }
  bool may_send_new(Time now) const {
    return resends_.empty() && next_ - cumulative_ <= window_ && may_send(now) && slots_.can_hold(next_);
  }
  Cookie next_to_resend() const { return resends_.front().cookie; }
  std::optional<Cookie> unanswered(Psn psn) const;
  /// Whether the oldest packet has arrived, and its response has not come.
  bool awaits_response() const { return !is_idle() && slots_.find(oldest_)->state == Slot::State::arrived; }
  /// Every answer up to this one has been seen.
  Psn clear_psn() const { return oldest_ - 1; }

  /// The PDS type of this connection's requests.
  PdsType request_type() const;
  /// These number a request or a control packet whose type, SES header and size are filled in, and choose its path.
  void send_new(Outgoing& packet, Cookie cookie, Time now);
  void resend(Outgoing& packet, Time now);
  /// A control packet that takes no PSN and is not resent.
  Outgoing control_packet(ControlType type, Time now);
  /// Asks what became of the oldest packet that is not answered.
  Outgoing ack_request(Time now);

  /// These return false for one that is not about anything that this connection sent.
  bool on_ack(const Pds& ack, Entropy echoed, Time now, Listener& listener);
  bool on_nack(const Pds& nack, Entropy echoed, Time now);

  /// The peer has answered after a silence, so what is in flight goes again without waiting out its timer.
  void resend_all();
  void give_up() { failed_ = true; }

  Time deadline() const;
  /// Returns true when the receiver must be asked, with an ACK request, for an answer that never came.
  bool run_timers(Time now);

  /// Calls `visit(const Slot&)` on each packet that is not known to have arrived, in order.
  void for_each_unarrived(auto visit) const {
    for (Psn psn = oldest_; psn != next_; psn += 1) {
      if (const Slot& slot = *slots_.find(psn); slot.state < Slot::State::arrived) visit(slot);
    }
  }

 private:
  /// A packet whose second copy arrived. If its first does too, it was never lost.
  struct Suspect {
    Psn psn;
    Time first_sent_at;
  };
  using List = boost::intrusive::list<Slot, boost::intrusive::constant_time_size<false>>;

  template <typename Count>
  static void count_up(Count& count) {
    count += count < std::numeric_limits<Count>::max() ? 1 : 0;
  }

  Slot* slot_of(Psn psn) const { return psn >= oldest_ && psn < next_ ? slots_.find(psn) : nullptr; }
  /// One that was sent before the receiver told its window may lie beyond it.
  bool has_resend() const { return !resends_.empty() && resends_.front().psn - cumulative_ <= window_; }
  bool may_send(Time now) const { return now >= paused_until_ && in_flight_ < flight_limit_; }
  bool keeps_one_path() const { return mode_ == Mode::rod || !context_.can_change_path(); }
  void address(Pds& pds) const;
  void launch(Slot& slot, Outgoing& packet, Time now);
  std::optional<Duration> round_trip_of(Slot& slot, const Pds& ack, Time now);
  void settle(Slot& slot, Slot::State state, AckSample& sample, Listener& listener);
  Bytes recall(Slot& slot);
  void go_back_to(Psn psn);
  void on_gap(const Slot& early, Psn expected, Time now);
  void on_missing(Entropy echoed, Time now);
  void count_refusal(Slot& slot, Time now);
  void pause(Time now);
  bool was_overtaken(const Slot& slot) const { return slot.sent_at < latest_arrived_sent_at_; }
  Time loss_due() const;
  Time poll_due() const;
  void presume_lost(Slot& slot, Time now);

  CongestionContext& context_;
  SenderCounters& counters_;
  PagedWindow<Slot> slots_;
  List flying_;   // in the order that they were last sent
  List resends_;  // by PSN
  PdcIds ids_;
  Psn start_;
  Psn oldest_;  // that is not answered
  Psn next_;
  Psn cumulative_;
  std::int32_t window_;
  Mode mode_;
  Entropy ordered_entropy_;
  Entropy polled_on_ = 0;
  bool failed_ = false;
  std::uint8_t pauses_ = 0;  // in a row
  std::uint16_t polls_ = 0;  // in a row
  Bytes in_flight_;
  Bytes flight_limit_;  // one packet after ROD goes back in vain, and then it grows by all that arrives
  Bytes to_resend_;
  std::optional<Suspect> suspect_;
  Time latest_arrived_sent_at_ = long_ago;
  Time progress_at_ = long_ago;  // or the latest poll
  Time told_missing_at_ = long_ago;
  Time paused_until_ = long_ago;
};

}  // namespace weft::uet
