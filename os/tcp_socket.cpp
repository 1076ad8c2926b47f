#include "os/tcp_socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

namespace weft {

FileDescriptor open_tcp_socket(Family family) {
  const int domain = family == Family::ipv4 ? AF_INET : AF_INET6;
  return FileDescriptor{checked(socket(domain, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "open a socket")};
}

void set_socket_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

void set_hop_limit(int socket, Family family, int hops) {
  if (family == Family::ipv4) {
    set_socket_option(socket, IPPROTO_IP, IP_TTL, hops);
  } else {
    set_socket_option(socket, IPPROTO_IPV6, IPV6_UNICAST_HOPS, hops);
  }
}

bool set_md5_key(int socket, const IpPrefix& peers, std::string_view key) {
  tcp_md5sig option{};
  const std::uint8_t* const octets = peers.address.octets().data();
  if (peers.address.is_ipv4()) {
    store(&option.tcpm_addr, sockaddr_in{AF_INET, 0, load<in_addr>(octets), {}});
  } else {
    store(&option.tcpm_addr, sockaddr_in6{AF_INET6, 0, 0, load<in6_addr>(octets), 0});
  }
  option.tcpm_flags = TCP_MD5SIG_FLAG_PREFIX;
  option.tcpm_prefixlen = static_cast<std::uint8_t>(peers.length);
  // The kernel refuses a length that is more than the field holds.
  option.tcpm_keylen = static_cast<std::uint16_t>(key.size());
  std::ranges::copy(key.substr(0, sizeof option.tcpm_key), std::begin(option.tcpm_key));
  return setsockopt(socket, IPPROTO_TCP, TCP_MD5SIG_EXT, &option, sizeof option) == 0;
}

}  // namespace weft
