#pragma once

#include "mgmt/history/config_manager.hpp"
#include "switch/link_monitor.hpp"

namespace weft {

/// Takes a live switch through a change of configuration, on the requests' thread. All that can fail comes first. All
/// that is slow happens while the workers still forward by the old layout, and an InterimResponder answers for the
/// controller.
class LiveReconfiguration final : public ConfigManager::Target {
 public:
  /// The arguments must outlive it.
  LiveReconfiguration(EventLoop& request_loop, LiveHardware& hardware, WorkerPool& workers, ControlPlane& control,
                      LinkMonitor& links)
      : request_loop_{request_loop}, hardware_{hardware}, workers_{workers}, control_{control}, links_{links} {}

  std::vector<std::string> check(const ConfigSource& source) override;
  ConfigManager::Outcome apply(const ConfigSource& source, const std::function<void()>& store) override;
  void log_event(const std::string& text) override;

  /// Plans the running configuration again if a NIC's link has changed its speed, and logs the outcome.
  void follow_link_speeds(const ConfigSource& running);

 private:
  void abandon();
  Duration switch_over(LiveHardware::Change& change);

  EventLoop& request_loop_;
  LiveHardware& hardware_;
  WorkerPool& workers_;
  ControlPlane& control_;
  LinkMonitor& links_;
};

}  // namespace weft
