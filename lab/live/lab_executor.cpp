#include "lab/live/lab_executor.hpp"
#include "os/clock.hpp"

#include <ctime>
#include <thread>
#include <utility>

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

/// The longest turn is well within what LiveClock makes up, so that the lab loses no time. It is counted in CPU time,
/// so that a busy machine does not cut a turn short.
constexpr Duration full_turn = 5ms;
/// After a shorter turn, the fabric has caught up by the time that the next one is asked for.
constexpr Duration turn_worth_a_rest = 200us;

}  // namespace

LabExecutor::LabExecutor(std::function<void()> wake)
    : SlicedExecutor{[this](const std::function<void()>& work) { wait_for_turn(work); }}, wake_{std::move(wake)} {}

void LabExecutor::spread(std::size_t count, const std::function<void(std::size_t)>& step) const {
  for (std::size_t next = 0; next < count;) {
    run([&] {
      for (const Duration end = thread_cpu_time() + full_turn; next < count && thread_cpu_time() < end;) step(next++);
    });
  }
}

/// After the turn, the caller sleeps for as long as the turn took, so that the fabric keeps half of its thread.
void LabExecutor::wait_for_turn(const std::function<void()>& work) {
  const auto timed_work = [&work] {
    const Duration start = thread_cpu_time();
    work();
    return thread_cpu_time() - start;
  };
  std::future<Duration> done;
  {
    const std::lock_guard lock{mutex_};
    if (closed_) throw LabEnded{};
    done = waiting_.emplace_back(timed_work).get_future();
    any_waiting_ = true;
  }
  wake_();
  if (const Duration took = done.get(); took > turn_worth_a_rest) std::this_thread::sleep_for(took);
}

void LabExecutor::serve_waiting() {
  const std::lock_guard lock{mutex_};
  for (std::packaged_task<Duration()>& turn : std::exchange(waiting_, {})) turn();
  any_waiting_ = false;
}

void LabExecutor::close() {
  {
    const std::lock_guard lock{mutex_};
    closed_ = true;
  }
  serve_waiting();
}

}  // namespace weft::lab
