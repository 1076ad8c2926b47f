#include "switch/link_monitor.hpp"

#include "os/clock.hpp"
#include "os/log.hpp"

namespace weft {

LinkMonitor::Pause::Pause(LinkMonitor& monitor) : monitor_{monitor} {
  monitor_.loop_.call([this] { monitor_.is_paused_ = true; });
}

LinkMonitor::Pause::~Pause() {
  monitor_.loop_.post([&monitor = monitor_] {
    monitor.is_paused_ = false;
    monitor.check();
  });
}

LinkMonitor::LinkMonitor(EventLoop& loop, Doorbell& device_bell, const LiveHardware& hardware, ControlPlane& control)
    : loop_{loop}, device_bell_{device_bell}, hardware_{hardware}, control_{control} {
  kernel_changes_.subscribe(Netlink::Changes::links);
  device_bell_.arm();
}

void LinkMonitor::start(std::function<void()> on_speed_change) {
  on_speed_change_ = std::move(on_speed_change);
  loop_.watch(device_bell_.fd(), [this] {
    device_bell_.silence();
    check();
  });
  loop_.watch(kernel_changes_.fd(), [this] {
    kernel_changes_.drain();
    check();
  });
  loop_.every(std::chrono::milliseconds{100}, [this] { check(); });
}

void LinkMonitor::check() {
  if (is_paused_) return;
  device_bell_.arm();
  if (report(hardware_.devices(), false)) control_.advance();
  const LiveHardware::SpeedChanges before = std::exchange(speed_changes_, hardware_.speed_changes());
  if (!speed_changes_.empty() && speed_changes_ != before) on_speed_change_();
}

/// Checks the ports that have a device in `devices`, and returns whether any link has changed. The controller takes a
/// new port's link to be up until it is told otherwise.
bool LinkMonitor::report(const Devices& devices, bool are_new) {
  Controller& controller = control_.controller();
  std::vector<LinkChange> changes;
  std::vector<PortId> came_up;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    if (!devices[index]) continue;
    const auto port = static_cast<PortId>(index);
    const Device::Link link = devices[port]->check_link();
    const bool was_up = controller.link_up(port);
    const bool is_up = link != Device::Link::down;
    const bool went_down = was_up && (!is_up || (link == Device::Link::replaced && !are_new));
    if (went_down) changes.push_back({port, false});
    if (!is_up || (was_up && !went_down && !are_new)) continue;
    changes.push_back({port, true});
    came_up.push_back(port);
  }
  if (changes.empty()) return false;
  for (const auto& [port, up] : changes)
    log_info("{}: link {}", controller.plan().layout.ports[port].name, up ? "up" : "down");
  controller.on_links(changes, monotonic_now());
  controller.resolve_next_hops(came_up);
  return true;
}

}  // namespace weft
