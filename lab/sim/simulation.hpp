#pragma once

#include <functional>

#include "lab/model/ideal/ideal.hpp"
#include "lab/report/explain/fault_ledger.hpp"
#include "lab/report/explain/pause_ledger.hpp"
#include "lab/report/result.hpp"
#include "lab/sim/audit.hpp"
#include "lab/sim/control_runs.hpp"
#include "lab/sim/fault_schedule.hpp"
#include "lab/sim/recorder.hpp"
#include "lab/sim/timeline.hpp"
#include "lab/sim/vector_memory.hpp"

namespace weft {
struct SwitchReport;
}  // namespace weft

namespace weft::lab {

/// What a run keeps. None of it changes what happens.
struct SimulationOptions {
  bool whole_frames = false;  // real payloads and ICRCs, which hosts then check
  bool audit = false;         // an audit needs whole frames
  bool samples = false;
  bool timeline = false;
};

/// One run of a lab on the virtual clock.
class Simulation final : private FlowListener {
 public:
  /// The lab must outlive this object.
  explicit Simulation(const Lab& lab, SimulationOptions options = {});
  ~Simulation() override;

  /// Runs to the end, once. `should_continue` is called every few thousand events, and may interrupt. Control runs then
  /// measure what the faults cost, as far as `options` allow.
  Result run(const std::function<bool()>& should_continue = [] { return true; }, const ControlRunOptions& options = {});
  /// Does what run() does for a control run, whose result has only its ending, times, packet-hops, flows and jobs.
  Result run_flows_only(const std::function<bool()>& should_continue);
  /// Whether the lab itself has ended, and only its findings are still to come.
  bool is_explaining() const { return is_explaining_; }

  const Lab& lab() const { return lab_; }
  Fabric& fabric() { return fabric_; }
  const Fabric& fabric() const { return fabric_; }
  const Traffic& traffic() const { return traffic_; }
  const PathLedger& paths() const { return paths_; }
  const Recorder& recorder() const { return recorder_; }
  /// The timeline, if the simulation was asked to keep one.
  const Timeline& timeline() const { return *timeline_; }
  /// A switch's counters as the run ended. An audit takes the fabric on from there.
  const SwitchReport& report_of(NodeId node) const;

 private:
  void on_flow_start(FlowId flow, const FlowHeaders& headers) override;
  void on_flow_end(FlowId flow) override;

  std::vector<PathStep> path_of(FlowId id, const FlowHeaders& headers);
  Ending run_to_end(const std::function<bool()>& should_continue);
  void run_due();
  void check_progress();
  bool is_trapped(FlowId flow) const;
  void collect_flows(Result& result);
  Ideal collect_ideal(Result& result);
  void trace_healthy_paths();
  Audit audit(Ending ending, const std::function<bool()>& should_continue);

  const Lab& lab_;
  VectorMemory memory_;
  PathLedger paths_;
  PauseLedger pauses_;
  FaultLedger fault_ledger_;
  Traffic traffic_;
  Fabric fabric_;
  FaultSchedule faults_;
  Recorder recorder_;
  std::optional<Timeline> timeline_;
  std::optional<Auditor> auditor_;
  std::vector<SwitchReport> reports_;
  std::map<FlowId, FlowHeaders> running_;
  std::vector<FlowHeaders> flow_headers_;  // each flow's headers; kept only if a link goes down
  Duration check_interval_;
  Duration stall_timeout_;
  Time next_check_{};
  Time last_progress_{};  // the last check that found progress
  Time last_change_{};
  std::uint64_t progress_ = 0;
  std::uint64_t hops_at_check_ = 0;
  std::uint64_t hops_at_count_ = 0;  // the packet-hops when `progress_` was last counted
  bool stalled_ = false;
  bool is_explaining_ = false;
};

}  // namespace weft::lab
