#pragma once

#include "transport/uet/loss_recovery.hpp"

namespace weft::uet {

/// The sending half of a connection's packet delivery sublayer (PDS): it numbers packets, chooses their paths and reads
/// their ACKs. Its owner keeps the packets' contents.
class Sender {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// The packet will not be sent again.
    virtual void on_arrived(Cookie /*cookie*/) {}
    /// Any response that the receiver had for the packet has come. Follows on_arrived().
    virtual void on_answered(Cookie /*cookie*/) {}
  };

  /// The references must outlive the sender. An initiator's remote id is zero until the target has answered.
  Sender(Scoreboard::Pool& pool, CongestionContext& context, SenderCounters& counters, PdcIds ids, Psn start,
         Mode mode);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { context_.forget(board_.in_flight()); }

  const Scoreboard& scoreboard() const { return board_; }
  LossRecovery& recovery() { return recovery_; }
  const LossRecovery& recovery() const { return recovery_; }

  PdcIds ids() const { return ids_; }
  /// The target has sent a request of its own, which tells its id as an ACK would.
  void on_named(PdcId remote) { ids_.remote = remote; }
  Psn start() const { return start_; }
  /// The connection's present path, when it keeps to one.
  Entropy fixed_entropy() const { return fixed_entropy_; }
  Mode mode() const { return mode_; }

  // The congestion context must allow the packet too.
  bool may_resend(Time now) const { return board_.can_resend() && recovery_.may_send(now); }
  bool may_send_new(Time now) const { return recovery_.may_send(now) && board_.can_add(); }
  Cookie next_to_resend() const { return board_.resends().front().cookie; }
  std::optional<Cookie> unanswered(Psn psn) const;
  /// Whether the oldest packet has arrived, and its response has not come.
  bool awaits_response() const {
    return !board_.is_idle() && board_.at(board_.oldest()).state == SentPacket::State::arrived;
  }
  /// The sender has seen the answer to every packet up to this PSN.
  Psn clear_psn() const { return board_.oldest() - 1; }

  /// The PDS type of this connection's requests.
  PdsType request_type() const;
  // These two number a request or a control packet whose type, SES header and size are filled in, and choose its path.
  void send_new(Outgoing& packet, Cookie cookie, Time now);
  void resend(Outgoing& packet, Time now);
  /// A control packet that takes no PSN and is not resent.
  Outgoing control_packet(ControlType type, Time now);
  /// A poll, which asks what became of the oldest packet that is not answered.
  Outgoing ack_request(Time now);

  /// Returns false for an ACK that is not about a packet of this connection.
  bool on_ack(const Pds& ack, Entropy echoed, Time now, Listener& listener);

  Time deadline() const { return recovery_.deadline(ids_.remote != 0); }
  /// Returns true when the owner must send an ack_request().
  bool run_timers(Time now) { return recovery_.run_timers(ids_.remote != 0, now); }

 private:
  Entropy choose_path(const SentPacket& sent, Time now);
  void address(Pds& pds, Psn psn) const;
  void launch(SentPacket& sent, Outgoing& packet, Time now);
  void on_named_packet(SentPacket& sent, const Pds& ack, Entropy echoed, AckEvent& event, Time now);
  void settle(SentPacket& sent, SentPacket::State state, AckEvent& event, Listener& listener);

  CongestionContext& context_;
  SenderCounters& counters_;
  Scoreboard board_;
  LossRecovery recovery_;
  PdcIds ids_;
  Psn start_;
  Mode mode_;
  Entropy fixed_entropy_;
};

// A new packet's way is inline, so that its headers can stay in registers until the owner writes them.

inline void Sender::send_new(Outgoing& packet, Cookie cookie, Time now) {
  launch(board_.add(cookie, nominal_size(packet.udp_length()), now), packet, now);
}

/// A packet that has timed out takes a path that is known to work, and an ordered connection then stays on that path.
inline Entropy Sender::choose_path(const SentPacket& sent, Time now) {
  if (!context_.can_change_path()) return fixed_entropy_;
  const std::optional<Entropy> proven = sent.timeouts > 0 ? context_.proven_path() : std::nullopt;
  if (mode_ == Mode::rod) return fixed_entropy_ = proven.value_or(fixed_entropy_);
  return proven ? *proven : context_.paths().next(now);
}

inline void Sender::launch(SentPacket& sent, Outgoing& packet, Time now) {
  packet.entropy = sent.entropy = choose_path(sent, now);
  board_.launch(sent, now);
  context_.on_sent(Bytes{sent.size}, now);
  ++counters_.packets;
  address(packet.pds, sent.psn);
  packet.pds.offset = static_cast<std::int16_t>(clear_psn() - sent.psn);
}

/// Until the target has told its id, a packet has the SYN flag, and its PSN's distance from the first.
inline void Sender::address(Pds& pds, Psn psn) const {
  pds.source = ids_.local;
  pds.destination = ids_.remote;
  pds.psn = psn;
  pds.syn = ids_.remote == 0;
  pds.psn_offset = pds.syn ? static_cast<std::uint16_t>(psn - start_) : 0;
}

}  // namespace weft::uet
