#pragma once

#include <filesystem>
#include <thread>

#include "os/descriptor.hpp"

namespace weft {

/// Turns SIGINT and SIGTERM into a readable descriptor. Make it before any other thread, so that all inherit its mask.
///
/// DPDK's virtio driver waits without limit for its back end, and a capture for its pipe's reader. So if this still
/// lives five seconds after a signal, it logs the complaint, removes `socket` and ends the process with status 1.
class StopSignal {
 public:
  StopSignal(std::filesystem::path socket, const char* complaint, bool also_hangup = false);
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  int fd() const { return signals_.get(); }

 private:
  void enforce(const std::filesystem::path& socket, const char* complaint) const;

  FileDescriptor signals_;
  FileDescriptor finished_;
  std::thread enforcer_;
};

}  // namespace weft
