#pragma once

#include <net/if.h>
#include <string>
#include <vector>
#include "net/address.hpp"
#include "os/descriptor.hpp"

// The kernel's network interfaces, by ioctls and sockets. Netlink has the rest.
namespace weft {

/// The argument of an ioctl on this interface.
ifreq interface_request(const std::string& name);

/// Sets the speed that ethtool reports. `socket` is any socket in the interface's namespace. Throws std::system_error.
void set_interface_speed(const FileDescriptor& socket, const std::string& name, Rate speed);

/// Makes an interface promiscuous for as long as the socket is open. Returns whether it could.
bool make_promiscuous(int packet_socket, int interface);

/// This process's packet sockets on an interface, whoever opened them.
std::vector<int> packet_sockets_on(unsigned interface);

/// The addresses of the interfaces in the calling thread's network namespace, with their prefix lengths.
std::vector<IpPrefix> machine_subnets();

/// A TCP socket that never blocks.
FileDescriptor open_tcp_socket(Family family);

}  // namespace weft
