#include "switch/live_reconfiguration.hpp"

#include "base/unit_text.hpp"
#include "config/numbering.hpp"
#include "mgmt/api/responses.hpp"
#include "os/clock.hpp"
#include "os/log.hpp"

namespace weft {

std::vector<std::string> LiveReconfiguration::check(const ConfigSource& source) {
  SwitchConfig config = hardware_.read(source);
  check_room_for_vteps(config, control_.executor().fetch([this] { return control_.controller().vteps().ids(); }));
  return hardware_.preview(std::move(config)).warnings;
}

ConfigManager::Outcome LiveReconfiguration::apply(const ConfigSource& source, const std::function<void()>& store) {
  SwitchConfig config = hardware_.read(source);
  const LinkMonitor::Pause pause{links_};
  LiveHardware::Change change = hardware_.prepare(std::move(config));
  // From here until the switch-over the controller must not run: it might learn a VTEP, or dial by the new sockets.
  control_.executor().run([this] { control_.lend_controller(); });
  try {
    check_room_for_vteps(change.plan.config, control_.controller().vteps().ids());
    control_.bgp_sockets().configure(change.plan, control_.executor());
    store();
  } catch (...) {
    abandon();
    throw;
  }
  for (const std::string& warning : change.plan.warnings) {
    if (std::ranges::count(hardware_.plan().warnings, warning) == 0) log_warning("{}", warning);
  }
  try {
    const Duration standstill = switch_over(change);
    api::trim_soon(request_loop_);
    return {hardware_.plan().warnings, standstill};
  } catch (...) {
    // Only running out of memory leads here, and a controller that is half changed cannot go on.
    request_loop_.post([cause = std::current_exception()] { std::rethrow_exception(cause); });
    throw;
  }
}

void LiveReconfiguration::follow_link_speeds(const ConfigSource& running) {
  const LiveHardware::SpeedChanges changes = hardware_.speed_changes();
  if (changes.empty()) return;
  std::string text;
  for (const auto& [port, speed] : changes) {
    text += fmt::format("{}{}'s link speed is {}", text.empty() ? "" : ", ", hardware_.plan().config.ports[port].name,
                        speed ? to_text(*speed) : "unknown");
  }
  try {
    apply(running, [] {});
    log_event(text + ", and the shapers, pauses and thresholds follow");
  } catch (const std::runtime_error& error) {
    log_event(text + ", but the switch cannot follow, and can lose lossless frames: " + error.what());
  }
}

/// Puts BGP's sockets back as the running plan has them, and returns the controller unchanged.
void LiveReconfiguration::abandon() {
  try {
    control_.bgp_sockets().configure(hardware_.plan(), control_.executor());
  } catch (const std::runtime_error& error) {
    log_warning("{}", error.what());
  }
  control_.executor().run([this] { control_.take_controller_back(); });
}

/// Leaves the old devices in `change`, and returns how long the workers stood still.
Duration LiveReconfiguration::switch_over(LiveHardware::Change& change) {
  Devices new_devices(change.devices.size());
  std::vector<LinkChange> closing;
  for (std::size_t index = 0; index < change.devices.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    Device* const old = port < hardware_.devices().size() ? hardware_.devices()[port].get() : nullptr;
    if (old == change.devices[port].get()) continue;
    new_devices[port] = change.devices[port];
    if (old == nullptr) continue;
    old->read_statistics();
    closing.push_back({port, false});
  }
  control_.controller().on_links(closing, monotonic_now());
  PendingUpdates under_old_layout = control_.take_withheld_updates();

  const Time start = monotonic_now();
  control_.bgp_sockets().extend_hold_timers(start);
  control_.controller().reconfigure(std::move(change.plan), start);
  links_.report_new(new_devices);

  WorkerPool::SwitchOver all{std::move(under_old_layout), hardware_.plan().layout, change.devices,
                             control_.take_withheld_updates()};
  Duration standstill{};
  std::unique_ptr<InterimResponder> freed_here;
  control_.executor().run([&] {
    standstill = workers_.switch_over(all);
    freed_here = control_.take_controller_back();
  });
  return standstill;
}

void LiveReconfiguration::log_event(const std::string& text) {
  control_.executor().run([&] {
    control_.controller().event_log().record_and_log("config", text);
    control_.advance();
  });
}

}  // namespace weft
