#pragma once

#include <list>

#include "mgmt/capture/live_capture.hpp"

namespace weft {

/// Starts captures on one switch or a lab's many, and takes their taps away again once their readers have gone. It
/// belongs to the thread that may send the shards updates.
class CaptureManager {
 public:
  static constexpr std::size_t max_captures = 4;

  struct Switch {
    const SwitchPlan* plan;
    std::function<void(ShardId, Taps)> send_to_shard;
  };

  explicit CaptureManager(std::vector<Switch> switches) : switches_{std::move(switches)} {}

  /// Starts a capture on the switch `only`, or else on all. Throws InputError.
  api::Response open(const CaptureRequest& request, std::optional<std::size_t> only, Calendar calendar);
  /// Removes the taps of captures that have ended, and ends the capture of a port that was removed. Call it often, and
  /// after each change of configuration.
  void tidy();

 private:
  struct Open {
    std::weak_ptr<LiveCapture> capture;
    std::map<std::size_t, Taps> taps;  // by switch, and then by shard
    std::optional<PortId> port;        // the port that was asked for, in a capture of one switch
  };

  void send_taps(const Open& changed);

  std::vector<Switch> switches_;
  std::list<Open> open_;
};

}  // namespace weft
