#pragma once

#include <memory>

#include "transport/nic/interface.hpp"
#include "transport/nic/prober.hpp"
#include "transport/nic/resequencer.hpp"
#include "transport/nic/round_robin.hpp"
#include "transport/nic/throttle.hpp"
#include "transport/notification_point.hpp"
#include "transport/roce/datagram.hpp"
#include "transport/roce/requester.hpp"
#include "transport/roce/responder.hpp"
#include "transport/timer_heap.hpp"

namespace weft::nic {

struct CnpTraffic;
struct AckTraffic;
struct DataTraffic;

/// Joins one queue pair's state machines to its path and its throttle. It says what it has to send, and the NIC says
/// when.
class QueuePair : public Timer,
                  public RoundRobinHook<DataTraffic>,
                  public RoundRobinHook<AckTraffic>,
                  public RoundRobinHook<CnpTraffic> {
 public:
  QueuePair(const roce::Context& context, Rate line_rate) : context_{context}, throttle_{line_rate} {}

  void serve_datagrams(std::uint32_t queue_key, Priority priority);
  void connect(const Connection& connection);
  void set_queue_key(std::uint32_t key);
  void send_from(roce::Psn first);
  void fail();

  void post_send(roce::SendRequest request);
  void post_datagram(roce::SendRequest request, const roce::DatagramAddress& address);
  void post_receive(roce::ReceiveRequest request);

  RxStatus receive(const roce::Received& packet, NicCongestion& congestion, Time now);
  void run_timers(Time now);

  struct Readiness {
    bool has_data;  // a data packet may go now
    Time wake;      // when `has_data` may change with no event, or a timer is due
  };
  Readiness readiness(Time now);
  /// Counts probes and their echoes too, which like ACKs are not paced.
  bool has_acknowledgement() const { return responder_.has_acknowledgement() || (prober_ && prober_->has_packet()); }
  bool has_cnp() const { return owes_cnp_; }

  void send_data(FrameSink& sink, NicCongestion& congestion, Time now);
  void send_acknowledgement(FrameSink& sink);
  void send_cnp(FrameSink& sink, const Notification& notification);

  Priority priority() const { return priority_; }
  const QpCounters& counters() const { return context_.counters; }
  Throttle& throttle() { return throttle_; }

 private:
  RxStatus receive_datagram(const roce::Received& packet);
  Prober& prober();
  bool is_early(const roce::Headers& headers) const;
  void execute(const roce::Received& packet, Time now);
  void report_to_control(const roce::Requester::Feedback& feedback, bool marked, Time now);
  void execute_in_order(const roce::Received& packet, Time now);
  Time reorder_deadline() const;
  void on_mark(const NicCongestion& congestion, Time now);
  bool has_request(Bytes window) const { return connected_ && requester_.has_packet(context_, window); }
  bool write_data(FrameSink& sink, const roce::Path& path, roce::Outgoing& packet, Needs needs, Time now);
  bool write(FrameSink& sink, const roce::Path& path, roce::Outgoing& packet);
  void flush_if_failed();

  Priority priority_ = 0;
  bool connected_ = false;
  bool owes_cnp_ = false;
  bool owes_ecn_echo_ = false;
  bool responder_goes_next_ = false;
  bool error_reported_ = false;
  QpNumber remote_qp_ = 0;
  std::unique_ptr<roce::DatagramService> datagrams_;   // null on a reliable connection
  std::unique_ptr<std::array<Resequencer, 2>> early_;  // for requests and for responses; null until one is early
  std::unique_ptr<Prober> prober_;                     // null until there is a probe
  roce::Context context_;
  roce::Path path_;
  Throttle throttle_;
  roce::Requester requester_;
  roce::Responder responder_;
  roce::ReceiveQueue receives_;
  NotificationPoint notification_point_;
};

static_assert(sizeof(QueuePair) <= 512, "a lab may hold a million");

}  // namespace weft::nic
