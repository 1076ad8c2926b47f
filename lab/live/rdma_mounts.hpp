#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "os/descriptor.hpp"

namespace weft {

/// Where a program finds the files that weft has brought onto its host.
inline const std::filesystem::path host_files_folder = "/etc/weft-host";

/// Makes a mount namespace of this process's own look like a machine with an RDMA card. The calls throw
/// std::system_error.
struct RdmaMounts {
  /// The libraries for /etc/ld.so.preload, so that a program gets them whatever its environment. The verbs library is
  /// the last.
  std::vector<std::filesystem::path> preloads;
  /// Files in /etc that take the place of the machine's, with their text.
  std::map<std::string, std::string> etc_files{};
  /// What goes in host_files_folder beside the libraries: files by their paths outside, and scripts by their text.
  std::map<std::string, std::filesystem::path> bound_files{};
  std::map<std::string, std::string> scripts{};

  /// Covers /etc with a copy that has these files.
  void show_files() const;
  /// Covers /dev, to add /dev/infiniband, and /sys/class, to add an empty folder for the device.
  static void show_device();
};

}  // namespace weft
