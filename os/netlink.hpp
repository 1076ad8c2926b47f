#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "net/address.hpp"
#include "os/descriptor.hpp"

struct nlmsghdr;  // NOLINT(readability-identifier-naming): the kernel's name

namespace weft {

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
    std::uint64_t frames_dropped = 0;  // on transmit
  };

  /// Works in the caller's network namespace, unless it is given a socket from another.
  explicit Netlink(FileDescriptor socket = open_socket()) : socket_{std::move(socket)} {}
  static FileDescriptor open_socket();
  int fd() const { return socket_.get(); }

  std::optional<Link> link(unsigned interface);
  /// Throws std::system_error rather than give part of the list.
  std::vector<IpAddress> addresses(unsigned interface);
  /// The kernel's route out of that interface, or out of any if it is 0.
  std::optional<Route> route_to(const IpAddress& destination, unsigned interface);
  std::optional<MacAddress> neighbor(unsigned interface, const IpAddress& address);

  /// Has the kernel look for a neighbour.
  void solicit(unsigned interface, const IpAddress& address);
  void set_mac(unsigned interface, MacAddress mac);
  void set_mtu(unsigned interface, std::size_t mtu);
  void set_queue_length(unsigned interface, std::uint32_t frames);
  /// Keeps the kernel from giving the interface a link-local IPv6 address, so that it sends nothing unasked.
  void disable_link_local_address(unsigned interface);
  void set_up(unsigned interface);
  void add_address(unsigned interface, const IpPrefix& address);
  void remove_address(unsigned interface, const IpPrefix& address);
  /// With no gateway, every destination is taken to be on the interface's link.
  void set_default_route(Family family, unsigned interface, const std::optional<IpAddress>& gateway = {});

  enum class Changes : std::uint8_t { links, addresses };
  /// Makes fd() readable at each such change to any interface. The socket is then of no use for requests.
  void subscribe(Changes changes);
  /// Discards what the kernel has sent, and returns whether there was anything. Never waits.
  bool drain();

 private:
  /// Sends a request and shows `visit` each response. Returns an errno or 0.
  int exchange(nlmsghdr& request, const std::function<void(const nlmsghdr&)>& visit);
  void change(nlmsghdr& request, const std::string& action);
  void set_link_attribute(unsigned interface, std::uint16_t attribute, ByteView value, const std::string& what);
  void change_address(std::uint16_t type, unsigned interface, const IpPrefix& address);

  FileDescriptor socket_;
};

}  // namespace weft
