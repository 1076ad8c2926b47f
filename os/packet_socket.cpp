#include "os/packet_socket.hpp"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <netinet/in.h>
#include <pcap/pcap.h>

#include <memory>

namespace weft {
namespace {

void attach_filter(const FileDescriptor& socket, const std::string& filter) {
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> compiler{pcap_open_dead(DLT_EN10MB, max_frame_size), pcap_close};
  bpf_program program{};
  checked(pcap_compile(compiler.get(), &program, filter.c_str(), 1, PCAP_NETMASK_UNKNOWN), "compile a filter");
  const std::unique_ptr<bpf_program, decltype(&pcap_freecode)> owner{&program, pcap_freecode};
  const sock_fprog code{static_cast<std::uint16_t>(program.bf_len), reinterpret_cast<sock_filter*>(program.bf_insns)};
  checked(setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &code, sizeof code), "filter a socket");
}

/// The kernel caps the first option of each pair, and allows the second only with CAP_NET_ADMIN.
void deepen_queues(const FileDescriptor& socket) {
  constexpr int queue_bytes = 16 << 20;
  for (const int option : {SO_RCVBUF, SO_RCVBUFFORCE, SO_SNDBUF, SO_SNDBUFFORCE})
    setsockopt(socket.get(), SOL_SOCKET, option, &queue_bytes, sizeof queue_bytes);
}

}  // namespace

FileDescriptor open_packet_socket(unsigned interface, std::uint16_t ether_type, const std::string& filter) {
  // The socket hears nothing until it is bound to an EtherType, so no frame gets in ahead of the filter.
  FileDescriptor opened{socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)};
  if (!opened.is_open()) return opened;
  attach_filter(opened, filter);
  deepen_queues(opened);
  const sockaddr_ll address{AF_PACKET, htons(ether_type), static_cast<int>(interface), 0, 0, 0, {}};
  checked(bind(opened.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind to the interface");
  return opened;
}

void join_mac_group(const FileDescriptor& packet_socket, unsigned interface, MacAddress group) {
  packet_mreq membership{static_cast<int>(interface), PACKET_MR_MULTICAST, sizeof group, {}};
  store(membership.mr_address, group);
  setsockopt(packet_socket.get(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &membership, sizeof membership);
}

std::vector<FileDescriptor> hold_udp_port(unsigned interface, std::uint16_t port) {
  std::vector<FileDescriptor> holders;
  for (const int domain : {AF_INET, AF_INET6}) {
    const int holder = holders.emplace_back(socket(domain, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get();
    const int on = 1;
    sock_filter discard_all{BPF_RET | BPF_K, 0, 0, 0};
    const sock_fprog code{1, &discard_all};
    setsockopt(holder, SOL_SOCKET, SO_ATTACH_FILTER, &code, sizeof code);
    setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(holder, SOL_SOCKET, SO_BINDTOIFINDEX, &interface, sizeof interface);
    // The port lies at the same offset in both families' addresses, and the zeros after it are the wildcard.
    const sockaddr_in6 address{static_cast<sa_family_t>(domain), htons(port), 0, {}, 0};
    if (bind(holder, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) holders.pop_back();
  }
  return holders;
}

}  // namespace weft
