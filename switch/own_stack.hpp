#pragma once

#include <map>
#include <set>

#include "os/namespaces.hpp"
#include "pipeline/layout.hpp"

namespace weft {

/// The kernel's TCP for the switch's own addresses. It lives in a network namespace that only this process can see, so
/// the machine's addresses, routes and port 179 are left alone. A tun device leads to the switch's underlay, and one
/// more to each link that has a link-local peer.
class OwnStack {
 public:
  struct Device {
    FileDescriptor file;
    unsigned index = 0;
    std::set<IpAddress> addresses;
  };
  /// The devices by their links. The underlay's device has no link.
  using Devices = std::map<std::optional<InterfaceId>, Device>;

  /// Throws InputError without CAP_SYS_ADMIN.
  OwnStack();
  OwnStack(const OwnStack&) = delete;
  OwnStack& operator=(const OwnStack&) = delete;
  ~OwnStack();

  /// Gives the stack the layout's addresses and these links, and no others. A connection outlives the brief absence of
  /// its address. A device that is no longer needed stays, with no address.
  void configure(const Layout& layout, const std::vector<InterfaceId>& links);

  FileDescriptor open_socket(Family family) const;
  const Devices& devices() const { return devices_; }

 private:
  void add_device(std::optional<InterfaceId> link);

  NetworkNamespace namespace_;
  Devices devices_;
};

/// The loopbacks, and then the addresses of the underlay's interfaces, each once.
std::vector<IpAddress> own_addresses(const Layout& layout);

}  // namespace weft
