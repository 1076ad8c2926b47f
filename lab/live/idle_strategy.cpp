#include "lab/live/idle_strategy.hpp"

#include <thread>
#include <utility>

#include "os/scheduling.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

constexpr Duration spin_after_input = 30us;
/// Sleeps last at least this long, so that a busy link is served in batches.
constexpr Duration min_sleep = 50us;
/// A thread that does not yield in turn keeps the core for its whole time slice, whereas a wake-up would have preempted
/// it. After a yield that takes this long, the lab sleeps instead of yielding for a while.
constexpr Duration slow_yield = 500us;
constexpr Duration rest_from_yielding = 50ms;

}  // namespace

void IdleStrategy::note_input() { spins_until_ = monotonic_now() + spin_after_input; }

void IdleStrategy::wait_until(Time wake, const std::function<bool()>& prepare_to_sleep) {
  const Time wall = monotonic_now();
  const bool awaits_input = wake > std::max(wall, spins_until_);
  const bool yields = awaits_input && wall < spins_until_ && wall >= yields_from_;
  if (yields) yield(wall);
  if (yields || !awaits_input || !prepare_to_sleep()) {
    poller_.wait(long_ago);
    return;
  }
  want_prompt_wakeups(true);
  if (poller_.wait(std::max(wake, wall + min_sleep))) note_input();
}

/// What the lab waits for comes from programs, which may need this core to make it.
void IdleStrategy::yield(Time wall) {
  want_prompt_wakeups(false);
  std::this_thread::yield();
  if (const Time back = monotonic_now(); back - wall > slow_yield) yields_from_ = back + rest_from_yielding;
}

void IdleStrategy::want_prompt_wakeups(bool wanted) {
  if (std::exchange(has_prompt_wakeups_, wanted) != wanted) ask_for_prompt_wakeups(wanted);
}

}  // namespace weft::lab
