#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lab/sim/carrier.hpp"

namespace weft::lab {

class Fabric;

class FlowListener {
 public:
  virtual ~FlowListener() = default;
  /// `course` is that of its data.
  virtual void on_flow_start(FlowId flow, const Course& course) = 0;
  virtual void on_flow_end(FlowId flow) = 0;
};

/// The programs on the hosts. It opens each flow at its start, and keeps it supplied with messages.
class Traffic final : private Carrier::Listener {
 public:
  struct Progress {
    FlowState state = FlowState::waiting;
    std::uint32_t unfinished_messages = 0;
    Bytes posted;
    Time end = never;
    std::string error;
  };

  /// The arguments must outlive it.
  Traffic(const Lab& lab, roce::Memory& memory, FlowListener& listener);
  Carrier& carrier() const { return *carrier_; }
  /// Call it once, with the fabric whose hosts the carrier made.
  void attach(Fabric& fabric) { fabric_ = &fabric; }

  Time next_start() const { return started_ < by_start_.size() ? lab_.flows[by_start_[started_]].start : never; }
  void start_due();

  const Progress& progress(FlowId flow) const { return flows_[flow]; }
  std::size_t running() const { return started_ - ended_; }
  std::size_t ended() const { return ended_; }
  /// All zero for a flow that has not started.
  FlowCounters counters(FlowId flow) const {
    return flows_[flow].state == FlowState::waiting ? FlowCounters{} : carrier_->counters(flow);
  }

 private:
  void on_message_done(FlowId id, Time now) override;
  void on_drained(FlowId id, Time now) override { post_next(id, now); }
  void on_failure(FlowId id, const std::string& error, Time now) override { end(id, error, now); }

  void start(FlowId id);
  bool post_next(FlowId id, Time now);
  void post(FlowId id, Bytes size, Time now);
  void end(FlowId id, const std::string& error, Time now);

  const Lab& lab_;
  FlowListener& listener_;
  std::unique_ptr<Carrier> carrier_;
  Fabric* fabric_ = nullptr;
  std::vector<Progress> flows_;
  std::vector<FlowId> by_start_;
  std::size_t started_ = 0;
  std::size_t ended_ = 0;
};

}  // namespace weft::lab
