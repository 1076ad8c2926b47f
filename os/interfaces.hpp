#pragma once

#include <net/if.h>

#include <optional>
#include <string>
#include <vector>

#include "net/address.hpp"
#include "os/descriptor.hpp"

// The kernel's network interfaces, by ioctls and sockets. The class Netlink does the rest.
namespace weft {

/// The argument of an ioctl on this interface.
ifreq interface_request(const std::string& name);

/// Asks about the interface of a name, through any socket in its namespace. A query gives nothing, with errno set, if
/// there is no such interface now.
class InterfaceQuery {
 public:
  InterfaceQuery(int socket, const std::string& name) : socket_{socket}, request_{interface_request(name)} {}

  std::optional<int> index() const;
  std::optional<int> mtu() const;
  std::optional<bool> is_ethernet() const;
  /// Whether an administrator has set the interface up.
  std::optional<bool> is_up() const;
  /// Whether the interface exists, is up and has a carrier.
  bool is_running() const;
  /// Only an interface with Ethernet hardware behind it has pause settings.
  bool has_pause_settings() const;
  /// What the driver reports, which a software interface makes up.
  std::optional<Rate> speed() const;
  std::optional<IpAddress> ipv4_address() const;

 private:
  std::optional<ifreq> ask(unsigned long command) const;
  bool ask_ethtool(void* command) const;

  int socket_;
  ifreq request_;
};

/// Sets the speed that ethtool reports. `socket` is any socket in the interface's namespace. Throws std::system_error.
void set_interface_speed(const FileDescriptor& socket, const std::string& name, Rate speed);

/// Makes an interface promiscuous for as long as the socket is open. Returns false if the kernel refuses.
bool make_promiscuous(int packet_socket, int interface);

/// This process's packet sockets on an interface, whoever opened them.
std::vector<int> packet_sockets_on(unsigned interface);

/// The interfaces of the calling thread's network namespace, without the loopback.
std::vector<std::string> interface_names();

/// The addresses of the interfaces in the calling thread's network namespace, with their prefix lengths.
std::vector<IpPrefix> machine_subnets();

}  // namespace weft
