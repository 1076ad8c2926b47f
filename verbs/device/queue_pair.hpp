#pragma once

#include <mutex>

#include "transport/nic/interface.hpp"
#include "verbs/device/completion_queue.hpp"
#include "verbs/device/qp_memory.hpp"
#include "verbs/hub/qp_report.hpp"

namespace weft::verbs {

constexpr std::uint32_t bytes_in(ibv_mtu mtu) { return 128U << mtu; }
constexpr ibv_mtu mtu_code_for(std::uint32_t bytes) { return static_cast<ibv_mtu>(std::bit_width(bytes) - 8); }

roce::ReceiveRequest receive_request_of(const ibv_recv_wr& request, std::uint32_t extents_allowed);

/// A program's queue pair: its states, its limits and its completions. The NIC has one of the same number.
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
  bool signals_all() const { return signals_all_; }
  Batch& batch() { return batch_; }

  /// The next hop is that to the address, when the mask gives one.
  void modify(const ibv_qp_attr& wanted, int mask, MacAddress next_hop);
  void fail();

  /// Refuses a request that cannot be posted after so many others.
  void check_send(const ibv_send_wr& request, std::uint32_t others = 0) const;
  void post_send(const ibv_send_wr& request);
  void post_receive(const ibv_recv_wr& request);

  /// Called for each packet that is addressed to it. Returns whether it is ready for one.
  bool admits_packet(Family family);
  /// Whether that packet was the first since it became ready.
  bool take_first_arrival() { return std::exchange(first_arrival_, false); }
  void on_completion(const roce::Completion& completion, Time now);
  /// Whether it has completions in a queue that a poll has found empty since that time on the wall.
  bool has_news(Time since) const {
    return CompletionQueue::of(qp_base.send_cq).has_news_of(number(), since) ||
           CompletionQueue::of(qp_base.recv_cq).has_news_of(number(), since);
  }
  void on_error(roce::Status cause);
  /// Tells the hub about itself, if anything has changed.
  void report();

 private:
  /// A request that waits in the library. Binding or invalidating a window waits for the requests before it, and holds
  /// those after it.
  struct Held {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    roce::SendRequest work{};
    Windows::Binding binding{};
  };

  bool is_connected_type() const { return qp_base.qp_type != IBV_QPT_UD; }
  void release_held();
  void perform_locally(const Held& request);
  void complete_send(CompletionQueue::Entry entry);
  void drop_work();
  void count_busy_time(Time now);
  void start_afresh();
  void check_values(const ibv_qp_attr& wanted, int mask) const;
  void take_values(const ibv_qp_attr& wanted, int mask);
  void connect(MacAddress next_hop);
  void raise(ibv_event_type type);

  Device& device_;
  std::array<Use, 4> uses_;
  ibv_qp_cap limits_;
  bool signals_all_;
  ibv_qp_attr attributes_{};
  QpMemory memory_;
  roce::Reliability reliability_;
  roce::Fifo<bool> signalled_;  // for each send that is not complete
  std::uint32_t sends_outstanding_ = 0;
  std::uint32_t sends_unreported_ = 0;
  std::uint32_t receives_outstanding_ = 0;
  roce::Fifo<Held> held_;
  Family last_arrival_ = Family::ipv4;
  bool has_failed_send_ = false;
  bool has_had_packet_ = false;
  bool first_arrival_ = false;
  bool failure_reported_ = false;  // in a completion
  QpReport report_;
  bool report_is_due_ = true;
  Batch batch_;
};

}  // namespace weft::verbs
