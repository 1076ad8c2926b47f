#include "switch/control_plane.hpp"

#include <algorithm>
#include "os/clock.hpp"
#include "os/log.hpp"

namespace weft {

ControlPlane::ControlPlane(EventLoop& loop, LiveHardware& hardware, WorkerPool& workers)
    : loop_{loop},
      hardware_{hardware},
      workers_{workers},
      withheld_{workers.size()},
      bgp_sockets_{loop, hardware.plan()},
      captures_{{{&hardware.plan(), [this](ShardId shard, Taps taps) { workers_.send(shard, std::move(taps)); }}}},
      controller_{hardware.plan(), hardware.pool(), *this, &bgp_sockets_} {}

void ControlPlane::start() {
  bgp_sockets_.start(controller_, [this] { advance(); });
  loop_.watch(workers_.control_bell().fd(), [this] {
    workers_.control_bell().silence();
    advance();
  });
  loop_.every(std::chrono::milliseconds{100}, [this] { tidy(); });
  advance();
}

/// BGP's peers get a NOTIFICATION, so that they need not wait out their hold time. The workers need a moment to send
/// it.
void ControlPlane::shut_down() {
  if (controller_.protocols() == nullptr) return loop_.stop();
  bgp_sockets_.shut_down();
  loop_.every(std::chrono::milliseconds{50}, [this] { loop_.stop(); });
}

void ControlPlane::tidy() {
  if (is_lent()) return bgp_sockets_.keep_sessions_alive();
  captures_.tidy();
  workers_.flush();
}

void ControlPlane::send(ShardId shard, Update update) {
  if (is_lent()) return withheld_.send(shard, std::move(update));
  workers_.send(shard, std::move(update));
}

void ControlPlane::advance() {
  workers_.control_bell().arm();
  const Time now = monotonic_now();
  workers_.flush();
  workers_.free_spent_updates();
  const bool more = take_events(now);
  Time next = never;
  if (!is_lent()) {
    controller_.advance(now);
    for (const std::string& line : controller_.event_log().take_log_lines()) log_info("{}", line);
    next = controller_.next_deadline();
  }
  workers_.flush();
  // A flood of events is taken in batches, so that requests and signals are still served.
  const Duration until_next = std::min<Duration>(std::max(next, now) - now, std::chrono::hours{1});
  loop_.set_alarm(more ? Duration{} : until_next, [this] { advance(); });
}

/// Takes one batch of events, and returns whether more are waiting.
bool ControlPlane::take_events(Time now) {
  constexpr std::size_t batch = 1024;
  constexpr std::size_t max_postponed = 262'144;
  // Events make updates. While a worker is behind with those, events are left to overflow, since they recur.
  if (workers_.is_behind()) return false;
  if (is_lent()) {
    return postponed_.size() <= max_postponed && workers_.take_events(batch, [&](Event& event) {
      if (interim_->take(event, now)) postponed_.push_back(std::move(event));
    });
  }
  if (postponed_.empty()) return workers_.take_events(batch, [&](Event& event) { controller_.on_event(event, now); });
  for (std::size_t taken = 0; taken < batch && !postponed_.empty(); ++taken) {
    controller_.on_event(postponed_.front(), now);
    postponed_.pop_front();
  }
  return true;
}

api::Response ControlPlane::open_capture(const CaptureRequest& request) {
  api::Response stream = captures_.open(request, 0, Calendar::from({}));
  workers_.flush();
  return stream;
}

void ControlPlane::lend_controller() {
  advance();
  interim_ = std::make_unique<InterimResponder>(workers_.layout(), controller_.tables(), hardware_.pool(), workers_,
                                                bgp_sockets_);
  bgp_sockets_.suspend(*interim_);
}

std::unique_ptr<InterimResponder> ControlPlane::take_controller_back() {
  std::unique_ptr<InterimResponder> interim = std::move(interim_);
  bgp_sockets_.resume();
  loop_.post([this] {
    captures_.tidy();
    advance();
  });
  return interim;
}

}  // namespace weft
