#include "verbs/device/next_hop.hpp"

#include <thread>

#include "os/netlink.hpp"
#include "verbs/device/limits.hpp"

namespace weft::verbs {

NextHopSearch::NextHopSearch(const Addresses& addresses, const IpAddress& destination, Duration timeout)
    : interface_{addresses.settings().interface}, give_up_{next_look_ + timeout} {
  if (addresses.index_of(destination)) {
    own_mac_ = addresses.settings().mac;
    return;
  }
  require(destination.is_host(), EINVAL);
  const std::optional<Netlink::Route> route = Netlink{}.route_to(destination, interface_);
  require(route.has_value(), ENETUNREACH);
  neighbor_ = route->gateway.value_or(destination);
}

std::optional<MacAddress> NextHopSearch::look() {
  using namespace std::chrono_literals;
  if (own_mac_) return own_mac_;
  const Time now = monotonic_now();
  if (const std::optional<MacAddress> mac = Netlink{}.neighbor(interface_, neighbor_)) return mac;
  // The search asks again from time to time, since the kernel may give up sooner than the caller does.
  if (now >= next_solicitation_) {
    solicit();
    next_solicitation_ = now + 1s;
  }
  require(now < give_up_, ETIMEDOUT);
  next_look_ = std::min(now + pause_, give_up_);
  pause_ = std::min<Duration>(2 * pause_, 50ms);
  return {};
}

void NextHopSearch::solicit() const {
  try {
    Netlink{}.solicit(interface_, neighbor_);
  } catch (const std::system_error&) {
    // Without CAP_NET_ADMIN, an empty datagram to the discard port makes the kernel ask.
    sockaddr_storage address;
    const socklen_t size = SocketAddress{neighbor_, 9}.write(address);
    const FileDescriptor sender{socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
    setsockopt(sender.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &interface_, sizeof interface_);
    sendto(sender.get(), nullptr, 0, 0, reinterpret_cast<const sockaddr*>(&address), size);
  }
}

MacAddress next_hop_to(const Addresses& addresses, const IpAddress& destination) {
  NextHopSearch search{addresses, destination, NextHopSearch::kernels_patience};
  while (true) {
    if (const std::optional<MacAddress> mac = search.look()) return *mac;
    std::this_thread::sleep_for(search.next_look() - monotonic_now());
  }
}

}  // namespace weft::verbs
