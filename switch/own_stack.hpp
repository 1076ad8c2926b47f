#pragma once

#include <functional>
#include <map>

#include "os/clock.hpp"
#include "pipeline/layout.hpp"

namespace weft {

/// The kernel's TCP for the switch's own addresses. It lives in a network namespace that only this process can see, so
/// the machine's addresses, routes and port 179 are left alone. A tun device leads to the switch's underlay, and one
/// more to each link that has a link-local peer.
class OwnStack {
 public:
  struct Device {
    FileDescriptor file;
    std::string name;
    unsigned index = 0;
    std::map<IpAddress, std::string> addresses;  // and the labels that IPv4 knows them by
    std::size_t labels_made = 0;
  };
  /// No link stands for the underlay.
  using Devices = std::map<std::optional<InterfaceId>, Device>;

  /// Throws InputError without the privilege.
  OwnStack();
  OwnStack(const OwnStack&) = delete;
  OwnStack& operator=(const OwnStack&) = delete;
  ~OwnStack();

  /// Gives it these addresses and links, and no others. A connection outlives the brief absence of its address.
  /// A device that is no longer needed stays, with no address.
  void configure(const Layout& layout, const std::vector<InterfaceId>& links);

  FileDescriptor open_socket(Family family) const;
  const Devices& devices() const { return devices_; }

 private:
  void enter() const;
  void add_device(std::optional<InterfaceId> link);

  FileDescriptor namespace_;
  Devices devices_;
};

/// The loopbacks, and then the addresses of the underlay's interfaces, each once.
std::vector<IpAddress> own_addresses(const Layout& layout);

/// Those of the machine's own interfaces.
std::vector<IpPrefix> machine_subnets();
/// One that does not block.
FileDescriptor open_tcp_socket(Family family);

}  // namespace weft
