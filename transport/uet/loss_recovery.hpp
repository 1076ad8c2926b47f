#pragma once

#include <optional>

#include "transport/uet/congestion_context.hpp"
#include "transport/uet/scoreboard.hpp"

namespace weft::uet {

/// Reliable unordered delivery, or reliable ordered delivery.
enum class Mode : std::uint8_t { rud, rod };

struct SenderCounters {
  std::uint64_t packets = 0;  // retransmits included
  std::uint64_t retransmits = 0;
  std::uint64_t trims = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t refusals = 0;  // NACKs that said that the receiver had no room

  SenderCounters& operator+=(const SenderCounters& other) {
    packets += other.packets;
    retransmits += other.retransmits;
    trims += other.trims;
    timeouts += other.timeouts;
    refusals += other.refusals;
    return *this;
  }
};

/// Decides which of a connection's packets must be sent again, when to poll the receiver, and when to give up. Each of
/// its loops ends in progress or in a failure.
class LossRecovery {
 public:
  /// A connection fails when one packet has been trimmed or refused more often than this.
  static constexpr unsigned max_refusals = 4096;

  /// The references must outlive this object.
  LossRecovery(Scoreboard& board, CongestionContext& context, SenderCounters& counters, Mode mode)
      : board_{board}, context_{context}, counters_{counters}, mode_{mode} {}

  bool has_failed() const { return failed_; }
  void give_up() { failed_ = true; }
  /// Whether no back-off after a refusal holds the next packet.
  bool may_send(Time now) const { return now >= paused_until_ && board_.in_flight() < flight_limit_; }

  void on_poll_sent(Entropy entropy) { polled_on_ = entropy; }
  bool answers_poll(Entropy echoed) const { return polls_ > 0 && echoed == polled_on_; }

  /// An ACK has named this PSN. The ACK of a suspect's first copy shows that the resend was spurious.
  void on_named(Psn psn, const Pds& ack, Time now) {
    if (ack.resent || !suspect_ || suspect_->psn != psn) return;
    context_.timers().on_spurious_resend(now - std::exchange(suspect_, std::nullopt)->first_sent_at);
  }
  /// The round trip of the packet that an ACK names. Empty when it is not known which copy arrived.
  std::optional<Duration> measure_round_trip(const SentPacket& packet, const Pds& ack, Time now);
  /// Call it before the packet's state changes to `arrived` or `answered`.
  void on_arrived(const SentPacket& packet) {
    flight_limit_ += Bytes{packet.size};
    if (packet.state != SentPacket::State::in_flight || packet.sends != 1) return;
    latest_arrived_sent_at_ = std::max(latest_arrived_sent_at_, packet.sent_at);
  }
  /// An ACK has moved the window, or has acknowledged bytes that were in flight.
  void on_progress(Bytes acknowledged, Time now) {
    if (acknowledged > Bytes{}) pauses_ = 0;
    polls_ = 0;
    progress_at_ = now;
  }
  /// Returns false for a NACK that is not about a packet of this connection.
  bool on_nack(const Pds& nack, Entropy echoed, Time now);
  /// The peer has answered after a silence, so the packets in flight go again without waiting out their timers.
  void resend_all();

  // `is_established` says whether the peer has told its id.
  Time deadline(bool is_established) const;
  /// Returns true when the receiver must be polled, with an ACK request, for an answer that never came.
  bool run_timers(bool is_established, Time now);

 private:
  /// A packet whose second copy arrived. If its first copy arrives too, the packet was never lost.
  struct Suspect {
    Psn psn;
    Time first_sent_at;
  };

  void go_back_to(Psn psn);
  void on_gap(const SentPacket& early, Psn expected, Time now);
  void on_missing(Entropy echoed, Time now);
  void count_refusal(SentPacket& packet, Time now);
  void pause(Time now);
  bool was_overtaken(const SentPacket& packet) const { return packet.sent_at < latest_arrived_sent_at_; }
  Time loss_due() const;
  Time poll_due(bool is_established) const;
  void presume_lost(SentPacket& packet, Time now);

  Scoreboard& board_;
  CongestionContext& context_;
  SenderCounters& counters_;
  Mode mode_;
  bool failed_ = false;
  std::uint8_t pauses_ = 0;  // since bytes were last acknowledged
  std::uint16_t polls_ = 0;  // since the last progress
  Entropy polled_on_ = 0;
  /// One packet after ROD has gone back in vain. The limit then grows by each packet that arrives.
  Bytes flight_limit_ = CongestionControl::unlimited;
  std::optional<Suspect> suspect_;
  Time latest_arrived_sent_at_ = long_ago;  // when the newest packet that is known to have arrived was sent
  Time progress_at_ = long_ago;             // the time of the last progress, or of a later poll
  Time told_missing_at_ = long_ago;         // when a poll's answer last said that a packet had not arrived
  Time paused_until_ = long_ago;
};

}  // namespace weft::uet
