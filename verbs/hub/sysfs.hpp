#pragma once

#include <map>

#include "verbs/hub/host_counters.hpp"
#include "verbs/hub/shared_port.hpp"

namespace weft::verbs {

/// The device's folder in /sys/class/infiniband, as plain files in a tmpfs. A file is changed in place, since readers
/// such as perftest keep it open.
class Sysfs {
 public:
  /// Writes the files that never change. Throws std::system_error.
  Sysfs(FileDescriptor folder, const PortSettings& settings, const std::string& hub_name, const std::string& interface);

  // These methods write only what differs. A full tmpfs leaves a file as it was until the next call.
  void show_gids(const GidTable& gids);
  void show_link(bool up);
  void show_counters(const HostCounters& counters);

 private:
  /// Returns false with errno set.
  bool show(const std::string& path, const std::string& text);

  FileDescriptor folder_;
  std::string interface_;
  std::map<std::string, std::string> shown_;  // by path
};

/// Has a hub keep the files of its device in a folder, unless it does already. The caller must be in the interface's
/// network namespace. Throws std::runtime_error.
void request_sysfs(const std::string& hub_name, const FileDescriptor& folder, const std::string& interface);

}  // namespace weft::verbs
