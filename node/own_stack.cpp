#include "node/own_stack.hpp"

#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <bit>
#include <future>
// These two need the C library's headers first.
#include <linux/if_tun.h>
#include <linux/ipv6.h>

#include "net/text.hpp"

namespace weft {
namespace {

/// A thread that has changed its network namespace may lack the privilege to change back.
auto on_another_thread(auto work) { return std::async(std::launch::async, work).get(); }

ifreq request_for(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  return request;
}

void control(Family family, unsigned long operation, void* argument, const std::string& action) {
  checked(ioctl(open_tcp_socket(family).get(), operation, argument), action + " for BGP");
}

void set_up(const std::string& name) {
  ifreq request = request_for(name);
  request.ifr_flags = IFF_UP | IFF_NOARP;
  control(Family::ipv4, SIOCSIFFLAGS, &request, "set up " + name);
}

void add_address(const OwnStack::Device& device, const IpAddress& address, std::size_t number) {
  if (address.is_ipv4()) {
    ifreq request = request_for(device.name + ":" + std::to_string(number));
    store(&request.ifr_addr, sockaddr_in{AF_INET, 0, load<in_addr>(address.octets().data()), {}});
    return control(Family::ipv4, SIOCSIFADDR, &request, "take " + to_text(address));
  }
  in6_ifreq request{load<in6_addr>(address.octets().data()), address.is_ipv6_link_local() ? 64U : 128U,
                    static_cast<int>(device.index)};
  control(Family::ipv6, SIOCSIFADDR, &request, "take " + to_text(address));
}

void add_default_route(const OwnStack::Device& device, Family family) {
  if (family == Family::ipv6) {
    in6_rtmsg route{};
    route.rtmsg_flags = RTF_UP;
    route.rtmsg_ifindex = static_cast<int>(device.index);
    return control(family, SIOCADDRT, &route, "add a route");
  }
  std::string name = device.name;
  rtentry route{};
  route.rt_dst.sa_family = route.rt_genmask.sa_family = AF_INET;
  route.rt_flags = RTF_UP;
  route.rt_dev = name.data();
  control(family, SIOCADDRT, &route, "add a route");
}

std::optional<IpAddress> address_in(const sockaddr* address) {
  if (address != nullptr && address->sa_family == AF_INET) {
    return std::bit_cast<Ipv4Octets>(load<sockaddr_in>(address).sin_addr);
  }
  if (address == nullptr || address->sa_family != AF_INET6) return {};
  return std::bit_cast<Ipv6Octets>(load<sockaddr_in6>(address).sin6_addr);
}

}  // namespace

FileDescriptor open_tcp_socket(Family family) {
  const int domain = family == Family::ipv4 ? AF_INET : AF_INET6;
  return FileDescriptor{checked(socket(domain, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket")};
}

std::vector<IpAddress> own_addresses(const Layout& layout) {
  std::vector<IpAddress> addresses = layout.loopbacks;
  for (const Interface& interface : layout.interfaces) {
    for (const IpPrefix& subnet : interface.addresses) {
      if (interface.vrf == default_vrf && std::ranges::count(addresses, subnet.address) == 0) {
        addresses.push_back(subnet.address);
      }
    }
  }
  return addresses;
}

bool is_beside_machine(const IpAddress& address) {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "list the machine's addresses");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list{first, freeifaddrs};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<IpAddress> own = address_in(entry->ifa_addr);
    const std::optional<IpAddress> mask = address_in(entry->ifa_netmask);
    if (!own || !mask) continue;
    unsigned length = 0;
    for (const std::uint8_t octet : mask->octets()) length += std::popcount(octet);
    if (IpPrefix{*own, length}.contains(address)) return true;
  }
  return false;
}

OwnStack::OwnStack(const Layout& layout, const std::vector<InterfaceId>& links) {
  // No more than any usual link on the way to a multihop peer takes, and no less than IPv6 needs.
  std::size_t mtu = 1500;
  for (const Interface& interface : layout.interfaces) {
    if (interface.vrf == default_vrf) mtu = std::clamp<std::size_t>(interface.mtu, 1280, mtu);
  }
  on_another_thread([&] {
    if (unshare(CLONE_NEWNET) != 0) {
      throw InputError{
          "BGP on the switch's own addresses needs CAP_SYS_ADMIN, for a network namespace of its own; "
          "use sudo, a privileged container, or a namespace of your own (unshare -rn)"};
    }
    namespace_ = FileDescriptor{checked(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "keep a namespace")};
    set_up("lo");
    const std::vector<IpAddress> addresses = own_addresses(layout);
    add_device({}, addresses, static_cast<int>(mtu));
    for (const Family family : {Family::ipv4, Family::ipv6}) {
      if (std::ranges::count(addresses, family, &IpAddress::family) > 0) add_default_route(devices_.at({}), family);
    }
    for (const InterfaceId link : links) add_device(link, {layout.interfaces[link].link_local}, static_cast<int>(mtu));
  });
}

void OwnStack::add_device(std::optional<InterfaceId> link, const std::vector<IpAddress>& addresses, int mtu) {
  constexpr int queue_length = 4096;
  Device& device = devices_[link];
  device.name = "own" + std::to_string(devices_.size());
  device.file = FileDescriptor{open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  if (device.file.get() < 0) {
    throw InputError{"BGP cannot open /dev/net/tun: " + std::generic_category().message(errno) +
                     "; load the tun module, or pass the device into the container"};
  }
  ifreq request = request_for(device.name);
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  checked(ioctl(device.file.get(), TUNSETIFF, &request), "make a tun device for BGP");
  device.index = if_nametoindex(device.name.c_str());
  request.ifr_mtu = mtu;
  control(Family::ipv4, SIOCSIFMTU, &request, "set an MTU");
  request.ifr_qlen = queue_length;
  ioctl(open_tcp_socket(Family::ipv4).get(), SIOCSIFTXQLEN, &request);  // some kernels keep this for the real root
  set_up(device.name);
  for (std::size_t number = 0; number < addresses.size(); ++number) add_address(device, addresses[number], number);
}

FileDescriptor OwnStack::open_socket(Family family) const {
  return on_another_thread([&] {
    checked(setns(namespace_.get(), CLONE_NEWNET), "enter the switch's namespace");
    return open_tcp_socket(family);
  });
}

}  // namespace weft
