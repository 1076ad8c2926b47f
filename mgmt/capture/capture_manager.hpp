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
    std::function<void(ShardId, Taps)> give_taps;
  };

  explicit CaptureManager(std::vector<Switch> switches) : switches_{std::move(switches)} {}

  /// On one of the switches, or else on all. Throws InputError.
  api::Answer open(const CaptureRequest& question, std::optional<std::size_t> only, Calendar calendar);
  /// Call it often, and after each change of configuration. It also ends the capture of a port that was removed.
  void tidy();

 private:
  struct Open {
    std::weak_ptr<LiveCapture> capture;
    std::map<std::size_t, Taps> taps;  // by switch, and then by shard
    std::optional<PortId> port;        // of its one switch
  };

  void hand_out(const Open& changed);

  std::vector<Switch> switches_;
  std::list<Open> open_;
};

}  // namespace weft
