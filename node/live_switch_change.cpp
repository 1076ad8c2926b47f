// How a live switch takes a change of configuration. All that can fail comes first, and all that is slow happens while
// the workers still forward by the old layout.

#include <malloc.h>

#include "control/config/numbering.hpp"
#include "control/config/read_switch.hpp"
#include "dataplane/log.hpp"
#include "node/live_switch.hpp"

namespace weft {

std::vector<std::string> LiveSwitch::check(const ConfigSource& source) {
  SwitchConfig config = read_switch_config(source.document, source.folder);
  check_room_for_vteps(config, controller_.vteps().ids());
  return hardware_.preview(std::move(config)).warnings;
}

ConfigKeeper::Outcome LiveSwitch::apply(const ConfigSource& source, const std::function<void()>& store) {
  if (stopping_) throw std::runtime_error{"the switch is stopping"};
  SwitchConfig config = read_switch_config(source.document, source.folder);
  // From here until the switch-over the controller must not run: it might learn a VTEP, or dial by the new sockets.
  serve_workers();
  check_room_for_vteps(config, controller_.vteps().ids());
  LiveHardware::Change change = hardware_.prepare(std::move(config));
  try {
    bgp_sockets_.configure(change.plan);
    store();
  } catch (const std::runtime_error&) {
    bgp_sockets_.configure(hardware_.plan());
    throw;
  }
  for (const std::string& warning : change.plan.warnings) {
    if (std::ranges::count(hardware_.plan().warnings, warning) == 0) log_warning("{}", warning);
  }

  std::vector<PortId> new_devices;
  for (std::size_t index = 0; index < change.devices.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    Device* const old = port < hardware_.devices().size() ? hardware_.devices()[port].get() : nullptr;
    if (old == change.devices[port].get()) continue;
    if (change.devices[port]) new_devices.push_back(port);
    if (old == nullptr) continue;
    old->read_statistics();
    controller_.on_link(port, false, monotonic_now());
  }
  const Duration standstill = switch_over(change);
  for (const PortId port : new_devices) check_link(port, true);
  captures_.tidy();
  serve_workers();
  // What a worker freed would otherwise stay resident in its own arena, where nothing else allocates.
  malloc_trim(0);
  return {hardware_.plan().warnings, standstill};
}

/// Leaves the old devices in `change`, and returns how long the workers stood still for it.
Duration LiveSwitch::switch_over(LiveHardware::Change& change) {
  // This makes room for all that the workers are about to hand back.
  take_all_spent();
  auto before = std::exchange(backlogs_, decltype(backlogs_)(workers_.size()));
  controller_.reconfigure(std::move(change.plan), monotonic_now());
  auto after = std::exchange(backlogs_, decltype(backlogs_)(workers_.size()));
  Layout layout = hardware_.plan().layout;

  Duration standstill{};
  const auto apply_all = [&](auto& updates, Time now) {
    for (std::size_t shard = 0; shard < workers_.size(); ++shard) {
      for (Update& update : updates[shard]) workers_[shard]->apply(update, now);
    }
  };
  Interlude interlude{workers_.size(), [&] {
                        const Time now = monotonic_now();
                        for (const auto& worker : workers_) worker->catch_up(now);
                        apply_all(before, now);
                        layout_.become(std::move(layout));
                        exchange_.reconfigure(layout_.qos);
                        hardware_.exchange_devices(change.devices);
                        for (const auto& worker : workers_) worker->take_devices();
                        apply_all(after, now);
                        standstill = monotonic_now() - now;
                      }};
  for (const auto& worker : workers_) worker->summon(interlude);
  interlude.await_end();
  for (const auto& updates : before) {
    for (const Update& update : updates) take_spent(update);
  }
  return standstill;
}

void LiveSwitch::announce(const std::string& news) {
  controller_.chronicle().announce("config", news);
  serve_workers();
}

}  // namespace weft
