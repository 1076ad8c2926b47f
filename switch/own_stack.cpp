#include "switch/own_stack.hpp"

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
#include <set>
// These two need the C library's headers first.
#include <linux/if_tun.h>
#include <linux/ipv6.h>

#include "base/text.hpp"
#include "dataplane/kernel_device.hpp"
#include "os/side_by_side.hpp"

namespace weft {
namespace {

/// A thread that has changed its network namespace may lack the privilege to change back.
auto on_another_thread(auto work) { return std::async(std::launch::async, work).get(); }

void control(Family family, unsigned long operation, void* argument, const std::string& action) {
  const FileDescriptor socket = open_tcp_socket(family);
  const int status = ioctl(socket.get(), operation, argument);
  if (operation != SIOCADDRT || errno != EEXIST) checked(status, action + " for BGP");
}

void set_up(const std::string& name) {
  ifreq request = interface_request(name);
  request.ifr_flags = IFF_UP | IFF_NOARP;
  control(Family::ipv4, SIOCSIFFLAGS, &request, "set up " + name);
}

in6_ifreq ipv6_request(const OwnStack::Device& device, const IpAddress& address) {
  return {std::bit_cast<in6_addr>(address.ipv6()), address.is_ipv6_link_local() ? 64U : 128U,
          static_cast<int>(device.index)};
}

void add_address(OwnStack::Device& device, const IpAddress& address) {
  if (!address.is_ipv4()) {
    in6_ifreq request = ipv6_request(device, address);
    control(Family::ipv6, SIOCSIFADDR, &request, "take " + to_text(address));
    device.addresses[address];
    return;
  }
  const std::string label = device.name + ":" + std::to_string(device.labels_made++);
  ifreq request = interface_request(label);
  store(&request.ifr_addr, sockaddr_in{AF_INET, 0, load<in_addr>(address.octets().data()), {}});
  control(Family::ipv4, SIOCSIFADDR, &request, "take " + to_text(address));
  device.addresses[address] = label;
}

void remove_address(OwnStack::Device& device, const IpAddress& address) {
  ifreq switched_off = interface_request(device.addresses.extract(address).mapped());
  in6_ifreq removal = ipv6_request(device, address);
  address.is_ipv4() ? control(Family::ipv4, SIOCSIFFLAGS, &switched_off, "give up " + to_text(address))
                    : control(Family::ipv6, SIOCDIFADDR, &removal, "give up " + to_text(address));
}

void set_addresses(OwnStack::Device& device, const std::vector<IpAddress>& wanted) {
  for (const IpAddress& address : wanted) {
    if (!device.addresses.contains(address)) add_address(device, address);
  }
  const std::set<IpAddress> kept{wanted.begin(), wanted.end()};
  for (const auto& [address, label] : std::map{device.addresses}) {
    if (!kept.contains(address)) remove_address(device, address);
  }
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
  std::set<IpAddress> listed{addresses.begin(), addresses.end()};
  for (const Interface& interface : layout.interfaces) {
    for (const IpPrefix& subnet : interface.addresses) {
      if (interface.vrf == default_vrf && listed.insert(subnet.address).second) addresses.push_back(subnet.address);
    }
  }
  return addresses;
}

std::vector<IpPrefix> machine_subnets() {
  std::vector<IpPrefix> subnets;
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "list the machine's addresses");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list{first, freeifaddrs};
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<IpAddress> own = address_in(entry->ifa_addr);
    const std::optional<IpAddress> mask = address_in(entry->ifa_netmask);
    if (!own || !mask) continue;
    unsigned length = 0;
    for (const std::uint8_t octet : mask->octets()) length += std::popcount(octet);
    subnets.push_back({*own, length});
  }
  return subnets;
}

OwnStack::OwnStack() {
  on_another_thread([&] {
    if (unshare(CLONE_NEWNET) != 0) {
      throw InputError{
          "BGP on the switch's own addresses needs CAP_SYS_ADMIN, for a network namespace of its own; "
          "use sudo, a privileged container, or a namespace of your own (unshare -rn)"};
    }
    namespace_ = FileDescriptor{checked(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC), "keep a namespace")};
    set_up("lo");
    add_device({});
  });
}

OwnStack::~OwnStack() {
  std::vector<FileDescriptor> files;
  files.reserve(devices_.size());
  for (auto& [link, device] : devices_) files.push_back(std::move(device.file));
  run_side_by_side(files.size(), [&](std::size_t index) { files[index] = FileDescriptor{}; });
}

void OwnStack::configure(const Layout& layout, const std::vector<InterfaceId>& links) {
  // No more than any usual link on the way to a multihop peer takes, and no less than IPv6 needs.
  std::size_t mtu = 1500;
  for (const Interface& interface : layout.interfaces) {
    if (interface.vrf == default_vrf) mtu = std::clamp<std::size_t>(interface.mtu, 1280, mtu);
  }
  on_another_thread([&] {
    enter();
    for (const InterfaceId link : links) {
      if (!devices_.contains(link)) add_device(link);
    }
    const std::vector<IpAddress> addresses = own_addresses(layout);
    for (auto& [link, device] : devices_) {
      ifreq request = interface_request(device.name);
      request.ifr_mtu = static_cast<int>(mtu);
      control(Family::ipv4, SIOCSIFMTU, &request, "set an MTU");
      std::vector<IpAddress> own = link ? std::vector<IpAddress>{} : addresses;
      if (std::ranges::count(links, link) > 0) own.push_back(layout.interfaces[*link].link_local);
      set_addresses(device, own);
    }
    for (const Family family : {Family::ipv4, Family::ipv6}) {
      if (std::ranges::count(addresses, family, &IpAddress::family) > 0) add_default_route(devices_.at({}), family);
    }
  });
}

void OwnStack::enter() const { checked(setns(namespace_.get(), CLONE_NEWNET), "enter the switch's namespace"); }

void OwnStack::add_device(std::optional<InterfaceId> link) {
  constexpr int queue_length = 4096;
  Device device;
  device.name = "own" + std::to_string(devices_.size() + 1);
  device.file = open_tun();
  ifreq request = interface_request(device.name);
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  checked(ioctl(device.file.get(), TUNSETIFF, &request), "make a tun device for BGP");
  device.index = if_nametoindex(device.name.c_str());
  request.ifr_qlen = queue_length;
  ioctl(open_tcp_socket(Family::ipv4).get(), SIOCSIFTXQLEN, &request);  // some kernels keep this for the real root
  set_up(device.name);
  devices_.emplace(link, std::move(device));
}

FileDescriptor OwnStack::open_socket(Family family) const {
  return on_another_thread([&] {
    enter();
    return open_tcp_socket(family);
  });
}

}  // namespace weft
