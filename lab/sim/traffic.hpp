#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lab/sim/gates.hpp"
#include "lab/sim/transport/flow_transport.hpp"

namespace weft::lab {

class Fabric;
class VectorMemory;

class FlowListener {
 public:
  virtual ~FlowListener() = default;
  /// `headers` are those of the flow's data frames.
  virtual void on_flow_start(FlowId flow, const FlowHeaders& headers) = 0;
  virtual void on_flow_end(FlowId flow) = 0;
};

/// Stands for the programs on the hosts. Traffic opens each flow at its start, and keeps it supplied with messages: one
/// after another, or as their gates open.
class Traffic final : private FlowTransport::Listener, private Gates::Listener {
 public:
  struct Progress {
    FlowState state = FlowState::waiting;
    std::uint32_t unfinished_messages = 0;
    std::uint32_t transfers_done = 0;
    Bytes posted;
    Time start{};
    Time end = never;
    Time busy_since = never;
    Duration busy_before{};
    std::string error;

    /// How long the flow has had a message under way.
    Duration busy_by(Time now) const { return busy_before + (busy_since < now ? now - busy_since : Duration{}); }
  };

  /// The arguments must outlive this object.
  Traffic(const Lab& lab, VectorMemory& memory, FlowListener& listener);
  FlowTransport& transport() const { return *transport_; }
  /// Call this once, with the fabric that was built on the transport's endpoints.
  void attach(Fabric& fabric);

  Time next_start() const { return opened_ < by_start_.size() ? lab_.flows[by_start_[opened_]].start : never; }
  void start_due();

  const Progress& progress(FlowId flow) const { return flows_[flow]; }
  const Gates& gates() const { return gates_; }
  /// How many flows are running or waiting for a gate.
  std::size_t open() const { return opened_ - ended_; }
  std::size_t ended() const { return ended_; }
  /// A flow's counters, which are all zero until it has started.
  FlowCounters counters(FlowId flow) const {
    return flows_[flow].state == FlowState::waiting ? FlowCounters{} : transport_->counters(flow);
  }

 private:
  /// The outstanding messages of a transfer, which has several only when it is very long.
  struct Messages {
    std::uint16_t unacknowledged = 0;
    std::uint16_t on_their_way = 0;
  };

  void on_message_done(FlowId id, std::uint32_t key, Time now) override;
  void on_message_arrived(std::uint32_t key, Time now) override;
  void on_drained(FlowId id, Time now) override { post_next(id, now); }
  void on_failure(FlowId id, const std::string& error, Time now) override { end(id, error, now); }
  void on_released(TransferId id, Time now) override;
  void on_round_ended(RoundId round, NodeId host) override;

  void open(FlowId id);
  void start(FlowId id, const FlowHeaders& headers, Time now);
  bool post_next(FlowId id, Time now);
  void post(FlowId id, std::uint32_t key, Bytes offset, Bytes size, Time now);
  void end(FlowId id, const std::string& error, Time now);

  const Lab& lab_;
  VectorMemory& memory_;
  FlowListener& listener_;
  std::unique_ptr<FlowTransport> transport_;
  Fabric* fabric_ = nullptr;
  Gates gates_;
  std::vector<Progress> flows_;
  std::vector<Messages> transfers_;
  std::map<FlowId, FlowHeaders> unstarted_;
  std::vector<FlowId> by_start_;
  std::size_t opened_ = 0;
  std::size_t ended_ = 0;
};

}  // namespace weft::lab
