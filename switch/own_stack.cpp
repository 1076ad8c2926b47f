#include "switch/own_stack.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "os/interfaces.hpp"
#include "os/log.hpp"
#include "os/netlink.hpp"
#include "os/parallel_for.hpp"
#include "os/tcp_socket.hpp"
#include "os/tun.hpp"

namespace weft {
namespace {

NetworkNamespace make_own_namespace() {
  try {
    return NetworkNamespace::make();
  } catch (const std::system_error&) {
    throw InputError{
        "BGP on the switch's own addresses needs CAP_SYS_ADMIN, for a network namespace of its own; "
        "use sudo, a privileged container, or a namespace of your own (unshare -rn)"};
  }
}

void set_addresses(Netlink& kernel, OwnStack::Device& device, const std::vector<IpAddress>& wanted) {
  const auto prefix_of = [](const IpAddress& address) {
    return address.is_ipv6_link_local() ? IpPrefix{address, 64} : IpPrefix::host(address);
  };
  for (const IpAddress& address : wanted) {
    if (device.addresses.contains(address)) continue;
    kernel.add_address(device.index, prefix_of(address));
    device.addresses.insert(address);
  }
  const std::set<IpAddress> kept{wanted.begin(), wanted.end()};
  for (const IpAddress& address : std::set{device.addresses}) {
    if (kept.contains(address)) continue;
    device.addresses.erase(address);
    kernel.remove_address(device.index, prefix_of(address));
  }
}

}  // namespace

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

OwnStack::OwnStack() : namespace_{make_own_namespace()} {
  namespace_.run([this] {
    Netlink{}.set_up(if_nametoindex("lo"));
    add_device({});
  });
}

OwnStack::~OwnStack() {
  std::vector<FileDescriptor> files;
  files.reserve(devices_.size());
  for (auto& [link, device] : devices_) files.push_back(std::move(device.file));
  parallel_for(files.size(), [&](std::size_t index) { files[index] = FileDescriptor{}; });
}

void OwnStack::configure(const Layout& layout, const std::vector<InterfaceId>& links) {
  // The MTU is no more than any usual link on the way to a multihop peer takes, and no less than IPv6 needs.
  std::size_t mtu = 1500;
  for (const Interface& interface : layout.interfaces) {
    if (interface.vrf == default_vrf) mtu = std::clamp<std::size_t>(interface.mtu, 1280, mtu);
  }
  namespace_.run([&] {
    Netlink kernel;
    for (const InterfaceId link : links) {
      if (!devices_.contains(link)) add_device(link);
    }
    const std::vector<IpAddress> addresses = own_addresses(layout);
    for (auto& [link, device] : devices_) {
      kernel.set_mtu(device.index, mtu);
      std::vector<IpAddress> own = link ? std::vector<IpAddress>{} : addresses;
      if (std::ranges::count(links, link) > 0) own.push_back(layout.interfaces[*link].link_local);
      set_addresses(kernel, device, own);
    }
    for (const Family family : {Family::ipv4, Family::ipv6}) {
      if (std::ranges::count(addresses, family, &IpAddress::family) > 0)
        kernel.set_default_route(family, devices_.at({}).index);
    }
  });
}

void OwnStack::add_device(std::optional<InterfaceId> link) {
  constexpr std::uint32_t queue_length = 4096;
  const std::string name = "own" + std::to_string(devices_.size() + 1);
  Device device{open_tun(name, TunKind::tun), if_nametoindex(name.c_str()), {}};
  Netlink kernel;
  try {
    kernel.set_queue_length(device.index, queue_length);
  } catch (const std::system_error& error) {
    log_debug("BGP's tun device keeps a short queue: {}", error.what());  // some kernels allow it only to the real root
  }
  kernel.set_up(device.index);
  devices_.emplace(link, std::move(device));
}

FileDescriptor OwnStack::open_socket(Family family) const {
  FileDescriptor socket;
  namespace_.run([&] { socket = open_tcp_socket(family); });
  return socket;
}

}  // namespace weft
