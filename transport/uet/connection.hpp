#pragma once

#include "transport/pacer.hpp"
#include "transport/timer_heap.hpp"
#include "transport/uet/acknowledger.hpp"
#include "transport/uet/ses_target.hpp"

namespace weft::uet {

/// One packet delivery context (PDC) and its messages. At an initiator, after a close or a failure, the connection's
/// next message opens another PDC.
class Connection : public Timer, public boost::intrusive::list_base_hook<> {
 public:
  /// An initiator has no remote id. The references must outlive the connection.
  Connection(EndpointContext& endpoint, const Envelope& envelope, CongestionContext& context, PdcIds ids, Psn start,
             Mode mode);

  PdcIds ids() const { return sender_->ids(); }
  Psn start() const { return sender_->start(); }
  Entropy fixed_entropy() const { return sender_->fixed_entropy(); }
  bool is_initiator() const { return is_initiator_; }
  const SenderCounters& counters() const { return counters_; }
  Bytes delivered() const { return initiator_.delivered(); }
  Bytes received() const { return target_.received(); }
  /// The size of what is still to send, retransmissions included.
  Bytes backlog() const { return initiator_.backlog() + sender_->scoreboard().to_resend(); }

  void limit_rate(Rate rate) { rate_limit_ = rate; }
  void post(const Request& request);
  /// The owner is done with the connection, which closes once its messages are complete.
  void release();
  /// Whether the connection has ended, and may be destroyed.
  bool is_finished() const { return finished_; }

  /// Takes a packet that names this connection. `data` is null when only the headers came.
  RxStatus receive(const Received& packet, const std::uint8_t* data, Time now);

  bool is_ready(Time now) const;
  /// Needs is_ready(), and CongestionContext::may_send().
  Segment take_segment(Time now);

  /// When run_timers() has something to do, or is_ready() may change by itself.
  Time deadline(Time now) const;
  void run_timers(Time now);

 private:
  void restart_sender(PdcIds ids, Psn start);
  void reopen();
  RxStatus receive_ack(const Received& packet, const std::uint8_t* data, Time now);
  RxStatus receive_nack(const Received& packet, Time now);
  RxStatus receive_numbered(const Received& packet, const std::uint8_t* data, Time now);
  void receive_unnumbered(const Received& packet, Time now);
  void deliver(const Received& packet, const std::uint8_t* data, Time now);
  void send_ack_if_due(Time now);
  void send_clear(Time now);
  void reply(const Outgoing& packet) { endpoint_.reply({envelope_, packet}); }
  void review();
  Time probe_due() const;
  Receiver& receiver() { return acks_.receiver(start(), endpoint_.profile.window); }

  EndpointContext& endpoint_;
  const Envelope& envelope_;
  CongestionContext& context_;
  SenderCounters counters_;
  std::optional<Sender> sender_;
  Acknowledger acks_;
  SesInitiator initiator_;
  SesTarget target_;
  std::vector<Request> deferred_;  // requests that wait for the PDC to close
  std::optional<Rate> rate_limit_;
  Pacer pacer_;
  Psn cleared_;
  Time heard_at_ = long_ago;
  Time gone_at_ = never;       // when a target that has closed is forgotten
  Time probed_at_ = long_ago;  // the time of the last probe, or of a later answer
  std::uint16_t probes_ = 0;
  bool is_initiator_;
  bool released_ = false;
  bool close_wanted_ = false;
  bool closing_ = false;
  bool finished_ = false;
};

}  // namespace weft::uet
