#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "packet/packet.hpp"
#include "qos/profile.hpp"

namespace weft {

/// One shard's use of the part of the buffer that is set aside for the edge transport. A frame that the transport has
/// acknowledged may not be dropped, so this never refuses: the transport looks at it before it takes a frame on.
class TunnelAccount {
 public:
  struct Queue {
    PortId port = 0;
    Priority priority = 0;
  };

  /// Takes the plan's sizes. What the account holds stays charged.
  void configure(const QosPlan& plan) {
    size_ = plan.tunnel_space / static_cast<std::int64_t>(plan.shards_with_ports());
    if (plan.tunnel_space > Bytes{}) queued_.resize(plan.ports.size());
  }

  Bytes free() const { return std::max(size_ - use_, Bytes{}); }
  Bytes use() const { return use_; }
  Bytes peak() const { return peak_; }

  /// Charges frames that wait for an earlier one. A negative charge is a refund.
  void hold(Bytes charge) {
    use_ += charge;
    peak_ = std::max(peak_, use_);
  }

  /// How many ports queued() knows: none, on a switch that never had the edge transport.
  std::size_t ports() const { return queued_.size(); }
  Bytes queued(Queue queue) const { return queued_[queue.port][queue.priority]; }
  void enqueue(Queue queue, Bytes charge) {
    queued_[queue.port][queue.priority] += charge;
    hold(charge);
    latest_ = queue;
  }
  void dequeue(Queue queue, Bytes charge) {
    queued_[queue.port][queue.priority] -= charge;
    use_ -= charge;
  }
  /// Where a frame last had to wait, since this was last asked.
  std::optional<Queue> take_latest() { return std::exchange(latest_, std::nullopt); }

 private:
  Bytes size_;
  Bytes use_;
  Bytes peak_;
  std::vector<PerPriority<Bytes>> queued_;  // by egress port
  std::optional<Queue> latest_;
};

}  // namespace weft
