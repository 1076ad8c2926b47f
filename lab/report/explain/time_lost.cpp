#include "lab/report/explain/time_lost.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace weft::lab {
namespace {

/// How far a flow or job got in one run.
struct RunProgress {
  RunProgress(const Result& result, const Breakdown& breakdown) {
    for (const FlowResult& flow :
         std::span{result.flows}.subspan(breakdown.first_flow, breakdown.end_flow - breakdown.first_flow)) {
      delivered += flow.delivered;
      end = std::max(end, flow.end);
      sending = std::max(sending, flow.elapsed);
      gave_up |= flow.gave_up();
      is_done &= flow.state == FlowState::done;
    }
    if (breakdown.job) steps = result.jobs[*breakdown.job].steps;
  }

  Duration time_for_steps(std::size_t count) const {
    const std::span first = steps.first(count);
    return std::reduce(first.begin(), first.end());
  }

  Bytes delivered;
  Time end{};
  Duration sending{};  // time that the busiest flow had a message under way
  std::span<const Duration> steps;
  bool gave_up = false;
  bool is_done = true;
};

/// A job that computes delivers in bursts, so it has no even pace. If it was cut short, it is behind by the most that
/// its last step, its next step or its bytes show.
Duration lag_of_job(const Breakdown& breakdown, const RunProgress& own, const RunProgress& control) {
  const std::size_t ended = std::min(own.steps.size(), control.steps.size());
  Duration lag = own.time_for_steps(ended) - control.time_for_steps(ended);
  if (control.steps.size() > ended) lag = std::max(lag, breakdown.taken - control.time_for_steps(ended + 1));
  if (control.delivered <= own.delivered) return lag;
  const double undelivered = 1 - share_of(own.delivered.count, control.delivered.count);
  return std::max(lag, part_of(control.sending, undelivered) - breakdown.ack_lag);
}

}  // namespace

std::optional<Duration> time_lost(const Result& result, const Breakdown& breakdown, const Result& control) {
  const RunProgress own{result, breakdown};
  const RunProgress repaired{control, breakdown};
  if (repaired.gave_up) return Duration{};
  const bool was_stopped = control.ending == Ending::interrupted && !repaired.is_done;
  if (was_stopped && repaired.delivered <= own.delivered)
    return control.end >= breakdown.life.until ? std::optional{Duration{}} : std::nullopt;
  if (repaired.delivered == Bytes{} && own.delivered > Bytes{}) return Duration{};
  // A flow that the control run did not see to its end might yet have failed there too.
  if (own.gave_up && !was_stopped) return breakdown.taken;
  if (!(own.is_done && repaired.is_done) && breakdown.computing > Duration{})
    return lag_of_job(breakdown, own, repaired);
  const Duration needed = breakdown.job ? repaired.end - breakdown.life.from : repaired.sending;
  if (own.delivered == repaired.delivered) return breakdown.taken - needed;
  // The control run is taken to have delivered at an even pace, from its first acknowledgement on.
  const Duration lag = std::min(needed, breakdown.ack_lag);
  return breakdown.taken - lag - part_of(needed - lag, share_of(own.delivered.count, repaired.delivered.count));
}

}  // namespace weft::lab
