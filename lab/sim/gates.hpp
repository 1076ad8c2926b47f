#pragma once

#include <deque>
#include <span>
#include <vector>

#include "lab/model/lab.hpp"

namespace weft::lab {

class Fabric;

/// Runs a lab's schedule: it counts what each gate waits for, and says when a transfer may go.
class Gates {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    /// A transfer may go. This is called in its sender's turn.
    virtual void on_released(TransferId transfer, Time now) = 0;
    virtual void on_round_ended(RoundId round, NodeId host) = 0;
  };

  /// The arguments must outlive this object.
  Gates(const Lab& lab, Listener& listener);
  void start(Fabric& fabric);

  /// Fires a gate, in the turn of the host `at`. A gate of no_id is ignored.
  void fire(GateId gate, NodeId at, Time now);

  /// Whether a gate is going to open with no help from the fabric.
  bool is_computing() const { return delayed_ > 0; }
  Time last_opening() const { return last_opening_; }
  /// When each gate opened; `never` for one that is still shut.
  std::span<const Time> openings() const { return opened_at_; }

 private:
  void count_firing(GateId id, NodeId at, Time now);
  void open_later(GateId id, Time time);
  void open_ready(NodeId at, Time now);
  void release(TransferId transfer, NodeId at, Time now);

  const Lab& lab_;
  Listener& listener_;
  Fabric* fabric_ = nullptr;
  std::vector<std::uint32_t> firings_;
  std::vector<Time> opened_at_;
  std::deque<GateId> ready_;  // gates to open; a recursion would be as deep as a ring is long
  std::size_t delayed_ = 0;
  Time last_opening_{};
};

}  // namespace weft::lab
