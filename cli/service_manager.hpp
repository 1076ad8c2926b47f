#pragma once

#include <string>

#include "base/units.hpp"
#include "os/descriptor.hpp"

namespace weft {

/// Tells systemd how a switch is doing, by the protocol of sd_notify(3). Without $NOTIFY_SOCKET it does nothing.
class ServiceManager {
 public:
  ServiceManager();

  /// Also asks for that much more time to start.
  void waiting(const std::string& port, Duration patience) const;
  void ready() const;
  void reloading() const;
  void stopping() const;

 private:
  void tell(const std::string& state) const;

  std::string address_;
  FileDescriptor socket_;
};

}  // namespace weft
