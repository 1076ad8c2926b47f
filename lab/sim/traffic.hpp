#pragma once

#include <deque>
#include <map>
#include <vector>

#include "lab/lab.hpp"
#include "lab/sim/records.hpp"

namespace weft::lab {

class Fabric;

class FlowListener {
 public:
  virtual ~FlowListener() = default;
  /// `path` is that of its data.
  virtual void on_flow_start(FlowId flow, const roce::Path& path) = 0;
  virtual void on_flow_end(FlowId flow) = 0;
};

/// The programs on the hosts. It gives each flow a queue pair at its start, and keeps that supplied with messages.
class Traffic {
 public:
  struct Progress {
    FlowState state = FlowState::waiting;
    roce::Status error = roce::Status::success;
    nic::QpNumber sender_qp = 0;
    nic::QpNumber receiver_qp = 0;
    std::uint32_t unfinished_messages = 0;
    Bytes posted;
    Time end = never;
  };

  /// The lab and the listener must outlive it.
  Traffic(const Lab& lab, FlowListener& listener);
  nic::Observer& observer_of(NodeId host) { return endpoints_[host]; }
  /// Call it once, with the fabric whose hosts have these observers.
  void attach(Fabric& fabric) { fabric_ = &fabric; }

  Time next_start() const { return started_ < by_start_.size() ? lab_.flows[by_start_[started_]].start : never; }
  void start_due();

  const Progress& progress(FlowId flow) const { return flows_[flow]; }
  std::size_t running() const { return started_ - ended_; }
  std::size_t ended() const { return ended_; }

  // These are zero for a flow that has not started.
  nic::QpCounters sender_counters(FlowId flow) const;
  nic::QpCounters receiver_counters(FlowId flow) const;
  /// Payload that the requester knows to have arrived.
  Bytes delivered(FlowId flow) const;

 private:
  class Endpoint final : public nic::Observer {
   public:
    explicit Endpoint(Traffic& traffic) : traffic_{traffic} {}

    void add(nic::QpNumber qp, FlowId flow);
    void on_completion(nic::QpNumber qp, const roce::Completion& completion, Time now) override;
    void on_drained(nic::QpNumber qp, Time now) override { traffic_.post_next(flow_of_[qp], now); }
    void on_error(nic::QpNumber qp, roce::Status cause, Time now) override { traffic_.end(flow_of_[qp], cause, now); }

   private:
    Traffic& traffic_;
    std::vector<FlowId> flow_of_;
  };

  void start(FlowId id);
  nic::QpNumber create_queue_pair(NodeId host, FlowId id);
  roce::Path path_between(NodeId from, NodeId to, std::uint16_t source_port) const;
  bool post_next(FlowId id, Time now);
  void post(FlowId id, Bytes size, Time now);
  void post_receive(FlowId id, Time now);
  void end(FlowId id, roce::Status status, Time now);

  const Lab& lab_;
  FlowListener& listener_;
  Fabric* fabric_ = nullptr;
  std::deque<Endpoint> endpoints_;
  std::map<std::pair<const HostProfile*, std::uint32_t>, nic::Reliability> by_mtu_;
  std::vector<Progress> flows_;
  std::vector<FlowId> by_start_;
  std::size_t started_ = 0;
  std::size_t ended_ = 0;
};

}  // namespace weft::lab
