#pragma once

#include "transport/roce/fifo.hpp"
#include "verbs/device/completion_queue.hpp"
#include "verbs/device/qp_memory.hpp"
#include "verbs/device/qp_reporter.hpp"

namespace weft::verbs {

/// A queue pair's send queue. It checks requests, hands them to the NIC in order, and reports those that are signalled.
class SendQueue {
 public:
  /// The references must outlive the queue.
  SendQueue(Device& device, const ibv_qp& qp, const ibv_qp_attr& attributes, QpMemory& memory, QpReporter& reporter,
            bool signals_all)
      : device_{device},
        qp_{qp},
        attributes_{attributes},
        memory_{memory},
        reporter_{reporter},
        signals_all_{signals_all} {}

  bool signals_all() const { return signals_all_; }
  /// Refuses a request that cannot be posted after so many others.
  void check(const ibv_send_wr& request, std::uint32_t others = 0) const;
  void post(const ibv_send_wr& request);
  /// The NIC has completed the oldest request.
  void on_completion(const CompletionQueue::Entry& entry);
  /// Forgets every request, with no completion.
  void clear();

 private:
  /// A request that waits in the library. A request that binds or invalidates a window waits for those before it, and
  /// holds those after it.
  struct Held {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    roce::SendRequest work{};
    Windows::Binding binding{};
  };

  void release_held();
  void perform_locally(const Held& request);
  void complete(CompletionQueue::Entry entry);

  Device& device_;
  const ibv_qp& qp_;
  const ibv_qp_attr& attributes_;
  QpMemory& memory_;
  QpReporter& reporter_;
  bool signals_all_;
  bool has_failed_ = false;
  roce::Fifo<bool> signalled_;     // for each request that is not complete
  std::uint32_t outstanding_ = 0;  // requests that hold their place until the program polls a later completion
  std::uint32_t unreported_ = 0;   // requests that have completed since the last signalled one
  roce::Fifo<Held> held_;
};

}  // namespace weft::verbs
