#pragma once

#include <mutex>

#include "transport/nic/interface.hpp"
#include "verbs/device/qp_attributes.hpp"
#include "verbs/device/send_queue.hpp"

namespace weft::verbs {

/// A program's queue pair: its state, its receives and its events. The NIC has a queue pair of the same number.
class QueuePair final : public ibv_qp_ex, public Eventful {
 public:
  /// What the ibv_wr_* calls have built since ibv_wr_start(), which holds the mutex.
  struct Batch {
    struct Draft {
      ibv_send_wr request{};
      std::vector<ibv_sge> extents{};
      std::vector<std::uint8_t> inline_data{};
    };

    std::mutex mutex;
    std::vector<Draft> drafts;
    int error = 0;
  };

  QueuePair(Domain& domain, const ibv_qp_init_attr_ex& wanted);
  ~QueuePair();

  static QueuePair& of(ibv_qp* qp) { return of(reinterpret_cast<ibv_qp_ex*>(qp)); }
  static QueuePair& of(ibv_qp_ex* qp) { return *static_cast<QueuePair*>(qp); }

  roce::QpNumber number() const { return qp_base.qp_num; }
  const ibv_qp_attr& attributes() const { return attributes_; }
  SendQueue& sends() { return sends_; }
  Batch& batch() { return batch_; }

  /// `next_hop` leads to the address vector's destination, when the mask names an address vector.
  void modify(const ibv_qp_attr& wanted, int mask, MacAddress next_hop);
  void fail();
  void post_receive(const ibv_recv_wr& request);

  /// Called for each packet that is addressed to the queue pair. Returns whether the queue pair is ready for packets.
  bool admits_packet(Family family);
  /// Whether the packet that was just admitted is the first since the queue pair became ready.
  bool take_first_arrival() { return std::exchange(first_arrival_, false); }
  void on_completion(const roce::Completion& completion, Time now);
  /// Whether the queue pair has completions in a queue that a poll has found empty since this wall time.
  bool has_news(Time since) const {
    return CompletionQueue::of(qp_base.send_cq).has_news_of(number(), since) ||
           CompletionQueue::of(qp_base.recv_cq).has_news_of(number(), since);
  }
  void on_error(roce::Status cause);
  /// Tells the hub about the queue pair, if anything has changed.
  void report() { reporter_.report(attributes_.qp_state); }

 private:
  bool is_connected_type() const { return qp_base.qp_type != IBV_QPT_UD; }
  void drop_work();
  void reset();
  void connect(MacAddress next_hop);
  void raise(ibv_event_type type);

  Device& device_;
  std::array<Use, 4> uses_;
  ibv_qp_cap limits_;
  ibv_qp_attr attributes_{};
  QpMemory memory_;
  roce::Reliability reliability_;
  QpReporter reporter_;
  SendQueue sends_;
  std::uint32_t receives_outstanding_ = 0;
  Family last_arrival_ = Family::ipv4;
  bool has_had_packet_ = false;
  bool first_arrival_ = false;
  bool failure_reported_ = false;  // a completion has told the program of the failure
  Batch batch_;
};

}  // namespace weft::verbs
