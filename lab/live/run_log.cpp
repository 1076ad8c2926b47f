#include "lab/live/run_log.hpp"

namespace weft::lab {
namespace {

// These two are in wall time.
/// The log polls no more often than a busy program reports its queue pairs.
constexpr Duration min_step = std::chrono::milliseconds{5};
/// A flow lingers for several reports, so that it does not seem to stop between two of them.
constexpr Duration linger = std::chrono::milliseconds{50};

/// A larger lab polls less often, so that polling takes the same small share of the fabric's thread.
constexpr std::size_t items_per_step = 500;
constexpr std::size_t max_deadlocks = 256;

}  // namespace

RunLog::RunLog(const Lab& lab, Fabric& fabric, const FaultSchedule& schedule, const LiveClock& clock,
               FlowLog::Tables tables)
    : lab_{lab},
      fabric_{fabric},
      schedule_{schedule},
      step_{clock.in_lab(min_step)},
      paths_{lab, [](WireId /*wire*/, FlowId /*flow*/) { return Duration{}; }},
      pauses_{lab, paths_},
      flows_{lab, fabric, std::move(tables), paths_, pauses_, clock.in_lab(linger)},
      contention_{lab, fabric, pauses_, step_},
      faults_{lab, fabric, flows_, contention_} {
  fabric.observers().listen_to_pauses(
      [this](WireId wire, const PfcFrame& frame) { pauses_.on_pause_frame(wire, frame, fabric_); });
}

void RunLog::on_faults_changed() {
  faults_.update(schedule_.active_faults(fabric_.now()));
  flows_.expect_new_routes();
}

void RunLog::poll() {
  const std::size_t items = flows_.poll() + lab_.topology.wire_count();
  contention_.poll();
  faults_.poll();
  pauses_.find_deadlocks(fabric_);
  pauses_.keep_latest_deadlocks(max_deadlocks);
  next_poll_ = fabric_.now() + static_cast<std::int64_t>(1 + items / items_per_step) * step_;
}

const Timeline& RunLog::finish_timeline() {
  timeline_.value().finish(fabric_.now());
  return *timeline_;
}

}  // namespace weft::lab
