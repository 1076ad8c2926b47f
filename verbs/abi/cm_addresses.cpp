// rdma_getaddrinfo(), which is getaddrinfo() with a port space.

#include <netdb.h>
#include <rdma/rdma_cma.h>

#include "verbs/abi/calls.hpp"

namespace weft::verbs {
namespace {

struct Found : rdma_addrinfo {
  sockaddr_storage source;
  sockaddr_storage destination;
};

void keep(const sockaddr* address, socklen_t size, sockaddr_storage& place, sockaddr*& shown, socklen_t& shown_size) {
  if (address == nullptr || size == 0) return;
  shown_size = std::min<socklen_t>(size, sizeof place);
  shown = static_cast<sockaddr*>(std::memcpy(&place, address, shown_size));
}

/// Returns one of getaddrinfo()'s codes.
int look_up(const char* node, const char* service, Found& found) {
  const bool passive = (found.ai_flags & RAI_PASSIVE) != 0;
  addrinfo hints{};
  hints.ai_flags = (passive ? AI_PASSIVE : 0) | ((found.ai_flags & RAI_NUMERICHOST) != 0 ? AI_NUMERICHOST : 0);
  hints.ai_family = found.ai_family;
  hints.ai_socktype = found.ai_qp_type == IBV_QPT_UD ? SOCK_DGRAM : SOCK_STREAM;
  addrinfo* list = nullptr;
  if (const int code = getaddrinfo(node, service, &hints, &list); code != 0) return code;
  if (passive) {
    keep(list->ai_addr, list->ai_addrlen, found.source, found.ai_src_addr, found.ai_src_len);
  } else {
    keep(list->ai_addr, list->ai_addrlen, found.destination, found.ai_dst_addr, found.ai_dst_len);
  }
  freeaddrinfo(list);
  return 0;
}

}  // namespace
}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

int rdma_getaddrinfo(const char* node, const char* service, const rdma_addrinfo* hints, rdma_addrinfo** res) {
  std::unique_ptr<Found> found;
  const auto start = [&] {
    require(node != nullptr || service != nullptr || hints != nullptr);
    found = std::make_unique<Found>();
  };
  if (error_of(start) != 0) return -1;
  const rdma_addrinfo asked = hints != nullptr ? *hints : rdma_addrinfo{};
  const bool datagrams = asked.ai_qp_type == IBV_QPT_UD || asked.ai_port_space == RDMA_PS_UDP;
  found->ai_flags = asked.ai_flags;
  found->ai_family = asked.ai_family;
  found->ai_qp_type = asked.ai_qp_type != 0 ? asked.ai_qp_type : datagrams ? IBV_QPT_UD : IBV_QPT_RC;
  found->ai_port_space = asked.ai_port_space != 0 ? asked.ai_port_space : datagrams ? RDMA_PS_UDP : RDMA_PS_TCP;
  keep(asked.ai_src_addr, asked.ai_src_len, found->source, found->ai_src_addr, found->ai_src_len);
  keep(asked.ai_dst_addr, asked.ai_dst_len, found->destination, found->ai_dst_addr, found->ai_dst_len);
  if (node != nullptr || service != nullptr) {
    if (const int code = look_up(node, service, *found); code != 0) return code;
  }
  const sockaddr* const either = found->ai_dst_addr != nullptr ? found->ai_dst_addr : found->ai_src_addr;
  if (either != nullptr) found->ai_family = either->sa_family;
  *res = found.release();
  return 0;
}

void rdma_freeaddrinfo(rdma_addrinfo* res) {
  while (res != nullptr) delete static_cast<Found*>(std::exchange(res, res->ai_next));
}
}
