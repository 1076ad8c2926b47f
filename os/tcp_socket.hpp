#pragma once

#include <string_view>

#include "net/address.hpp"
#include "os/descriptor.hpp"

namespace weft {

/// A TCP socket that never blocks. Throws std::system_error.
FileDescriptor open_tcp_socket(Family family);

/// Sets an integer option that the caller can do without, so a refusal is ignored.
void set_socket_option(int socket, int level, int name, int value);

/// Sets IPv4's TTL or IPv6's hop limit.
void set_hop_limit(int socket, Family family, int hops);

/// Sets the TCP MD5 key (RFC 2385) for the peers in a prefix. A key has at most 80 bytes. Returns false, with errno
/// set, if the kernel refuses.
bool set_md5_key(int socket, const IpPrefix& peers, std::string_view key);

}  // namespace weft
