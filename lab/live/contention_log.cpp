#include "lab/live/contention_log.hpp"

#include "lab/report/explain/evidence.hpp"

namespace weft::lab {
namespace {

/// A congestion control leaves some of a contended link unused.
constexpr double min_busy_share = 0.7;
/// A port that was paused for a larger share of the time was only backed up from further on.
constexpr double max_paused_share = 0.1;
/// A few frames wait wherever two flows meet, however light they are.
constexpr Bytes standing_queue = kilobytes(20);
constexpr Bytes chatter = kilobytes(4);

// These two are counted in steps, the shortest time between polls.
constexpr std::int64_t gap_that_ends_a_stretch = 200;
constexpr std::int64_t min_stretch = 3;

}  // namespace

void ContentionLog::poll() {
  const Interval since{std::exchange(last_poll_, fabric_.now()), fabric_.now()};
  for (WireId wire = 0; wire < wires_.size(); ++wire) {
    History& history = wires_[wire];
    const WireUse before = std::exchange(history.use, fabric_.links().use_of(wire));
    history.sent_before = before.bytes;
    if (lab_.topology.is_host(lab_.topology.wires()[wire].from) ||
        time_share(history.use.busy - before.busy, since.length()) < min_busy_share)
      continue;
    const Duration paused = pauses_.totals_of(wire, since.until).paused;
    const Duration newly_paused = paused - std::exchange(history.paused, paused);
    if (time_share(newly_paused, since.length()) > max_paused_share || !has_standing_queue(wire)) continue;

    Observations::Contention& latest = history.latest;
    if (!latest || since.from - latest.span.until > gap_that_ends_a_stretch * step_) {
      latest = {.span = since};
      history.busy_at_start = before.busy;
    }
    latest.span.until = since.until;
    latest.time += since.length();
    latest.busy = history.use.busy - history.busy_at_start;
    if (latest.time >= std::max(history.longest.time, min_stretch * step_)) history.longest = latest;
  }
}

bool ContentionLog::has_standing_queue(WireId wire) const {
  Bytes queued;
  for (const Priority priority : PrioritySet::all()) queued += fabric_.queue_state(wire, priority).queue;
  return queued >= standing_queue;
}

bool ContentionLog::is_in_use(WireId wire) const {
  return fabric_.links().use_of(wire).bytes - wires_[wire].sent_before > chatter;
}

std::vector<Observations::Contention> ContentionLog::longest() const {
  std::vector<Observations::Contention> all(wires_.size());
  std::ranges::transform(wires_, all.begin(), &History::longest);
  return all;
}

}  // namespace weft::lab
