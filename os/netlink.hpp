#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "net/address.hpp"
#include "os/descriptor.hpp"

struct nlmsghdr;  // NOLINT(readability-identifier-naming): the kernel's name

namespace weft::verbs {

/// Asks the kernel about one network namespace's interfaces, routes and neighbours, and changes them. Interfaces go by
/// their indexes. A change that fails throws std::system_error.
class Netlink {
 public:
  struct Route {
    std::optional<IpAddress> gateway{};
    std::optional<IpAddress> source{};
  };

  struct Link {
    MacAddress mac{};
    bool is_ethernet = false;
    bool is_running = false;
    std::uint32_t mtu = 0;
    std::uint64_t frames_dropped = 0;  // on their way out
  };

  /// In the caller's namespace, unless it is given a socket from another.
  explicit Netlink(FileDescriptor socket = open_socket()) : socket_{std::move(socket)} {}
  static FileDescriptor open_socket();
  int fd() const { return socket_.get(); }

  std::optional<Link> link(unsigned interface);
  /// Throws std::system_error rather than give part of the list.
  std::vector<IpAddress> addresses(unsigned interface);
  /// By that interface, or by any when it is 0.
  std::optional<Route> route_to(const IpAddress& destination, unsigned interface);
  std::optional<MacAddress> neighbor(unsigned interface, const IpAddress& address);

  /// Has the kernel look for a neighbour.
  void solicit(unsigned interface, const IpAddress& address);
  /// Leaves it without a link-local address, so that it sends nothing unasked.
  void configure(unsigned interface, MacAddress mac, std::uint32_t mtu, std::uint32_t queue_length);
  void set_up(unsigned interface);
  void add_address(unsigned interface, const IpPrefix& address);
  void add_default_route(const IpAddress& gateway);

  /// Has the kernel announce each change to any interface's addresses. The socket is then of no use for requests.
  void subscribe_to_addresses();
  /// Discards what the kernel has sent, and returns whether there was anything. Never waits.
  bool drain();

 private:
  /// Shows `visit` each answer, and returns an errno or 0.
  int ask(nlmsghdr& request, const std::function<void(const nlmsghdr&)>& visit);
  void change(nlmsghdr& request, const std::string& action);

  FileDescriptor socket_;
};

}  // namespace weft::verbs
