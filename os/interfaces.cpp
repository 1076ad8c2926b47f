#include "os/interfaces.hpp"

#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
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

std::optional<ifreq> InterfaceQuery::ask(unsigned long command) const {
  ifreq response = request_;
  return ioctl(socket_, command, &response) == 0 ? std::optional{response} : std::nullopt;
}

bool InterfaceQuery::ask_ethtool(void* command) const {
  ifreq request = request_;
  request.ifr_data = static_cast<char*>(command);
  return ioctl(socket_, SIOCETHTOOL, &request) == 0;
}

std::optional<int> InterfaceQuery::index() const {
  const std::optional<ifreq> response = ask(SIOCGIFINDEX);
  return response ? std::optional{response->ifr_ifindex} : std::nullopt;
}

std::optional<int> InterfaceQuery::mtu() const {
  const std::optional<ifreq> response = ask(SIOCGIFMTU);
  return response ? std::optional{response->ifr_mtu} : std::nullopt;
}

std::optional<bool> InterfaceQuery::is_ethernet() const {
  const std::optional<ifreq> response = ask(SIOCGIFHWADDR);
  return response ? std::optional{response->ifr_hwaddr.sa_family == ARPHRD_ETHER} : std::nullopt;
}

std::optional<bool> InterfaceQuery::is_up() const {
  const std::optional<ifreq> response = ask(SIOCGIFFLAGS);
  return response ? std::optional{(response->ifr_flags & IFF_UP) != 0} : std::nullopt;
}

/// The kernel can take a second to set IFF_RUNNING after a carrier appears, so the driver is asked first.
bool InterfaceQuery::is_running() const {
  const std::optional<ifreq> response = ask(SIOCGIFFLAGS);
  if (!response || (response->ifr_flags & IFF_UP) == 0) return false;
  ethtool_value carrier{ETHTOOL_GLINK, 0};
  return ask_ethtool(&carrier) ? carrier.data != 0 : (response->ifr_flags & IFF_RUNNING) != 0;
}

bool InterfaceQuery::has_pause_settings() const {
  ethtool_pauseparam pause{ETHTOOL_GPAUSEPARAM, 0, 0, 0};
  return ask_ethtool(&pause);
}

std::optional<Rate> InterfaceQuery::speed() const {
  ethtool_cmd settings{};
  settings.cmd = ETHTOOL_GSET;
  const int megabits = ask_ethtool(&settings) ? static_cast<int>(ethtool_cmd_speed(&settings)) : SPEED_UNKNOWN;
  return megabits > 0 ? std::optional{mbps(megabits)} : std::nullopt;
}

std::optional<IpAddress> InterfaceQuery::ipv4_address() const {
  const std::optional<ifreq> response = ask(SIOCGIFADDR);
  return response ? address_in(&response->ifr_addr) : std::nullopt;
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

std::vector<std::string> interface_names() {
  std::vector<std::string> names;
  const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> list{if_nameindex(), if_freenameindex};
  for (const auto* entry = list.get(); entry != nullptr && entry->if_name != nullptr; ++entry) {
    if (entry->if_name != std::string_view{"lo"}) names.emplace_back(entry->if_name);
  }
  return names;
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

}  // namespace weft
