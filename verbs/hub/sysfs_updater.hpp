#pragma once

#include "os/unix_socket.hpp"
#include "verbs/hub/sysfs.hpp"

namespace weft::verbs {

/// Keeps a hub's files in /sys up to date, for a hundredth of its thread's time at most.
class SysfsUpdater {
 public:
  /// Takes the message of request_sysfs(). It also keeps the GIDs in `settings`, so that a program that starts later
  /// has the same indexes. The settings and the poller must outlive the updater. Throws std::system_error.
  SysfsUpdater(UnixMessage& request, const std::string& hub_name, PortSettings& settings, Poller& poller);
  SysfsUpdater(const SysfsUpdater&) = delete;
  SysfsUpdater& operator=(const SysfsUpdater&) = delete;
  ~SysfsUpdater() { poller_.forget(addresses_.fd()); }

  static bool is_request(const UnixMessage& message) { return message.descriptors.size() == 3; }

  void update_gids();
  void note_change() { is_stale_ = true; }
  /// When update() should next be called, in wall time.
  Time deadline() const { return is_stale_ ? earliest_update_ : never; }
  void update(const HostCounters& counters, bool link_up);
  /// Updates the files for a rare event, such as a new command on the host, without putting the next update off.
  void update_at_once(const HostCounters& counters, bool link_up);

 private:
  PortSettings& settings_;
  Poller& poller_;
  Sysfs files_;
  AddressWatch addresses_;
  Time earliest_update_ = long_ago;
  bool is_stale_ = false;
};

}  // namespace weft::verbs
