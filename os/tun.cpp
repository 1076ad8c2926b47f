#include "os/tun.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <sys/ioctl.h>
#include "os/interfaces.hpp"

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

}  // namespace weft
