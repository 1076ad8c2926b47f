#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "net/ethernet.hpp"
#include "os/descriptor.hpp"

// Sockets for a program that sends and receives whole frames on an interface, beside the kernel's own stack.
namespace weft {

/// Opens a raw socket with deep queues on an interface. The socket receives the frames of `ether_type` that pass
/// `filter`, which is written as for tcpdump; with an EtherType of 0 it receives nothing. The result is not open
/// without CAP_NET_RAW. Any other failure throws std::system_error.
FileDescriptor open_packet_socket(unsigned interface, std::uint16_t ether_type, const std::string& filter);

/// Makes a card pass up the frames for a group address, for as long as the socket is open.
void join_mac_group(const FileDescriptor& packet_socket, unsigned interface, MacAddress group);

/// Binds a UDP port on an interface in both families, and discards what arrives there, so that the kernel does not
/// answer it with ICMP errors. A family in which another program has the port already needs no socket.
std::vector<FileDescriptor> hold_udp_port(unsigned interface, std::uint16_t port);

}  // namespace weft
