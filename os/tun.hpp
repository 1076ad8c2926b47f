#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/input_error.hpp"
#include "os/descriptor.hpp"

namespace weft {

/// The error for a /dev/net/tun that does not open.
class TunDriverError : public InputError {
 public:
  explicit TunDriverError(const std::string& cause)
      : InputError{cause + "; load the tun module, or pass the device into the container"} {}
  /// The message without its remedy.
  std::string cause() const { return std::string{what()}.substr(0, std::string_view{what()}.rfind(';')); }
};

enum class TunKind : std::uint8_t {
  tun,             // carries IP packets
  tap,             // carries Ethernet frames
  offloading_tap,  // carries Ethernet frames, each behind a virtio_net_hdr that may ask for checksums and segmentation
};

/// Makes an interface in the calling thread's network namespace, or attaches to the persistent one of that name. The
/// descriptor never blocks. Throws TunDriverError, or std::system_error if the kernel refuses the interface.
FileDescriptor open_tun(const std::string& name, TunKind kind);

/// The first step of open_tun(), for a check ahead of time. Throws TunDriverError.
FileDescriptor open_tun_driver();

/// Keeps the interface once its descriptor is closed, until its namespace ends.
void make_persistent(const FileDescriptor& tap);

void set_tap_carrier(const FileDescriptor& tap, bool up);

/// The frames that the kernel has dropped on their way out of a tap, whichever network namespace it is in.
std::optional<std::uint64_t> tap_transmit_drops(const FileDescriptor& tap);

}  // namespace weft
