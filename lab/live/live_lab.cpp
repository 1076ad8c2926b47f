#include "lab/live/live_lab.hpp"

#include "lab/model/nic_choice.hpp"
#include "os/log.hpp"

namespace weft::lab {
namespace {

using namespace std::chrono_literals;

/// A batch has few enough events that the frames which they deliver fit in the free half of a program's ring.
constexpr std::size_t events_at_once = 128;
/// How many batches run between two polls of the programs while the lab is behind. Waking a program costs as much as a
/// batch.
constexpr int batches_at_once = 8;
/// A loan of the controllers lasts at most a third of BGP's shortest hold time, and of the wait for ARP.
constexpr Duration max_loan = 1s;

// These three are in wall time.
constexpr Duration timer_interval = 25ms;
constexpr Duration report_interval = 5s;
constexpr Duration lateness_worth_reporting = 100ms;

}  // namespace

LiveLab::LiveLab(const LivePlan& plan, Keeper& keeper)
    : lab_{plan.lab},
      clock_{plan.dilation},
      fabric_{lab_, true,
              [&](NicId nic) -> Endpoint& {
                HostHandles handles = keeper.take_host(lab_.topology.node_name(nic.host));
                return hosts_.emplace_back(std::move(handles), plan.hosts[nic.host].port, poller_, clock_);
              }},
      faults_{lab_},
      log_{lab_, fabric_, faults_, clock_, [this](NodeId node) -> auto& { return hosts_[node].hub().queue_pairs(); }} {
  fabric_.engine().keep_strict_order();
}

void LiveLab::stop_on(int fd) {
  poller_.watch(fd, [this] { stop(); });
}

void LiveLab::run() {
  clock_.start(monotonic_now());
  while (!stopping_) {
    const Time wall = monotonic_now();
    const Time target = clock_.read(wall);
    poll_hosts();
    const bool held_up = !advance_in_batches(target, wall);
    executor_.serve();
    report_lateness(wall);
    update_sysfs(wall);
    poll_hosts();
    const Time next = held_up ? fabric_.now() : next_work();
    clock_.reach(next);
    sleep_until(next, held_up);
  }
}

std::vector<Controller*> LiveLab::lend_controllers() {
  loan_due_ = std::min(fabric_.now() + max_loan, faults_.next_change() - 1ns);
  return fabric_.lend_controllers();
}

void LiveLab::poll_hosts() {
  busy_.clear();
  for (NodeId node = 0; node < hosts_.size(); ++node) {
    LiveHost& host = hosts_[node];
    host.set_carrier(fabric_.links().is_up(lab_.topology.uplink_of(default_nic_of(node))));
    if (host.hub().is_idle()) continue;
    busy_.push_back(&host);
    if (host.hub().poll_programs()) idle_.note_input();
    fabric_.engine().wake_when_due(default_nic_of(node));
  }
}

void LiveLab::update_sysfs(Time wall) {
  next_sysfs_update_ = never;
  for (LiveHost& host : hosts_) next_sysfs_update_ = std::min(next_sysfs_update_, host.hub().update_sysfs(wall));
}

/// Returns false when the lab is held up.
bool LiveLab::advance_in_batches(Time target, Time wall) {
  for (int batch = 0; batch < batches_at_once; ++batch) {
    if (is_held_up(wall) || fabric_.now() >= loan_due_.value_or(never)) return false;
    advance_to(target);
    if (fabric_.now() >= target) break;
  }
  return true;
}

/// A program that waits for a core is not a slow receiver, so the lab waits with it.
bool LiveLab::is_held_up(Time wall) {
  bool held_up = false;
  for (LiveHost* host : busy_) held_up |= host->hub().is_backed_up(wall);
  return held_up;
}

void LiveLab::advance_to(Time target) {
  if (loan_due_) return fabric_.engine().run(std::min(target, *loan_due_), events_at_once);
  // BGP is overdue once the controllers come back from a loan, and the clock must not go back for it.
  const Time next_bgp = std::max(fabric_.now(), fabric_.routing().next_event());
  fabric_.engine().run(std::min({target, faults_.next_change(), next_bgp}), events_at_once);
  if (fabric_.routing().run_due()) log_.on_routes_changed();
  if (faults_.next_change() <= fabric_.now()) {
    faults_.apply(fabric_);
    log_.on_faults_changed();
  }
  log_.poll_if_due();
  if (fabric_.now() < next_timers_) return;
  fabric_.run_switch_timers();
  next_timers_ = fabric_.now() + clock_.in_lab(timer_interval);
}

Time LiveLab::next_work() {
  if (loan_due_) return std::min(fabric_.engine().next_event(), *loan_due_);
  return std::min({fabric_.engine().next_event(), faults_.next_change(), fabric_.routing().next_event(), next_timers_});
}

void LiveLab::sleep_until(Time time, bool held_up) {
  // An event runs only once the clock has passed it.
  const Time wake = std::min(held_up ? monotonic_now() + 1ms : clock_.on_wall(time + 1ns), next_sysfs_update_);
  idle_.wait_until(wake, [this] {
    return std::ranges::all_of(busy_, [](LiveHost* host) { return host->hub().prepare_to_sleep(); });
  });
}

void LiveLab::report_lateness(Time wall) {
  const Duration more = clock_.lateness() - lateness_reported_;
  if (more < lateness_worth_reporting || wall < next_report_) return;
  log_warning("the lab fell {} ms behind, which its clock left out; if this goes on, raise --dilation from {}",
              more / 1ms, clock_.dilation());
  lateness_reported_ += more;
  next_report_ = wall + report_interval;
}

}  // namespace weft::lab
