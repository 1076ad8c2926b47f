#include "verbs/hub/sysfs_updater.hpp"

namespace weft::verbs {

SysfsUpdater::SysfsUpdater(UnixMessage& request, const std::string& hub_name, PortSettings& settings, Poller& poller)
    : settings_{settings},
      poller_{poller},
      files_{std::move(request.descriptors[0]), settings, hub_name, {request.bytes.begin(), request.bytes.end()}},
      addresses_{settings.interface, Netlink{std::move(request.descriptors[1])},
                 Netlink{std::move(request.descriptors[2])}} {
  addresses_.update(settings_.gids);
  files_.show_gids(settings_.gids);
  poller.watch(addresses_.fd(), [this] { update_gids(); });
}

void SysfsUpdater::update_gids() {
  if (!addresses_.update(settings_.gids)) return;
  // Programs that start from now on find the next address in the place of a first one that has gone.
  if (!settings_.gids[0]) {
    settings_.gids = {};
    addresses_.mark_stale();
    addresses_.update(settings_.gids);
  }
  files_.show_gids(settings_.gids);
}

void SysfsUpdater::update(const HostCounters& counters, bool link_up) {
  using namespace std::chrono_literals;
  // All the hubs of one thread share its time.
  constinit thread_local Time budget_spent_until = long_ago;
  const Time start = monotonic_now();
  update_at_once(counters, link_up);
  const Duration cost = std::min<Duration>(monotonic_now() - start, 100us);  // any more was a wait for a core
  earliest_update_ = budget_spent_until = std::max(budget_spent_until, start) + 100 * cost;
}

void SysfsUpdater::update_at_once(const HostCounters& counters, bool link_up) {
  files_.show_counters(counters);
  files_.show_link(link_up);
  is_stale_ = false;
}

}  // namespace weft::verbs
