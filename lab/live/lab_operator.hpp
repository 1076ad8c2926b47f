#pragma once

#include "lab/live/live_lab.hpp"
#include "mgmt/capture/capture_manager.hpp"
#include "mgmt/history/config_manager.hpp"

namespace weft::lab {

/// Answers a live lab's API on the requests' thread, and so changes and taps its switches. The lab's hosts and links
/// are real namespaces and interfaces, and stay as they started.
class LabOperator final : private ConfigManager::Target {
 public:
  /// The arguments must outlive this object. `plan` must have been made from the running configuration.
  LabOperator(LiveLab& live, const LivePlan& plan, ConfigManager& config);

  /// Throws InputError.
  api::Response handle(const api::Request& request);
  /// Ends captures whose readers have gone, and rolls back a change that was not confirmed. Call it often.
  void advance();

 private:
  struct Change {
    std::vector<SwitchPlan> switches;
    std::vector<std::string> warnings;
  };

  std::vector<std::string> check(const ConfigSource& source) override { return plan_for(source).warnings; }
  ConfigManager::Outcome apply(const ConfigSource& source, const std::function<void()>& store) override;
  void log_event(const std::string& text) override;

  Change plan_for(const ConfigSource& source) const;
  api::Response capture(const api::Request& request);

  LiveLab& live_;
  const LivePlan& plan_;
  ConfigManager& config_;
  CaptureManager captures_;
};

}  // namespace weft::lab
