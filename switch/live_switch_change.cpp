// How a live switch takes a change of configuration. All that can fail comes first. All that is slow happens on the
// requests' thread, while the workers still forward by the old layout and a stand-in answers for the controller.
#include "config/numbering.hpp"
#include "config/switch_file.hpp"
#include "mgmt/api/answers.hpp"
#include "os/log.hpp"
#include "switch/live_switch.hpp"

namespace weft {

/// The kernel opens and closes an interface under the lock that asking for a carrier needs, and may hold it for long.
class LiveSwitch::LinkCheckPause {
 public:
  explicit LinkCheckPause(LiveSwitch& node) : node_{node} {
    node_.loop_.call([this] { node_.checks_links_ = false; });
  }
  LinkCheckPause(const LinkCheckPause&) = delete;
  LinkCheckPause& operator=(const LinkCheckPause&) = delete;
  ~LinkCheckPause() {
    node_.loop_.post([&node = node_] {
      node.checks_links_ = true;
      node.check_links();
    });
  }

 private:
  LiveSwitch& node_;
};

std::vector<std::string> LiveSwitch::check(const ConfigSource& source) {
  SwitchConfig config = read_switch_config(source.document, source.folder);
  std::map<IpAddress, VtepId> vteps;
  loop_.call([&] { vteps = controller_.vteps().ids(); });
  check_room_for_vteps(config, vteps);
  return hardware_.preview(std::move(config)).warnings;
}

ConfigManager::Outcome LiveSwitch::apply(const ConfigSource& source, const std::function<void()>& store) {
  SwitchConfig config = read_switch_config(source.document, source.folder);
  const LinkCheckPause pause{*this};
  LiveHardware::Change change = hardware_.prepare(std::move(config));
  // From here until the switch-over the controller must not run: it might learn a VTEP, or dial by the new sockets.
  loop_.call([this] {
    serve_workers();
    stand_in_ = std::make_unique<StandIn>(layout_, controller_.tables(), hardware_.pool(), backlogs_, bgp_sockets_);
    bgp_sockets_.suspend(*stand_in_);
  });
  try {
    check_room_for_vteps(change.plan.config, controller_.vteps().ids());
    bgp_sockets_.configure(change.plan, turns_);
    store();
  } catch (...) {
    try {
      bgp_sockets_.configure(hardware_.plan(), turns_);
    } catch (const std::runtime_error& error) {
      log_warning("{}", error.what());
    }
    loop_.call([this] { return_controller(); });
    throw;
  }

  for (const std::string& warning : change.plan.warnings) {
    if (std::ranges::count(hardware_.plan().warnings, warning) == 0) log_warning("{}", warning);
  }
  try {
    const Duration standstill = switch_over(change);
    api::trim_soon(requests_);
    return {hardware_.plan().warnings, standstill};
  } catch (...) {
    // Only a want of memory leads here, and a controller that is half changed cannot go on.
    requests_.post([cause = std::current_exception()] { std::rethrow_exception(cause); });
    throw;
  }
}

/// On the control thread. The stand-in is handed back, since it may be the last to hold the old tables.
std::unique_ptr<StandIn> LiveSwitch::return_controller() {
  std::unique_ptr<StandIn> stand_in = std::move(stand_in_);
  bgp_sockets_.resume();
  loop_.post([this] {
    captures_.tidy();
    serve_workers();
  });
  return stand_in;
}

/// Leaves the old devices in `change`, and returns how long the workers stood still for it.
Duration LiveSwitch::switch_over(LiveHardware::Change& change) {
  const auto take_updates = [this] { return std::exchange(for_switch_over_, Backlogs{workers_.size()}); };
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
  controller_.on_links(closing, monotonic_now());
  Backlogs before = take_updates();
  const Time start = monotonic_now();
  bgp_sockets_.allow_for_silence(start);
  controller_.reconfigure(std::move(change.plan), start);
  take_links(new_devices, true);
  Backlogs after = take_updates();
  Layout layout = hardware_.plan().layout;

  Backlogs earlier{workers_.size()};
  Duration standstill{};
  const auto apply_all = [&](Backlogs& updates, Time now) {
    for (std::size_t shard = 0; shard < workers_.size(); ++shard) {
      for (Update& update : updates.by_shard[shard]) workers_[shard]->apply(update, now);
    }
  };
  WorkerBarrier barrier{workers_.size(), [&] {
                          const Time now = monotonic_now();
                          for (const auto& worker : workers_) worker->catch_up(now);
                          apply_all(earlier, now);
                          apply_all(before, now);
                          layout_.become(std::move(layout));
                          exchange_.reconfigure(layout_.qos);
                          hardware_.exchange_devices(change.devices);
                          for (const auto& worker : workers_) worker->take_devices();
                          apply_all(after, now);
                          standstill = monotonic_now() - now;
                        }};
  std::unique_ptr<StandIn> stand_in;
  loop_.call([&] {
    // This makes room for all that the workers are about to hand back.
    take_all_spent();
    std::swap(earlier.by_shard, backlogs_.by_shard);
    for (const auto& worker : workers_) worker->summon(barrier);
    barrier.await_end();
    for (const auto& updates : earlier.by_shard) {
      for (const Update& update : updates) take_spent(update);
    }
    stand_in = return_controller();
  });
  return standstill;
}

void LiveSwitch::announce(const std::string& news) {
  loop_.call([&] {
    controller_.event_log().announce("config", news);
    serve_workers();
  });
}

}  // namespace weft
