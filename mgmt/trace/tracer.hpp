#pragma once

#include <map>

#include "mgmt/trace/trace_log.hpp"
#include "packet/heap_pool.hpp"
#include "pipeline/dry_run.hpp"
#include "pipeline/forwarder.hpp"

namespace weft {

/// Observes the forwarder on one frame, and puts each decision into words. The shards' state is theirs alone, so it
/// answers the forwarder from the control side's tables and from a report of the queues.
class Tracer final : private DryRun, private UpdateSink {
 public:
  /// The arguments must outlive it.
  Tracer(const Controller& controller, const SwitchReport& report);

  Trace run(PortId ingress, ByteView bytes) &&;

 private:
  const SharedTables& tables() const override { return tables_; }
  bool is_up(PortId port) const override { return controller_.link_up(port); }
  PrioritySet stormed(PortId port) const override;
  PortFeatures* features(PortId port) override;
  void learn(const Frame& frame) override;
  const MacEntry* find_destination(const Frame& frame) override;
  void send(Frame& frame, PortId port, Time now) override;
  void drop(Frame& frame, PortId port, Drop reason) override;
  void take_control_frame(Frame& frame, Time now) override;
  bool uses_transport(VtepId vtep) override;
  MaybeDrop enter_transport(Frame& frame, VtepId vtep, Time now) override;
  void leave_for_transport(Frame& frame, Time now) override;
  void hand_over(Frame& frame, Punt::Cause cause, PuntClass limit, Time now) override;
  bool snoop(const Frame& frame, Punt::Cause cause, Time now) override;
  void hold(Frame& frame, Verdict stage, Time now) override;
  void observe(Waypoint waypoint, const Frame& frame, Verdict verdict) override;
  /// The answers of the control side go nowhere.
  void send(ShardId /*shard*/, Update /*update*/) override {}

  void tell_classification(const Frame& frame);
  void tell_stage(const Frame& frame, Verdict stage);
  void tell_route(const Frame& frame);
  std::string excess_text(const Frame& frame, Verdict exit);

  const Controller& controller_;
  const SwitchReport& report_;
  SharedTables tables_;
  HeapPool pool_;
  Forwarder<DryRun&> forwarder_;
  std::map<PortId, std::unique_ptr<PortFeatures>> features_;
  TraceLog log_;
  std::pair<MacKey, Location> learned_;  // from the frame itself, which the bridge does before its look-up
  MacEntry destination_;
  std::string routed_by_;        // the interface of the last route's next hop
  IpAddress tunnel_source_;      // of the packet that is being decapsulated
  bool is_retrying_ = false;     // a stage runs again, and has been told of already
  bool is_suppressed_ = false;   // EVPN answers it
  std::optional<Inject> relay_;  // what the control side sends on to the VTEPs when EVPN has no answer
};

}  // namespace weft
