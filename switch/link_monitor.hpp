#pragma once

#include <functional>

#include "os/netlink.hpp"
#include "switch/control_plane.hpp"

namespace weft {

/// Tells the controller when a port's link goes up or down. It checks when the kernel or a device announces a change,
/// and ten times a second for the devices that announce none.
class LinkMonitor {
 public:
  /// Stops the checks while it lives. It is for the requests' thread, during a change of configuration: the kernel
  /// opens and closes an interface under the lock that asking for a carrier needs, and may hold that for long.
  class Pause {
   public:
    explicit Pause(LinkMonitor& monitor);
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    LinkMonitor& monitor_;
  };

  /// Devices ring `device_bell`. The arguments must outlive it.
  LinkMonitor(EventLoop& loop, Doorbell& device_bell, const LiveHardware& hardware, ControlPlane& control);

  /// Registers with the control thread's loop. It calls `on_speed_change` once for each new speed that is not the
  /// plan's.
  void start(std::function<void()> on_speed_change);
  /// Reports the links of devices that have just been opened, for the thread that has the controller.
  void report_new(const Devices& devices) { report(devices, true); }

 private:
  void check();
  bool report(const Devices& devices, bool are_new);

  EventLoop& loop_;
  Doorbell& device_bell_;
  const LiveHardware& hardware_;
  ControlPlane& control_;
  std::function<void()> on_speed_change_;
  LiveHardware::SpeedChanges speed_changes_;  // as the last check found them
  Netlink kernel_changes_;
  bool is_paused_ = false;
};

}  // namespace weft
