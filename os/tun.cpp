#include "os/tun.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <sys/ioctl.h>

#include "os/interfaces.hpp"
#include "os/namespaces.hpp"
#include "os/netlink.hpp"

namespace weft {

FileDescriptor open_tun_driver() {
  FileDescriptor driver{open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  if (!driver.is_open()) throw TunDriverError{"cannot open /dev/net/tun: " + std::generic_category().message(errno)};
  return driver;
}

FileDescriptor open_tun(const std::string& name, TunKind kind) {
  const bool offloads = kind == TunKind::offloading_tap;
  FileDescriptor device = open_tun_driver();
  ifreq request = interface_request(name);
  request.ifr_flags = (kind == TunKind::tun ? IFF_TUN : IFF_TAP) | IFF_NO_PI | (offloads ? IFF_VNET_HDR : 0);
  checked(ioctl(device.get(), TUNSETIFF, &request), "make the interface " + name);
  if (offloads) {
    checked(ioctl(device.get(), TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN),
            "turn on offloads for " + name);
  }
  return device;
}

void make_persistent(const FileDescriptor& tap) { ioctl(tap.get(), TUNSETPERSIST, 1); }

void set_tap_carrier(const FileDescriptor& tap, bool up) {
  const int carrier = up ? 1 : 0;
  ioctl(tap.get(), TUNSETCARRIER, &carrier);
}

std::optional<std::uint64_t> tap_transmit_drops(const FileDescriptor& tap) {
  ifreq request{};
  if (ioctl(tap.get(), TUNGETIFF, &request) != 0) return {};
  std::optional<std::uint64_t> drops;
  const auto read_drops = [&] {
    if (const auto link = Netlink{}.link(if_nametoindex(request.ifr_name))) drops = link->frames_dropped;
  };
  try {
    // Only with CAP_NET_ADMIN is a process told where its tap is.
    if (FileDescriptor handle{ioctl(tap.get(), TUNGETDEVNETNS)}; handle.is_open()) {
      NetworkNamespace{std::move(handle)}.run(read_drops);
    } else {
      read_drops();
    }
  } catch (const std::system_error&) {
    return {};  // no descriptor is free, or the namespace may not be entered
  }
  return drops;
}

}  // namespace weft
