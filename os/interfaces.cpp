#include "os/interfaces.hpp"

#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <algorithm>
#include <bit>
#include <memory>
#include "os/files.hpp"

namespace weft {
namespace {

std::optional<IpAddress> address_in(const sockaddr* address) {
  if (address != nullptr && address->sa_family == AF_INET) {
    return std::bit_cast<Ipv4Octets>(load<sockaddr_in>(address).sin_addr);
  }
  if (address == nullptr || address->sa_family != AF_INET6) return {};
  return std::bit_cast<Ipv6Octets>(load<sockaddr_in6>(address).sin6_addr);
}

}  // namespace

ifreq interface_request(const std::string& name) {
  ifreq request{};
  name.copy(request.ifr_name, sizeof request.ifr_name - 1);
  return request;
}

void set_interface_speed(const FileDescriptor& socket, const std::string& name, Rate speed) {
  ethtool_cmd settings{};
  settings.cmd = ETHTOOL_GSET;
  ifreq request = interface_request(name);
  request.ifr_data = reinterpret_cast<char*>(&settings);
  checked(ioctl(socket.get(), SIOCETHTOOL, &request), "read the speed of " + name);
  settings.cmd = ETHTOOL_SSET;
  const std::int64_t megabits = std::max<std::int64_t>(speed.bits_per_second / mbps(1).bits_per_second, 1);
  ethtool_cmd_speed_set(&settings, static_cast<std::uint32_t>(megabits));
  checked(ioctl(socket.get(), SIOCETHTOOL, &request), "set the speed of " + name);
}

bool make_promiscuous(int packet_socket, int interface) {
  const packet_mreq promiscuous{interface, PACKET_MR_PROMISC, 0, {}};
  return setsockopt(packet_socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous, sizeof promiscuous) == 0;
}

std::vector<int> packet_sockets_on(unsigned interface) {
  std::vector<int> sockets;
  for (const int fd : open_descriptors()) {
    sockaddr_ll address{};
    socklen_t size = sizeof address;
    if (getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size) == 0 && address.sll_family == AF_PACKET &&
        address.sll_ifindex == static_cast<int>(interface))
      sockets.push_back(fd);
  }
  return sockets;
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

FileDescriptor open_tcp_socket(Family family) {
  const int domain = family == Family::ipv4 ? AF_INET : AF_INET6;
  return FileDescriptor{checked(socket(domain, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket")};
}

}  // namespace weft
