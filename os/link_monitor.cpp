#include "os/link_monitor.hpp"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

namespace weft {

FileDescriptor open_link_monitor() {
  FileDescriptor monitor{
      checked(socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE), "open a netlink socket")};
  const sockaddr_nl address{AF_NETLINK, 0, 0, RTMGRP_LINK};
  checked(bind(monitor.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "listen for link changes");
  return monitor;
}

void drain_link_monitor(const FileDescriptor& monitor) {
  char unread = 0;
  while (recv(monitor.get(), &unread, sizeof unread, 0) >= 0 || errno == ENOBUFS) {
  }
}

}  // namespace weft
